"""The record of every draw for review and every answer, and the weighted cases that it gives."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import labels, microseconds
from aml_compact_pipeline.sampling.partitions import TEST

REVIEW_COUNTS = "reviews.json"


class DrawnCase(BaseModel):
    case_id: str
    row: int
    band: int


class Round(BaseModel):
    event: Literal["draw"] = "draw"
    seed: int
    frame: str
    """A hash of the rows that could be drawn."""
    banding: str
    """A hash of their bands."""
    bands: list[int]
    """The rows in each."""
    cases: list[DrawnCase]


class Returned(BaseModel):
    event: Literal["import"] = "import"
    sheet: str
    """The SHA-256 of the sheet."""
    labels: dict[str, Literal[0, 1]]
    """By case id, those that were new or changed."""


class RoundSize(BaseModel):
    seed: int
    size: int


class ReviewCounts(BaseModel):
    """What a release says of the reviews."""

    rounds: list[RoundSize]
    reviewed: int
    """Those that are cases: none, until every band has an answer."""
    found: int
    """Of those, the illicit ones."""
    blank: int
    rows: int
    """The rows that the reviewed cases stand for."""
    corrected: int
    """Labels that a later sheet changed."""
    other_rounds: int
    """Draws from other rows than these, as under another test period."""


_EVENT: TypeAdapter[Round | Returned] = TypeAdapter(Annotated[Round | Returned, Field(discriminator="event")])


def record_path(home: Home, dataset: str) -> Path:
    return home.raw / f"{dataset}_Reviews.jsonl"


def below_the_line(transactions: pa.Table, partition: np.ndarray) -> np.ndarray:
    """By row, whether it may be drawn for review: a test row with no alert, at which nobody has looked.

    Where only alerted rows are illicit, a label of 0 on the others says no more than that they had no alert.
    """
    label, alerted = labels(transactions), transactions["alert"].fill_null(0).to_numpy() == 1
    unseen = (label < 0) | (alerted.any() and not (label[~alerted] == 1).any())
    return (partition == TEST) & ~alerted & unseen


def frame_hash(transactions: pa.Table, rows: np.ndarray) -> str:
    ends = (transactions[end].to_numpy()[rows] for end in ("source", "target"))
    return array_hash(np.array([rows, microseconds(transactions)[rows], *ends]))


def array_hash(values: np.ndarray) -> str:
    return hashlib.sha256(values.astype("<i8").tobytes()).hexdigest()[:20]


@dataclass(frozen=True)
class ReviewRecord:
    """Lines are only ever added, so no draw can be taken back once its result is seen."""

    path: Path
    events: list[Round | Returned]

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
        return cls(path, events)

    def add(self, event: Round | Returned) -> None:
        self.events.append(event)
        with atomic(self.path) as scratch:
            scratch.write_bytes("".join(each.model_dump_json() + "\n" for each in self.events).encode())

    def rounds(self, frame: str | None = None) -> list[Round]:
        return [each for each in self.events if isinstance(each, Round) and frame in (None, each.frame)]

    @property
    def returned(self) -> list[Returned]:
        return [each for each in self.events if isinstance(each, Returned)]

    @property
    def labels(self) -> dict[str, int]:
        return {case: label for each in self.returned for case, label in each.labels.items()}

    def drawn(self, frame: str) -> pd.DataFrame:
        """`case_id`, `row`, `band`, and `label`, which is NaN until it is answered."""
        cases = [case.model_dump() for each in self.rounds(frame) for case in each.cases]
        table = pd.DataFrame(cases, columns=list(DrawnCase.model_fields)).astype({"row": int, "band": int})
        return table.assign(label=table["case_id"].map(self.labels).astype(float))


def reviewed_cases(record: ReviewRecord, frame: str) -> tuple[pd.DataFrame, ReviewCounts, list[str]]:
    """The answered cases in a coreset's columns but for `score`, their counts, and warnings."""
    rounds, drawn, warnings = record.rounds(frame), record.drawn(frame), []
    answered = drawn[drawn["label"].notna()]
    sizes, blank = np.array(rounds[0].bands if rounds else [], np.int64), len(drawn) - len(answered)
    sampled = np.bincount(answered["band"], minlength=len(sizes))
    if not rounds:
        warnings.append(
            f"The reviews in {record.path.name} were drawn from other rows than the unlabelled test rows of "
            "this build, so they are not used. Build with the files and the test period of that draw, or run "
            "`aml-compact review draw` for these."
        )
    elif not sampled.all():
        answered = answered[:0]
        warnings.append(
            f"{blank:,} of the {len(drawn):,} cases drawn for review have no label yet, and some band has "
            "none, so no review is used. Fill in the sheet, and run `aml-compact review import`."
        )
    band = answered["band"].to_numpy()
    cases = pd.DataFrame(
        {
            "row": answered["row"].to_numpy(),
            "label": answered["label"].to_numpy(np.int8),
            "stratum": [f"review_{each + 1:02}" for each in band],
            "stratum_population": sizes[band],
            "ht_weight": sizes[band] / sampled[band],
        }
    )
    counts = ReviewCounts(
        rounds=[RoundSize(seed=each.seed, size=len(each.cases)) for each in rounds],
        reviewed=len(cases),
        found=int(cases["label"].sum()),
        blank=blank,
        rows=int(sizes.sum()) if len(cases) else 0,
        corrected=sum(len(each.labels) for each in record.returned) - len(record.labels),
        other_rounds=len(record.rounds()) - len(rounds),
    )
    return cases, counts, warnings
