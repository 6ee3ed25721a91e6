"""When a bank's releases were first built in a home, and from which files.

It stands beside the releases and not in them, so that their bytes depend on no clock and hold no file's name.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ValidationError

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic, private_folder, remembered_sha256, sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release.format import MANIFEST, Manifest
from aml_compact_pipeline.release.read import open_release

LARGEST_COPY = 200_000_000


class InputFile(BaseModel):
    stage: str
    name: str
    """Its path from `raw/`."""
    size: int
    sha256: str


class JournalEntry(BaseModel):
    version: str
    built: datetime | None
    """None for a release that was found in the home, and may be of any earlier time."""
    periods: list[str]
    limits: dict[str, float]
    thresholds: dict[str, float]
    reviewed: int
    files: dict[str, InputFile] = {}
    """By role."""

    @classmethod
    def of(cls, manifest: Manifest, built: datetime | None = None) -> "JournalEntry":
        reviews = manifest.labelling and manifest.labelling.reviews
        limits = manifest.settings.get("limits", {})
        return cls(
            version=manifest.version,
            built=built,
            periods=manifest.periods,
            limits={name: limit for name, limit in limits.items() if limit is not None},
            thresholds={each.name: each.threshold for each in manifest.source.models},
            reviewed=reviews.reviewed if reviews else 0,
        )


@dataclass(frozen=True)
class Journal:
    home: Home
    dataset: str

    @property
    def folder(self) -> Path:
        return self.home.audit / self.dataset

    @property
    def path(self) -> Path:
        return self.folder / "builds.jsonl"

    def entries(self) -> list[JournalEntry]:
        try:
            lines = self.path.read_bytes().splitlines()
        except (FileNotFoundError, PermissionError):
            return []
        try:
            return [JournalEntry.model_validate_json(line) for line in lines if line.strip()]
        except ValidationError as error:
            raise UserError(f"{self.path} is not as the builds wrote it. Restore the file.") from error

    def up_to(self, version: str) -> list[JournalEntry]:
        """So that what is said of a release never changes. It is empty if that was not built here."""
        entries = self.entries()
        at = next((at for at, each in enumerate(entries) if each.version == version and each.built), -1)
        return entries[: at + 1]

    def add(self, manifest: Manifest, files: Mapping[str, Mapping[str, Path]]) -> None:
        """`files` are by stage and role. Hold the dataset's lock."""
        entries = self.entries()
        if any(each.version == manifest.version and each.built for each in entries):
            return
        entries += self._found({each.version for each in entries})
        entries.append(entry := JournalEntry.of(manifest, datetime.now(UTC).replace(microsecond=0)))
        private_folder(self.folder)
        for stage, own in files.items():
            for role, path in own.items():
                name, size = Path(os.path.relpath(path, self.home.raw)).as_posix(), path.stat().st_size
                entry.files[role] = InputFile(stage=stage, name=name, size=size, sha256=manifest.inputs[role])
                self._keep(path, entry.files[role])
        with atomic(self.path) as draft:
            draft.write_text("".join(f"{each.model_dump_json()}\n" for each in entries), encoding="utf-8")

    def find(self, file: InputFile, raw: Path) -> Path | None:
        """In its old place, among the copies, or anywhere in `raw`."""

        def places() -> Iterator[Path]:
            yield from (raw / file.name, self._copy_of(file))
            yield from sorted(raw.rglob("*"))

        alike = (each for each in places() if each.is_file() and each.stat().st_size == file.size)
        return next((each for each in alike if remembered_sha256(each) == file.sha256), None)

    def _found(self, known: set[str]) -> list[JournalEntry]:
        found = []
        for path in sorted((self.home.releases / self.dataset).glob(f"*/{MANIFEST}")):
            if path.parent.name not in known:
                with suppress(UserError):
                    found.append(JournalEntry.of(open_release(path.parent).manifest))
        return found

    def _copy_of(self, file: InputFile) -> Path:
        return self.folder / "files" / file.sha256[:20] / Path(file.name).name

    def _keep(self, path: Path, file: InputFile) -> None:
        if file.size <= LARGEST_COPY and not self._copy_of(file).exists():
            with atomic(self._copy_of(file), private=True) as draft:
                shutil.copyfile(path, draft)
                if sha256(draft) != file.sha256:
                    raise UserError(f"{path} changed during the build. Run again once it is fully written.")
