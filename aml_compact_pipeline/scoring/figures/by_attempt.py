"""The intervals for other data like this, which resample whole laundering attempts."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from aml_compact_pipeline.core.display import NOTHING
from aml_compact_pipeline.estimation import FEWEST_ATTEMPTS, Metric
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject, csv_columns
from aml_compact_pipeline.scoring.figures.groups import AttemptCount, Group, groups_of, widened
from aml_compact_pipeline.scoring.figures.typology import TypologyScore
from aml_compact_pipeline.scoring.wording import ends


@dataclass(frozen=True)
class ByAttempt(AttemptCount, ScoreFigure):
    """Intervals for other data like this. Precision and F1 need cases that say whose they are."""

    precision: Metric | None
    recall: Metric
    f1: Metric | None
    typology_f1: Metric | None = None
    typologies: list[Group] | None = None
    failed: int = field(default=0, repr=False)

    fragile = ("precision", "f1", "typologies")

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        tally = subject.tally
        if subject.brief or (attempts := tally.attempts) is None:
            return None
        false, unknown = (
            float(tally.counts.false_positives.mean()),
            bool(subject.failed or tally.sample.unknown),
        )
        wider = widened(subject.metrics, attempts, tally.expected, false, unknown=unknown)
        naming = subject.figure(TypologyScore)
        names = tally.cases.reindex(columns=["typology"])["typology"].where(tally.sample.illicit)
        return cls(
            attempts=attempts.attempts,
            lone_cases=attempts.lone_cases,
            too_few=attempts.too_few,
            precision=wider.get("precision"),
            recall=wider["recall"],
            f1=wider.get("f1"),
            typology_f1=naming.by_attempt if naming else None,
            typologies=groups_of(tally, names, subject.interval)
            if names.notna().any() and not subject.among_many
            else None,
            failed=subject.failed,
        )

    def rows(self) -> Iterator[list[str]]:
        cells = (
            ends(each, self.failed) if each else NOTHING for each in (self.precision, self.recall, self.f1)
        )
        yield ["  by attempt" + " (too few)" * self.too_few, *cells]

    def caveats(self) -> Iterator[str]:
        """Which claim each of the two intervals supports."""
        few = (
            f" These are too few: below {FEWEST_ATTEMPTS}, that interval cannot be relied on." * self.too_few
        )
        yield (
            "The 95% interval supports a claim about these rows alone. For a claim about other data like "
            "this, use the interval by attempt. It resamples illicit rows by attempt, or by party where no "
            f"attempt is known, in {self.attempts:,} group{'s' * (self.attempts != 1)}.{few} "
            + (
                "False positives go by party."
                if self.f1
                else "The cases name no party, so it gives only recall."
            )
        )

    def columns(self) -> dict[str, Any]:
        return csv_columns(f1_by_attempt=self.f1) | {"too_few_attempts": self.too_few}
