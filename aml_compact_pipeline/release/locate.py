"""Finding the release that a user names."""

import re
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import LATEST, Home, is_dataset_name, user_path
from aml_compact_pipeline.release.format import MANIFEST
from aml_compact_pipeline.release.read import Release, open_release
from aml_compact_pipeline.release.verify import changed_files, refuse

_ON_HUB = re.compile(r"(?P<repo>[\w.-]+/[\w.-]+):(?P<dataset>\w[\w.-]*)(@(?P<version>\w+))?")


def load_release(reference: str | Path, home: Home | None = None) -> Release:
    """Open a release, and refuse it if any file differs from its manifest.

    `reference` is a release folder, `DATASET[@VERSION]` in the home, or `OWNER/NAME:DATASET[@VERSION]`
    on the Hub. With no version it is the dataset's latest.
    """
    release = open_release(locate(reference, home or Home.default()))
    return refuse(release, changed_files(release))


def locate(reference: str | Path, home: Home) -> Path:
    text, path = str(reference), user_path(reference)
    if (path / MANIFEST).is_file():
        return path
    if on_hub := _ON_HUB.fullmatch(text):
        from aml_compact_pipeline.release.hub import download

        return download(**on_hub.groupdict())
    dataset, _, version = text.partition("@")
    if is_dataset_name(dataset) and _versions(home.releases / dataset):
        return _choose(home.releases / dataset, version)
    if _versions(path):
        return _choose(path, "")
    built = [folder.name for folder in sorted(home.releases.glob("[!.]*")) if _versions(folder)]
    raise UserError(
        f"There is no release {text!r}. Give a release folder, OWNER/NAME:DATASET on the Hub, or a dataset "
        f"that 'aml-compact build' has built in {home.root} ({some(built) or 'none so far'})."
    )


def _versions(folder: Path) -> list[str]:
    return sorted(path.parent.name for path in folder.glob(f"*/{MANIFEST}"))


def _choose(folder: Path, version: str) -> Path:
    versions = _versions(folder)
    if not version and (folder / LATEST).exists():
        latest = (folder / LATEST).read_text(encoding="utf-8").strip()
        version = latest if latest in versions else ""
    if not version and len(versions) == 1:
        version = versions[0]
    if version not in versions:
        wanted = f"no version {version!r}" if version else "several versions, and no record of the latest"
        raise UserError(
            f"{folder} holds {wanted}. Write {folder.name}@VERSION, with one of {some(versions)}."
        )
    return folder / version
