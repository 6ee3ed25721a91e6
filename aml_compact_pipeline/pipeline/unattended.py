"""Keeping a build that nobody started from replacing a release that was built with other settings."""

from contextlib import suppress
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.home import LATEST, Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.settings_files import dataset_settings_file
from aml_compact_pipeline.pipeline.settings import Settings, load_settings
from aml_compact_pipeline.release import Manifest, changes, open_release

# Beside `.latest`, the last version that had no settings but those of the dataset's own file.
_PLAIN = ".from_settings_file"


def note_settings(home: Home, manifest: Manifest) -> None:
    """Record of a release just installed whether it is to follow later changes to the settings file."""
    plain = ""
    with suppress(UserError):
        plain = "" if _not_in_file(home, manifest) else manifest.version
    with atomic(_record(home, manifest.dataset)) as draft:
        draft.write_text(plain, encoding="utf-8")


def reason_to_leave(home: Home, dataset: str) -> str | None:
    """Why a schedule or a sensor must not build this dataset, if it must not."""
    try:
        version = (home.releases / dataset / LATEST).read_text(encoding="utf-8").strip()
        if (record := _record(home, dataset)).exists() and record.read_text(encoding="utf-8") == version:
            return None
        own = _not_in_file(home, open_release(home.releases / dataset / version).manifest)
    except (FileNotFoundError, UserError):
        return None  # There is no release to keep, or a fault in the settings file that the run will show.
    if not own:
        return None
    return (
        f"{dataset} is not built automatically, because its latest release has {some(own, 12)}, which "
        f"{dataset_settings_file(home, dataset)} does not give. Put those settings in that file, or let them "
        f"go with 'aml-compact build {dataset}'."
    )


def _record(home: Home, dataset: str) -> Path:
    return home.releases / dataset / _PLAIN


def _not_in_file(home: Home, manifest: Manifest) -> list[str]:
    return settings_lost(manifest, load_settings(home, manifest.dataset))


def settings_lost(manifest: Manifest, settings: Settings) -> list[str]:
    """The release's settings that a build under these would change."""
    settings = settings.for_source(manifest.source)
    plain = Declared(settings, manifest.settings).as_json()
    if "coreset" in plain:
        illicit = sum(each.sampled for each in manifest.strata if each.label == 1)
        plain["coreset"]["benign_ratio"] = settings.coreset.ratio_for(max(illicit, 1))
        # Nobody chose it, and `with_growth` keeps it.
        plain["coreset"]["grown"] = manifest.settings["coreset"].get("grown", 0)
    return [
        f"{name}={change['a']}"
        for name, change in changes(manifest.settings, plain).items()
        if name.split(".")[1] in manifest.settings[name.split(".")[0]]
    ]
