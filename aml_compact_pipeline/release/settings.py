"""What a release holds, and where it may go. Where it may go enters neither its version nor its manifest."""

from aml_compact_pipeline.core.settings import Section


class ReleaseSettings(Section):
    ledger: bool = False
    """Add every transfer, with no label, date or real account, so that a model can investigate with tools."""


class HubSettings(Section):
    repo: str | None = None
    """The dataset repo, OWNER/NAME, that a build publishes to. With none, nothing is published."""
    public: bool = False
    """Create the repo as public, or allow a push to one that is."""


class PrivacySettings(Section):
    allow_publishing: bool = False
    """Allow a release of your own ledger to be published."""
    allow_remote_models: bool = False
    """Allow the cases of your own ledger to be sent to a model that is not on this machine."""
