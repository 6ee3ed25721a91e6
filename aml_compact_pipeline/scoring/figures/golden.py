"""What `score` and `report` add on a golden release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, TextTable
from aml_compact_pipeline.golden import NORMAL, RULE_COLUMNS
from aml_compact_pipeline.golden.discriminability import disagreement, subsets
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject
from aml_compact_pipeline.scoring.figures.typology import plain_name
from aml_compact_pipeline.scoring.predictions.runs import failures_of, flags_of


@dataclass(frozen=True)
class GoldenFigures:
    """Means over answers. A figure is None where it has none."""

    cases: int
    accuracy: float | None
    category_accuracy: float | None
    recall: float | None
    false_positive_rate: float | None
    discrim: dict[str, float | None]
    failed: int
    """Failed requests, which the figures leave out."""
    ranges: dict[str, list[float]] | None
    """With failed requests, the least and the most that each share could be over all the cases."""

    def row(self) -> list[str]:
        def shown(*values: float | None) -> str:
            return " to ".join(NOTHING if value is None else f"{value:.1%}" for value in values)

        names = ("recall", "false_positive_rate", "category_accuracy")
        shares = (shown(*(self.ranges or {}).get(name, [getattr(self, name)])) for name in names)
        return [str(self.cases), *shares, *map(shown, self.discrim.values())]


@dataclass(frozen=True)
class GoldenScore(GoldenFigures, ScoreFigure):
    rules_version: str
    by_tier: dict[str, GoldenFigures]
    by_kind: dict[str, GoldenFigures]

    heading = "By difficulty"

    @classmethod
    def of(cls, subject: Subject) -> "GoldenScore | None":
        release = subject.release
        return (
            golden_results(release, subject.tally.runs)
            if release and release.manifest.kind == "golden"
            else None
        )

    def tables(self) -> Iterator[TextTable]:
        header = ["Tier", "Cases", "Recall", "False positives", "Right category", "Discrim"]
        rows = [[title, *tier.row()] for title, tier in {**self.by_tier, "All": self}.items()]
        yield TextTable([*header, "Discrim, MULE-03 off"], rows)

    def sentences(self) -> Iterator[str]:
        cases = "answered cases" if self.failed else "cases"
        rules = f"the rules {self.rules_version}"
        yield f"Discrim is the share of {cases} on which the answers and {rules} differ."


def golden_results(release: Release, runs: Sequence[pd.DataFrame]) -> GoldenScore:
    """For runs in the order of the cases. Category accuracy is None where no run names a typology."""
    cases = release.cases
    flags, failed, illicit = flags_of(cases, runs), failures_of(runs), cases["label"].to_numpy() == 1
    everywhere = np.ones(len(cases), bool)
    shares = {
        "accuracy": (flags == illicit, everywhere),
        "category_accuracy": (_right_category(cases, runs, flags), everywhere),
        "recall": (flags, illicit),
        "false_positive_rate": (flags, ~illicit),
    }
    differs = {
        name: disagreement(flags.astype(float), cases[column].to_numpy())
        for name, column in RULE_COLUMNS.items()
    }

    def mean(values: np.ndarray | None, chosen: np.ndarray) -> float | None:
        answered = chosen & ~failed
        return float(values[answered].mean()) if values is not None and answered.any() else None

    def measure(chosen: np.ndarray) -> GoldenFigures:
        ranges = {
            name: [float(np.where(failed, outcome, values)[:, chosen & among].mean()) for outcome in (0, 1)]
            for name, (values, among) in shares.items()
            if values is not None and failed[:, chosen & among].any()
        }
        return GoldenFigures(
            cases=int(chosen.sum()),
            **{name: mean(values, chosen & among) for name, (values, among) in shares.items()},
            discrim={name: mean(differ, chosen) for name, differ in differs.items()},
            failed=int(failed[:, chosen].sum()),
            ranges=ranges or None,
        )

    return GoldenScore(
        **vars(measure(everywhere)),
        rules_version=cases["rules_version"].iloc[0],
        by_tier={name: measure(chosen) for name, chosen in subsets(cases).items()},
        by_kind={kind: measure((cases["kind"] == kind).to_numpy()) for kind in sorted(set(cases["kind"]))},
    )


def _right_category(
    cases: pd.DataFrame, runs: Sequence[pd.DataFrame], flags: np.ndarray
) -> np.ndarray | None:
    """A normal case must go unflagged, and an illicit one be flagged under its own typology."""
    named = [run.reindex(columns=["typology"])["typology"] for run in runs]
    if not any(names.notna().any() for names in named):
        return None
    said = np.array([[plain_name(name) for name in names] for names in named])
    matches = said == np.array([plain_name(name) for name in cases["category"]])
    return np.where(cases["category"] == NORMAL, ~flags, flags & matches)
