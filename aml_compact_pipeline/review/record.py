"""The record of every draw for review and every answer."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic, keep_private
from aml_compact_pipeline.core.home import Home

# The column that marks a sheet for a second reviewer, or one that settles conflicts, and its two values.
READING, SECOND, FINAL = "reading", "second", "final"
# On a sheet of conflicts, the column with what each reviewer said.
ANSWERS = "answers"
# A workbook's hidden copy of `case_id`, on the far side of the labels. A sort of some columns parts the two.
SAME_CASE = "same_case"
WITHDRAWN = -1


class ListedCase(BaseModel):
    case_id: str
    row: int
    """At the time of the draw. It sets the order of a sheet."""
    band: int
    identity: int | None = None
    """As in `Identities.of_rows`."""
    time: int | None = None
    """The payment's, or the start of the period, in microseconds."""
    period: str | None = None
    names: dict[str, list[str]] = {}
    """By column of the sheet, hashes of the forms in which a spreadsheet may give its real id back."""


class Round(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    event: Literal["round"] = "round"
    seed: int
    key: str
    """Of the case ids. The first round's holds from then on."""
    sheet: str | None = None
    """The SHA-256 of the sheet as it was written."""
    second_sheet: str | None = None
    second_cases: list[str] | None = None
    """Those of the second sheet, unless it has them all."""
    models: list[str] | None = None
    """As in `Focus`."""
    test_from: date | None = None
    """The first day of the test, where that was the latest periods."""
    replaces: str | None = None
    """The `frame` of the round by rows that this one restates."""
    guessed: bool = False
    """Whether only the sizes of its bands are known, and not their members."""
    cases: list[ListedCase]
    bands: list[bytes]
    """The identities of each band's rows, of which its cases are a simple random sample."""

    def members(self) -> list[np.ndarray]:
        return [np.frombuffer(band, "<u8") for band in self.bands]


def packed(identities: np.ndarray) -> bytes:
    return np.sort(identities).astype("<u8").tobytes()


class RoundByRows(BaseModel):
    """As version 0.1 wrote it. Its cases have only `case_id`, `row` and `band`."""

    event: Literal["draw"] = "draw"
    seed: int
    frame: str
    """A hash of the rows that could be drawn."""
    banding: str
    """A hash of their bands."""
    bands: list[int]
    """The rows in each."""
    cases: list[ListedCase]


class Returned(BaseModel):
    event: Literal["import"] = "import"
    sheet: str
    """The SHA-256 of the sheet."""
    labels: dict[str, Literal[-1, 0, 1]]
    """By case id, those that were new, changed or `WITHDRAWN` for this reviewer."""
    reviewer: str | None = None
    second: bool | None = None
    """Whether it is a sheet for a second reviewer."""
    settles: bool | None = None
    """Whether its labels are the last word on cases where reviewers differed."""


class SetAside(BaseModel):
    """The user's word that a build may go on without these reviews, for as long as it cannot use them."""

    event: Literal["set-aside"] = "set-aside"
    cases: list[str]


Event = Round | RoundByRows | Returned | SetAside
_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])


def record_path(home: Home, dataset: str) -> Path:
    return home.raw / f"{dataset}_Reviews.jsonl"


@dataclass(frozen=True)
class ReviewRecord:
    """Lines are only ever added, so no draw can be taken back once its result is seen."""

    path: Path
    events: list[Event]

    @classmethod
    def read(cls, path: Path) -> "ReviewRecord":
        events = []
        for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
            try:
                events += [_EVENT.validate_json(line)] if line.strip() else []
            except ValidationError as error:
                raise UserError(
                    f"Line {number} of {path} is not as `aml-compact review` wrote it. Restore the file."
                ) from error
        # Version 0.1 left the sheets, with their real ids, open to everyone.
        record = cls(path, events)
        with suppress(OSError):
            keep_private(record.copies, *record.copies.iterdir())
        return record

    def add(self, *events: Event) -> None:
        self.events.extend(events)
        lines = self.path.read_text("utf-8").splitlines() if self.path.exists() else []
        lines += [each.model_dump_json(exclude_none=True) for each in events]
        with atomic(self.path, private=True) as scratch:
            scratch.write_bytes("".join(f"{line}\n" for line in lines).encode())

    @property
    def copies(self) -> Path:
        """The folder of the sheets that were imported."""
        return self.path.with_suffix("")

    @property
    def rounds(self) -> list[Round]:
        return [each for each in self.events if isinstance(each, Round)]

    @property
    def rounds_by_rows(self) -> list[RoundByRows]:
        """Those that no later line restates."""
        restated = {each.replaces for each in self.rounds}
        return [each for each in self.events if isinstance(each, RoundByRows) and each.frame not in restated]

    @property
    def key(self) -> str | None:
        return next((each.key for each in self.rounds), None)

    @property
    def test_from(self) -> date | None:
        """The day from which a test holds every round."""
        return min((each.test_from for each in self.rounds if each.test_from), default=None)

    @property
    def returned(self) -> list[Returned]:
        return [each for each in self.events if isinstance(each, Returned)]

    @property
    def labels(self) -> dict[str, int]:
        """A case has none while its reviewers differ."""
        return {case: min(said) for case, said in self._standing().items() if len(said) == 1}

    @property
    def conflicts(self) -> list[str]:
        return [case for case, said in self._standing().items() if len(said) > 1]

    def _standing(self) -> dict[str, set[int]]:
        """Each reviewer's last word. A settlement replaces all before it, and a later dissent reopens it."""
        said: dict[str, dict[tuple[str | None, bool], int]] = {}
        for each in self.returned:
            for case, label in each.labels.items():
                earlier = {} if each.settles else said.get(case, {})
                said[case] = earlier | {(each.reviewer, bool(each.settles)): label}
        return {case: set(own.values()) - {WITHDRAWN} for case, own in said.items()}

    def answers(self) -> dict[str, dict[str | None, list[int]]]:
        """By case and reviewer, in the order in which they came. A settlement is none."""
        said: dict[str, dict[str | None, list[int]]] = {}
        for each in self.returned:
            for case, label in () if each.settles else each.labels.items():
                said.setdefault(case, {}).setdefault(each.reviewer, []).append(label)
        return said

    @property
    def corrected(self) -> int:
        return sum(len(labels) - 1 for own in self.answers().values() for labels in own.values())

    @property
    def set_aside(self) -> set[str]:
        return {case for each in self.events if isinstance(each, SetAside) for case in each.cases}
