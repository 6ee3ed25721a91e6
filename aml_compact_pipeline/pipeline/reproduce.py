"""Rebuilding a release from its manifest, and finding the first thing that differs."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.flow import FLOW
from aml_compact_pipeline.pipeline.settings import Settings, combine, parse_override, with_files_in
from aml_compact_pipeline.pipeline.workspace import dataset_lock, scratch_folder
from aml_compact_pipeline.release import (
    MANIFEST,
    Journal,
    JournalEntry,
    Manifest,
    Release,
    changes,
    open_release,
)
from aml_compact_pipeline.sources import WITNESSES, close_ledger


@dataclass(frozen=True)
class Reproduction:
    reproduced: bool
    """Whether every data file came out the same."""
    cause: str | None = None
    stage: str | None = None
    """The first stage whose output differs."""
    input: str | None = None
    """The role of the first input file that differs."""
    files: list[str] = field(default_factory=list)
    """The files that differ. The manifest does if a library's version does."""
    environment: list[str] = field(default_factory=list)
    """Each setting, code version, library version or device that is not the recorded one."""
    moved: list[str] = field(default_factory=list)
    """The input files that have since changed or moved, and were found elsewhere by their hashes."""


def reproduce(release: Release, home: Home, raw: Path, overrides: Iterable[str] = ()) -> Reproduction:
    """Build again in a fresh folder, from the raw files in `raw`. No cache is read or written."""
    manifest = release.manifest
    if mined := manifest.mined:
        raise UserError(
            f"{release.title} was mined from models' answers, which no build can repeat. "
            f"Check its source: aml-compact reproduce {mined.dataset}@{mined.version}"
        )
    settings = combine([with_files_in(raw, manifest.full_settings), *map(parse_override, overrides)])
    with _fresh_home(home, release.dataset, raw) as fresh:
        if manifest.kind == "golden":
            from aml_compact_pipeline.pipeline.branches import build_golden

            return _compare(release, build_golden(fresh, settings), None)
        files: dict[str, dict[str, Path]] | Reproduction | None
        if entries := (journal := Journal(home, release.dataset)).up_to(release.version):
            files = _as_they_were(journal, entries[-1], raw)
        else:
            files = changed_input(manifest, fresh, settings)
        if isinstance(files, Reproduction):
            return files
        build, first = Build(fresh, release.dataset, settings, files=files), None
        for stage in FLOW:
            with err.status(stage.name):
                content = build.require(stage).content
            if not (first or content.startswith(manifest.stage_outputs.get(stage.name, ""))):
                first = stage.name
        result = _compare(release, open_release(build.ensure(FLOW[-1]).folder / "release"), first)
        recorded = entries[-1].files if entries else {}
        moved = [
            each.name
            for role, each in recorded.items()
            if files and files[each.stage][role] != raw / each.name
        ]
        return replace(result, moved=moved)


def _as_they_were(
    journal: Journal, entry: JournalEntry, raw: Path
) -> dict[str, dict[str, Path]] | Reproduction:
    """By stage and role, the files of that build, whatever `raw` has gained or lost since."""
    files: dict[str, dict[str, Path]] = {}
    for role, each in entry.files.items():
        if not (path := journal.find(each, raw)):
            cause = (
                f"It was built from {each.name}, with a SHA-256 that starts {each.sha256[:12]}, and neither "
                f"{raw} nor {journal.folder} holds those bytes. Put that file anywhere in the first."
            )
            return Reproduction(False, cause, input=role)
        files.setdefault(each.stage, {})[role] = path
    return files


@dataclass(frozen=True)
class _FreshHome(Home):
    borrowed_raw: Path

    @property
    def raw(self) -> Path:
        return self.borrowed_raw


@contextmanager
def _fresh_home(home: Home, dataset: str, raw: Path) -> Iterator[Home]:
    """Among the dataset's drafts, so that what a killed run leaves is swept away with them."""
    with dataset_lock(home, dataset):
        scratch_folder(home, dataset).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=scratch_folder(home, dataset)) as folder:
            try:
                yield _FreshHome(Path(folder), raw)
            finally:
                close_ledger()


def changed_input(manifest: Manifest, home: Home, settings: Settings) -> Reproduction | None:
    """Hashing is quick, so a changed input is named before anything is built."""
    files = {
        role: path
        for stage in FLOW
        if stage.outside
        for role, path in stage.outside(home, manifest.dataset, Declared(settings, stage.settings)).items()
    }
    for role in [role for role in (*manifest.inputs, *files) if role not in WITNESSES]:
        if role not in files or not files[role].is_file():
            cause = f"The release was built with a {role} file, and {home.raw} has none."
        elif role not in manifest.inputs:
            cause = f"The release was built without a {role} file, such as {files[role]}."
        elif (found := sha256(files[role])) != manifest.inputs[role]:
            cause = (
                f"The input {files[role]} differs: its SHA-256 starts {found[:12]}, and the release was "
                f"built from {manifest.inputs[role][:12]}."
            )
        else:
            continue
        return Reproduction(False, cause, input=role)
    return None


def _compare(release: Release, rebuilt: Release, first: str | None) -> Reproduction:
    old, new = ({**r.manifest.files, MANIFEST: sha256(r.folder / MANIFEST)} for r in (release, rebuilt))
    files = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    environment = list(_changed_records(release.manifest, rebuilt.manifest))
    if not any(name.startswith("data/") for name in files):
        return Reproduction(True, files=files, environment=environment)
    stage = first or "release"
    reason = (
        " ".join(environment)
        or "Inputs, settings, code and libraries are as recorded, so suspect the platform."
    )
    cause = f"The first stage that differs is {stage}. {reason}"
    return Reproduction(False, cause, stage, files=files, environment=environment)


def _changed_records(old: Manifest, new: Manifest) -> Iterator[str]:
    kinds = {"full_settings": "setting {}", "stages": "version of the stage {}", "libraries": "version of {}"}
    for part, kind in kinds.items():
        for name, change in changes(getattr(old, part), getattr(new, part)).items():
            yield f"The {kind.format(name)} was {change['a']}, and is now {change['b']}."
    then, now = (", ".join(each.facts.booster_scores.devices) for each in (old, new))
    if then and now and then != now:
        yield f"The scores depend on the device, which was {then}, and is now {now}."
