"""What a release holds, and where it may go. Where it may go enters neither its version nor its manifest."""

from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.settings import Section

# A million rows add about 30 MB to a release.
SMALL_LEDGER = 1_000_000


class ReleaseSettings(Section):
    ledger: bool | None = None
    """Add every transfer, with no label, date or real account, so that a model can investigate with
    tools, and score the baselines that use them. Unset, up to a million transfers get the tools alone if
    they are simulated, or public under a stated licence."""

    def holds_ledger(self, source: SourceInfo, rows: int) -> bool:
        # `publish` uploads it, and that anyone may see the data does not say that anyone may copy it whole.
        free = not source.private and (source.simulated or bool(source.licence))
        unasked = source.unit.is_payment and free and rows <= SMALL_LEDGER
        return unasked if self.ledger is None else self.ledger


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
