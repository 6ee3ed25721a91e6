"""What became of the illicit cases of each typology, and which typologies a predictor names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, Block, Drawn, Figure, TextTable, count, figure, percent
from aml_compact_pipeline.diagnosis.measures import Row, either_way, ranged
from aml_compact_pipeline.diagnosis.outcomes import (
    NO_PATTERN,
    NOT_FLAGGED,
    Runs,
    flagged,
    illicit,
    named_typologies,
    presence,
    share,
    texts,
)
from aml_compact_pipeline.scoring import failures_of

_REQUEST_FAILED = "request failed"
# Free text in a typology column would otherwise give the confusion table a column for each case.
_MOST_UNKNOWN_NAMES = 8


@dataclass(frozen=True)
class Typologies(Figure):
    recall_by_typology: list[Row]
    typology_confusion: Row
    typology_concentration: dict[str, Row | None]
    sampled: bool = field(repr=False)

    @classmethod
    def of(cls, cases: pd.DataFrame, runs: Runs) -> Self:
        given = cases, runs, np.array([named_typologies(cases, run) for run in runs])
        sampled = bool((cases["ht_weight"][illicit(cases)] > 1).any())
        return cls(_recall(*given), _confusion(*given), _concentrations(*given), sampled)

    def tables(self) -> Iterator[TextTable]:
        true, predicted, sizes = self.typology_confusion.values()
        commonest = {name: predicted[row.index(max(row))] for name, row in zip(true, sizes, strict=True)}
        named = self.typology_concentration["all_flags"]
        recalls = (
            {
                "Typology": row["typology"] or "(unknown)",
                "Cases": f"{row['illicit_cases']:,}",
                "Recall": Drawn(ranged(row, "recall"), row["recall"]),
                "Named right": Drawn(ranged(row, "named_right"), row["named_right"]) if named else NOTHING,
                "Commonest answer": commonest.get(row["typology"], NOTHING) if named else NOTHING,
            }
            for row in self.recall_by_typology
        )
        yield TextTable.of(recalls, "Illicit cases by typology")
        if named:
            names = "All flags, weighted", "Flags on illicit cases", "The truth"
            rows = [
                [name, each["top"], percent(each["top_share"]), figure(each["effective_typologies"])]
                for name, each in zip(names, self.typology_concentration.values(), strict=True)
                if each
            ]
            yield TextTable(
                ["", "Commonest", "Its share", "Effective number"], rows, "Concentration of typologies"
            )
            rows = [
                [name, *(Drawn(count(size) if size else "", share(size, sum(row))) for size in row)]
                for name, row in zip(true, sizes, strict=True)
            ]
            yield TextTable(
                ["", *predicted], rows, "Typology confusion: the truth in rows, the answer in columns"
            )

    def sentences(self) -> Iterator[str]:
        if self.sampled:
            yield "Illicit rows were sampled, so these shares are weighted estimates."
        if any(row["either_way"] for row in self.recall_by_typology):
            yield "A range allows for either outcome of each failed request."

    def blocks(self) -> Iterable[Block]:
        # The confusion table is too wide for a terminal, where the commonest answers stand for it.
        return [*list(self.tables())[:2], *self.sentences()]


def _recall(cases: pd.DataFrame, runs: Runs, names: np.ndarray) -> list[Row]:
    """The share flagged, and the share also given the right name. Typology None is the untyped illicit."""
    truth, typology, failed = illicit(cases), texts(cases, "typology"), failures_of(runs)
    weight, present = cases["ht_weight"].to_numpy(), presence(cases, runs)
    flags = np.array([flagged(run) for run in runs])
    named = names == typology

    def row(name: str) -> Row:
        among = truth & (typology == name)

        def figures(weights: np.ndarray, also: np.ndarray | bool = False) -> Row:
            return {
                "recall": share((weights * (flags | also)).sum(), weights.sum()),
                "named_right": share((weights * (named | also)).sum(), weights.sum()) if name else None,
            }

        whole = np.broadcast_to(weight * among, flags.shape)
        about = {"typology": name or None, "illicit_cases": int(among.sum())}
        return about | figures(whole * present) | either_way(figures(whole), figures(whole, failed))

    return [row(name) for name in sorted(set(typology[truth]), key=lambda name: (not name, name))]


def _confusion(cases: pd.DataFrame, runs: Runs, names: np.ndarray) -> Row:
    """Illicit cases of known typology, by true typology (rows) and by what the predictor said (columns)."""
    typology = texts(cases, "typology")
    typed = illicit(cases) & (typology != "")
    said = pd.Series(names[:, typed].ravel(), dtype=object)
    failed, true = failures_of(runs)[:, typed].ravel(), sorted(set(typology[typed]))
    said = said.mask(failed, _REQUEST_FAILED)
    last = [NO_PATTERN, NOT_FLAGGED, _REQUEST_FAILED][: 2 + failed.any()]
    unknown = said[~said.isin([*true, *last])].sort_values().value_counts().index
    said = said.mask(said.isin(unknown[_MOST_UNKNOWN_NAMES:]), "other names")
    columns = [*true, *sorted(set(said) - {*true, *last}), *last]
    counts = pd.crosstab(np.tile(typology[typed], len(runs)), said.to_numpy()) / len(runs)
    table = counts.reindex(index=true, columns=columns, fill_value=0.0)
    return {"true": true, "predicted": columns, "illicit_cases": table.to_numpy(float).tolist()}


def _concentrations(cases: pd.DataFrame, runs: Runs, names: np.ndarray) -> dict[str, Row | None]:
    """How few typologies the predictor names, beside how varied the illicit cases really are."""
    truth, weight = illicit(cases), cases["ht_weight"].to_numpy()
    said = names.ravel()
    weights, on_illicit = (presence(cases, runs) * weight).ravel(), np.tile(truth, len(runs))
    return {
        "all_flags": _concentration(said, weights),
        "illicit_flags": _concentration(said[on_illicit], weights[on_illicit]),
        "truth": _concentration(texts(cases, "typology")[truth], weight[truth]),
    }


def _concentration(names: np.ndarray, weights: np.ndarray) -> Row | None:
    totals = pd.Series(weights).groupby(names).sum().drop(["", NO_PATTERN, NOT_FLAGGED], errors="ignore")
    if totals.empty:
        return None
    shares = totals / totals.sum()
    return {
        "top": str(shares.idxmax()),
        "top_share": float(shares.max()),
        # The inverse Simpson index: k for k typologies that are named equally often.
        "effective_typologies": float(1 / (shares**2).sum()),
        "shares": shares.to_dict(),
    }
