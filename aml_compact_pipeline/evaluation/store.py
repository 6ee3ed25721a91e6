"""The answers in `evaluations/<dataset>/<version>/<name>/`, which cost money.

Those to the training and validation splits are in `train/` and `validation/` within it.

`replies.jsonl` is the record: a line is added as each reply comes, and none is ever changed. The predictions
files are made from it, `run-<k>.jsonl` once the replies can be scored and `partial-run-<k>.jsonl` until then.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from aml_compact_pipeline.answers import Predictor, Reply
from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic, read_json, write_json
from aml_compact_pipeline.core.home import Home, is_dataset_name
from aml_compact_pipeline.evaluation.prices import Prices
from aml_compact_pipeline.release import SPLITS, CaseSet, Release

_FOLDERS = {split: "" if split == "test" else split for split in SPLITS}
Question = tuple[int, str, str]
"""A run, a case, and the hash of the prompt that was really sent."""


class Record(Reply):
    run: int
    case_id: str
    sent_hash: str
    endpoint: str | None = None

    @property
    def marks(self) -> tuple[object, ...]:
        """What a reply keeps when it is voided, and by which its copies are known."""
        return self.run, self.sent_hash, self.fault, self.output_tokens, self.input_tokens, self.served


class AnswerStore:
    def __init__(
        self, home: Home, release: CaseSet, predictor: Predictor, name: str | None, template: str
    ) -> None:
        name = predictor.default_name() if name is None else name
        if not is_dataset_name(name):
            raise UserError(
                f"{name!r} cannot name an evaluation. Give --name up to 80 letters, digits, '-', '_' and '.'."
            )
        self.predictor, self.template, self.name = predictor, template, name
        self._synced: float | None = None
        self._dataset = home.evaluations / release.dataset
        # A mined set has the prompts of its source, where they may have been paid for.
        mined = release.manifest.mined if isinstance(release, Release) else None
        self._lending = [self._dataset, *([home.evaluations / mined.dataset] if mined else [])]
        self._named = self._dataset / release.version / name
        self._split = _FOLDERS[release.split_name]
        self.folder = self._named / self._split

    @property
    def label(self) -> str:
        """With the name that the user chose, since other weights may answer under the same model's name."""
        rules = " (fixed rules, no language model)" if self.predictor.model.startswith("stand-in/") else ""
        chosen = "" if self.name == self.predictor.default_name() else f" ({self.name})"
        return f"{self.predictor}{rules}{chosen}"

    def locked(self) -> AbstractContextManager[object]:
        """One lock for a name in all versions of the dataset, since they borrow each other's answers."""
        self._dataset.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._dataset / f".{self.name}.lock{self._split}")
        try:
            return lock.acquire(blocking=False)
        except Timeout:
            err.print(f"Another eval is asking for {self.name}. Waiting to use its answers.")
            return lock.acquire()

    def records(self) -> dict[Question, Record]:
        """The latest reply to each question here, else an answer that another version or split got."""
        # A threshold chosen on one split is applied to another, so a name is one predictor in all.
        for folder in (self._named / split for split in _FOLDERS.values()):
            saved = predictor_in(folder)
            if saved not in (None, self.predictor) and answers_in(folder):
                raise UserError(
                    f"{self.name} holds the answers of '{saved}', and this is '{self.predictor}'. "
                    "Give another --name, or the same model, variant and decoding settings."
                )
        own = _latest_in(self.folder)
        # An answer that was borrowed, and then proved to be none, must not be borrowed again.
        void = {each.marks for each in own.values() if each.ending == "failed" and any(each.marks[-2:])}
        borrowed = {
            # That version may have had other typologies.
            question: record.model_copy(update={"reading": None})
            for folder in self._lenders()
            for question, record in answers_in(folder).items()
            if record.marks not in void
        }
        return own | borrowed | {key: record for key, record in own.items() if record.ending != "failed"}

    def has_answers(self) -> bool:
        return bool(answers_in(self.folder))

    def answered_elsewhere(self) -> dict[str, set[str]]:
        """The cases of this split that the predictor has answered in each other version."""
        found = {
            folder.relative_to(self._dataset).parts[0]: {case_id for _, case_id, _ in answers_in(folder)}
            for folder in self._lenders()
            if folder.is_relative_to(self._dataset)
            and "".join(folder.relative_to(self._dataset).parts[2:]) == self._split
        }
        return {version: cases for version, cases in found.items() if cases}

    def _lenders(self) -> Iterator[Path]:
        """A plain table's variant, and so its default name, is a hash that changes with any id or prompt."""
        mine = self.predictor
        any_table = mine.variant.startswith("prompts-") and self.name == mine.default_name()
        pattern = f"*/{self.name[:-6]}*" if any_table else f"*/{self.name}"
        for named in (each for dataset in self._lending for each in sorted(dataset.glob(pattern))):
            for folder in (named / split for split in _FOLDERS.values()):
                theirs = predictor_in(folder)
                if theirs and any_table and named.name == theirs.default_name():
                    theirs = theirs.model_copy(update={"variant": mine.variant})
                if theirs == mine and folder != self.folder:
                    yield folder

    def add(self, *records: Record) -> None:
        if self._synced is None:
            write_json(self.folder / "predictor.json", self.predictor.model_dump())
            if self.template:
                with atomic(self.folder / "template.jinja") as scratch:
                    scratch.write_bytes(self.template.encode())
        with (self.folder / "replies.jsonl").open("ab+") as file:
            # A kill may have torn the last line, and the next must not be joined to it.
            file.seek(max(file.tell() - 1, 0))
            file.write(b"" if file.read(1) in (b"", b"\n") else b"\n")
            file.writelines(_json_line(record.model_dump(exclude_none=True)) for record in records)
            # A kill loses nothing that is written. Only a power cut does, and waiting for the disk is slow.
            if self._synced is None or time.monotonic() > self._synced + 1:
                file.flush()
                os.fsync(file.fileno())
                self._synced = time.monotonic()

    def prices(self) -> Prices | None:
        """Those last given, here or else for this predictor on another version."""
        others = (each.parent if each.name in SPLITS else each for each in self._lenders())
        kept = [found for each in others if (found := each / "prices.json").exists()]
        path = self._named / "prices.json"
        path = path if path.exists() else max(kept, key=lambda each: each.stat().st_mtime, default=path)
        try:
            return Prices.model_validate_json(path.read_bytes()) if path.exists() else None
        except ValidationError as error:
            raise UserError(f"{path} is damaged. Give --input-price and --output-price again.") from error

    def keep_prices(self, prices: Prices) -> None:
        write_json(self._named / "prices.json", prices.model_dump())

    def gates(self) -> list[float | str]:
        """Those behind which it has a score, which a later command with another gate or none must keep."""
        path = self.folder / "gates.json"
        return read_json(path) if path.exists() else []

    def keep_gate(self, gate: float | str) -> None:
        write_json(self.folder / "gates.json", list(dict.fromkeys([*self.gates(), gate])))

    def write_run(self, run: int, rows: Iterable[dict[str, Any]], *, complete: bool) -> Path:
        whole, partial = self.folder / f"run-{run}.jsonl", self.folder / f"partial-run-{run}.jsonl"
        path, outdated = (whole, partial) if complete else (partial, whole)
        with atomic(path) as scratch, scratch.open("wb") as file:
            file.writelines(map(_json_line, rows))
        outdated.unlink(missing_ok=True)
        return path


def answers_in(folder: Path) -> dict[Question, Record]:
    return {question: record for question, record in _latest_in(folder).items() if record.ending != "failed"}


def _json_line(row: dict[str, Any]) -> bytes:
    return json.dumps(row).encode() + b"\n"


def predictor_in(folder: Path) -> Predictor | None:
    path = folder / "predictor.json"
    if not path.exists() and not (folder / "replies.jsonl").exists():
        return None
    try:
        return Predictor.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError) as error:
        raise UserError(
            f"{path} is missing or damaged, so it is not known whose answers lie beside it. "
            "Restore the file, or give another --name."
        ) from error


def _latest_in(folder: Path) -> dict[Question, Record]:
    path, latest = folder / "replies.jsonl", {}
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValidationError):  # Torn by a kill or a full disk; its case is asked again.
            record = Record.model_validate_json(line)
            latest[record.run, record.case_id, record.sent_hash] = record
    return latest
