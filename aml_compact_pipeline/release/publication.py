"""What publishing gave, and whether a build publishes at all."""

from dataclasses import dataclass, field

from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.release.settings import HubSettings, PrivacySettings


@dataclass(frozen=True)
class Publication:
    reference: str
    """What `load_release` and the commands take."""
    tag: str
    commit: str
    changed: bool
    """False where the repo already had this version."""
    results: list[str] = field(default_factory=list)
    """The evaluations whose answers now lie beside it."""

    def __str__(self) -> str:
        done = "Published" if self.changed else "The Hub already has"
        results = (
            f" Beside it are the answers of {some(self.results, 12)}. To score them from there, run: "
            f"aml-compact compare {self.reference} --all"
        )
        return f"{done} {self.reference}, tagged {self.tag}.{results * bool(self.results)}"


def publish_if_configured(release: Release, hub: HubSettings, privacy: PrivacySettings) -> Publication | None:
    if not hub.repo:
        return None
    from aml_compact_pipeline.release.hub import publish  # It loads the Hub's client.

    return publish(release, hub.repo, privacy, public=hub.public)
