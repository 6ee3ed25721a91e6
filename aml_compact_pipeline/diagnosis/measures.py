"""How much a predictor flags, and where it errs beside the reference. Figures are means over its runs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import Drawn, Figure, TextTable, count, figure, percent
from aml_compact_pipeline.diagnosis.outcomes import Reference, Runs, flagged, illicit, presence, share
from aml_compact_pipeline.scoring import failures_of

Row = dict[str, Any]


def either_way(low: Row, high: Row) -> Row:
    """The ends of each figure that differs between no failed request being a flag, and every one."""
    return {"either_way": {key: [low[key], high[key]] for key in low if low[key] != high[key]}}


def ranged(row: Mapping[str, Any], key: str, show: Callable[[Any], str] = percent) -> str:
    """A figure, or its range where failed requests could move it."""
    return " to ".join(map(show, row["either_way"].get(key, [row[key]])))


@dataclass(frozen=True)
class OverPrediction(Figure):
    """Flags raised for each illicit row, and how much smaller the unweighted sample makes that look."""

    over_prediction: Row

    @classmethod
    def of(cls, cases: pd.DataFrame, runs: Runs) -> Self:
        truth, weight = illicit(cases), cases["ht_weight"].to_numpy()

        def figures(flags: np.ndarray) -> Row:
            flags = flags.mean(axis=0)
            return {
                "flagged_rows": float(flags @ weight),
                "ratio": share(flags @ weight, weight[truth].sum()),
                "sample_ratio": share(flags.sum(), truth.sum()),
                "illicit_flag_rate": share(flags[truth] @ weight[truth], weight[truth].sum()),
                "benign_flag_rate": share(flags[~truth] @ weight[~truth], weight[~truth].sum()),
            }

        flags = np.array([flagged(run) for run in runs])
        ranges = either_way(figures(flags), figures(flags | failures_of(runs)))
        return cls(figures(presence(cases, runs) * flags) | ranges)

    def tables(self) -> Iterator[TextTable]:
        over = self.over_prediction
        rates = (Drawn(ranged(over, key), over[key]) for key in ("illicit_flag_rate", "benign_flag_rate"))
        ratios = (ranged(over, key, figure) for key in ("ratio", "sample_ratio"))
        names = (
            "Illicit rows flagged",
            "Benign rows flagged",
            "Flags for each illicit row",
            "The same, unweighted",
        )
        rows = [
            *zip(names, [*rates, *ratios], strict=True),
            ("Rows flagged", ranged(over, "flagged_rows", count)),
        ]
        yield TextTable(["", "Figure"], rows, "Over-prediction")


@dataclass(frozen=True)
class ErrorOverlap(Figure):
    """Who is right on each case, the model or the reference, with the labels and scores of each group."""

    error_overlap: list[Row]
    reference: str = field(repr=False)

    @classmethod
    def of(cls, cases: pd.DataFrame, runs: Runs, reference: Reference) -> Self:
        truth, score, failed = illicit(cases), cases["score"].to_numpy(float), failures_of(runs)
        model, other = np.array([flagged(run) == truth for run in runs]), reference.flagged == truth
        groups = {
            "both_right": model & other & ~failed,
            "only_model_right": model & ~other & ~failed,
            "only_reference_right": ~model & other & ~failed,
            "both_wrong": ~model & ~other & ~failed,
        } | ({"failed": failed} if failed.any() else {})

        def sizes(label: str, member: np.ndarray) -> Row:
            rows = member.mean(axis=0) * cases["ht_weight"].to_numpy()
            return {
                f"{label}_cases": float(member.sum() / len(runs)),
                f"{label}_rows": float(rows.sum()),
                f"{label}_mean_score": None if np.isnan(score).any() else share(rows @ score, rows.sum()),
            }

        rows = [
            {"group": group} | sizes("illicit", member & truth) | sizes("benign", member & ~truth)
            for group, member in groups.items()
        ]
        return cls(rows, reference.name)

    def tables(self) -> Iterator[TextTable]:
        groups, only = self.error_overlap, (f"Only the {who} right" for who in ("model", self.reference))
        columns = [["", *["Both right", *only, "Both wrong", "The request failed"][: len(groups)]]]
        for label in ("illicit", "benign"):
            cases, sizes = ([each[f"{label}_{key}"] for each in groups] for key in ("cases", "rows"))
            if not np.allclose(cases, sizes):
                columns.append([f"{label.capitalize()} cases", *map(count, cases)])
            columns.append(
                [f"{label.capitalize()} rows", *(Drawn(count(n), share(n, sum(sizes))) for n in sizes)]
            )
            columns.append(["Mean score", *(figure(each[f"{label}_mean_score"]) for each in groups)])
        header, *rows = zip(*columns, strict=True)
        yield TextTable(header, rows, f"Error overlap with the {self.reference}").trimmed()
