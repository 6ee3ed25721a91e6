"""How well a set of cases tells systems apart. A case helps to rank them only where they disagree."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, Block, Drawn, Figure, TextTable
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.metrics import kendall_tau
from aml_compact_pipeline.golden.case import TIERS


def disagreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each case, the share of pairs of runs that differ, given the share of each side's that flag it."""
    return first * (1 - second) + second * (1 - first)


def subsets(cases: pd.DataFrame) -> dict[str, np.ndarray]:
    """The cases of each difficulty tier, or of each stratum where there are no tiers."""
    column = cases["difficulty" if "difficulty" in cases else "stratum"]
    names = dict.fromkeys([*TIERS, *sorted(column.dropna().unique())])
    return {str(name): chosen for name in names if (chosen := (column == name).to_numpy()).any()}


def rank_agreement(right: np.ndarray, chosen: np.ndarray) -> float | None:
    """Kendall's tau-b between systems' accuracy on some cases and on all. `right` is systems × cases.

    None for fewer than three systems, or where either side ties them all.
    """
    # Rounded, so that equal accuracies tie whatever the order of their sums.
    part, whole = right[:, chosen].mean(axis=1).round(12), right.mean(axis=1).round(12)
    if len(right) < 3 or np.ptp(part) == 0 or np.ptp(whole) == 0:
        return None
    return kendall_tau(part, whole)


@dataclass(frozen=True, kw_only=True)
class Discriminability(Figure):
    """A system's score on a case is the share of its runs that are right.

    Only `weighted_discrim` speaks of the population; all else describes the cases as they are.
    """

    cases: int
    accuracy: dict[str, float]
    discrim: float
    weighted_discrim: float
    pairs: list[dict[str, Any]]
    by_tier: dict[str, dict[str, Any]] | None = None
    by_stratum: dict[str, dict[str, Any]] | None = None
    score_variance: float
    mean_difficulty: float
    mean_gap: float
    separating: list[dict[str, Any]]
    not_separating: dict[str, list[str]]

    @classmethod
    def of(cls, cases: pd.DataFrame, systems: Mapping[str, np.ndarray]) -> Self:
        """Each system gives 0/1 flags in the order of `cases`: one run, or runs × cases."""
        if len(systems) < 2:
            raise UserError("Discrim compares systems, so it needs the answers of at least two.")
        flags = {name: np.atleast_2d(runs).astype(float).mean(axis=0) for name, runs in systems.items()}
        right = np.array(
            [np.where(cases["label"].astype(int) == 1, rate, 1 - rate) for rate in flags.values()]
        )
        accuracy, variance = right.mean(axis=1), right.var(axis=0)
        pairs = {(a, b): disagreement(flags[a], flags[b]) for a, b in combinations(flags, 2)}
        differ = np.mean(list(pairs.values()), axis=0)
        ids, separates = cases["case_id"].to_numpy(), np.ptp(right, axis=0) > 0
        ranked = [case for case in np.argsort(-variance, kind="stable") if separates[case]]
        groups = {
            name: {
                "cases": int(chosen.sum()),
                "discrim": float(differ[chosen].mean()),
                "rank_agreement": rank_agreement(right, chosen),
            }
            for name, chosen in subsets(cases).items()
        }
        return cls(
            cases=len(cases),
            accuracy=dict(zip(flags, accuracy.tolist(), strict=True)),
            discrim=float(differ.mean()),
            weighted_discrim=float(np.average(differ, weights=cases["ht_weight"].astype(float))),
            pairs=[{"systems": list(pair), "discrim": float(each.mean())} for pair, each in pairs.items()],
            by_tier=groups if "difficulty" in cases else None,
            by_stratum=None if "difficulty" in cases else groups,
            score_variance=float(variance.mean()),
            mean_difficulty=float(1 - right.mean()),
            mean_gap=float(np.mean([abs(a - b) for a, b in combinations(accuracy, 2)])),
            separating=[
                {
                    "case_id": ids[case],
                    "variance": float(variance[case]),
                    "scores": dict(zip(flags, right[:, case].tolist(), strict=True)),
                }
                for case in ranked
            ],
            not_separating={
                "all_right": ids[(right == 1).all(axis=0)].tolist(),
                "all_wrong": ids[(right == 0).all(axis=0)].tolist(),
                "tied": ids[~separates & (right[0] > 0) & (right[0] < 1)].tolist(),
            },
        )

    def tables(self) -> Iterator[TextTable]:
        yield TextTable.of(
            {
                "Tier" if self.by_tier else "Stratum": name,
                "Cases": f"{group['cases']:,}",
                "Discrim": Drawn(f"{group['discrim']:.1%}", group["discrim"]),
                "Rank agreement with all cases": NOTHING if tau is None else f"{tau:.2f}",
            }
            for name, group in (self.by_tier or self.by_stratum or {}).items()
            for tau in [group["rank_agreement"]]
        )

    def sentences(self) -> list[str]:
        weighted = "" if self.by_tier else f" ({self.weighted_discrim:.2%} of the population, by weight)"
        separating, rest = [case["case_id"] for case in self.separating], self.not_separating
        # Only the golden set's cases are named, since the report of a private ledger holds none.
        named = some(separating, 3) if self.by_tier else f"{len(separating):,}"
        return [
            f"Discrim, the share of cases on which two systems disagree: {self.discrim:.1%}{weighted}",
            f"Mean difficulty {self.mean_difficulty:.3f}, mean gap in accuracy {self.mean_gap:.3f}, "
            f"score variance per case {self.score_variance:.3f}",
            f"Cases that separate the systems: {named or 'none'}",
            f"Cases that do not: {len(rest['all_right']):,} that all get right, "
            f"{len(rest['all_wrong']):,} that all get wrong"
            + (f", {len(rest['tied']):,} tied" if rest["tied"] else ""),
        ]

    def blocks(self) -> list[Block]:
        """Only a golden set is made to tell systems apart, so any other gets the first sentence alone."""
        first, *rest = self.sentences()
        return [first, *self.tables(), *rest] if self.by_tier else [first]
