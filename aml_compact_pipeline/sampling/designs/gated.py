"""The designs that draw uniformly behind a gate, where the bounds are then hypergeometric."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.sampling.allocation import Quota
from aml_compact_pipeline.sampling.designs.banded import BANDS, Banded, band_sizes
from aml_compact_pipeline.sampling.designs.design import DrawnCases, Sampler, identity_of
from aml_compact_pipeline.sampling.gates import SCORE_RANK, USUAL_GATE, gate_rows, passing, score_ranks
from aml_compact_pipeline.sampling.strata import DRAWN_FROM, TOP, checked_rows

GATE, LOOK = "gate", "look"
_NAMES = [TOP, GATE, *BANDS[1:]]
# Of a budget, what a draw for the gate leaves for the other rows, so that its cases still stand for all.
_OUTSIDE_SHARE = 0.05

# Looks are numbered: the early ones, the gate's and the whole draw's, and two more each time that it grows.
_EARLY_LOOKS = (200, 400, 800, 1600)
_GATE_LOOK = len(_EARLY_LOOKS)
# An early look is left out if it would have more than this share of the gate's cases.
_LATEST_EARLY = 0.7
# The shares of alpha that all early looks take together, and all growth. A whole draw has the rest.
_EARLY_SHARE = _GROWTH_SHARE = 0.1


class GatedSampler(Banded):
    """The bands, of which the benign rows behind the gate are set apart as one stratum."""

    gate = USUAL_GATE
    grown = 0
    """How often the draw has grown, each time because a run needed more cases."""
    has_gate = True
    keeps_top = False
    """Whether the highest benign scores stay a stratum of their own."""

    def for_gate(self, share: float, grown: int = 0) -> Self:
        self.gate, self.grown = share, grown
        return self

    def in_score_order(self, strata: Iterable[str]) -> list[str]:
        return sorted(strata, key=_NAMES.index)

    def stratify(
        self, labels: ArrayLike, scores: ArrayLike, threshold: float, ties: np.ndarray | None = None
    ) -> pd.DataFrame:
        label, score = checked_rows(labels, scores)
        ties = np.arange(len(label)) if ties is None else ties
        strata = super().stratify(label, score, threshold, ties)
        inside, top = passing(score, ties, self.gate) & (label == 0), (strata["stratum"] == TOP).to_numpy()
        if self.keeps_top:
            inside &= ~top
        else:
            strata.loc[top, "stratum"] = BANDS[1]
        strata.loc[inside, "stratum"] = GATE
        return strata

    def own_columns(self, strata: pd.DataFrame, drawn: DrawnCases) -> dict[str, np.ndarray]:
        return {SCORE_RANK: score_ranks(strata["score"].to_numpy(), identity_of(strata), drawn.positions)}

    def drew(self, cases: pd.DataFrame, strata: set[str]) -> bool:
        return strata <= set(_NAMES) and set(self.columns) <= set(cases)

    def check(self, cases: pd.DataFrame, strata: list[str]) -> list[str]:
        """Each benign case must rank where its stratum lies."""
        numbers = cases[["label", "ht_weight", *self.columns]].apply(pd.to_numeric, errors="coerce")
        if absent := [name for name in self.columns if not (numbers[name] >= 0).all()]:
            raise UserError(f"Every case needs a whole number as its {some(absent)}. Use the table as drawn.")
        rank, benign, stratum = numbers[SCORE_RANK], numbers["label"] == 0, cases["stratum"].astype(str)
        place = rank[benign] - np.sort(rank[~benign]).searchsorted(rank[benign])
        sizes = numbers["ht_weight"].groupby(stratum).sum()[strata]
        # Half a row, or what weights lose in a spreadsheet.
        slack, ends = 0.5 + 1e-4 * sizes.cumsum(), sizes.cumsum()
        first, last = (stratum[benign].map(each) for each in (ends - sizes - slack, ends + slack))
        whole = self.released or round(numbers["ht_weight"].sum()) == cases.attrs.get(DRAWN_FROM)
        if not (place.between(first, last).all() and (whole or strata[-1] in BANDS[1:])):
            raise UserError(
                f"The {SCORE_RANK} of these cases does not fit their strata, so some stratum is missing and "
                "totals would be wrong. Use the whole table."
            )
        return []


class MostlyGated(GatedSampler):
    """Nearly all of the budget goes behind the gate."""

    name = "gated"
    description = "the benign rows behind the gate; and bands of score rank among the others"
    remark = "The gated design has few cases outside its gate, so it says little of a predictor alone."
    columns = (SCORE_RANK,)

    def quotas(self, populations: Mapping[str, int], illicit: int, budget: int) -> list[Quota]:
        bands, rows = {name: n for name, n in populations.items() if name != GATE}, populations.get(GATE, 0)
        reserve = min(max(len(bands), int(_OUTSIDE_SHARE * budget)), sum(bands.values()))
        inside = min(rows, max(1, budget - reserve))
        outside = self.allocate(bands, max(budget - inside, reserve))
        return [Quota((GATE,), rows, inside), *outside] if rows else outside


class Staged(GatedSampler):
    """The banded cases, and the same budget again behind the gate. They are asked in looks, gate first.

    Each early look holds the same share of every stratum behind the gate, and of its illicit rows.
    """

    name = "staged"
    description = (
        "the highest benign scores; the other benign rows behind the gate, drawn until the gate by itself "
        "holds the whole budget; and bands of score rank among the rest. `look` gives the order of asking"
    )
    remark = ""
    ordered = keeps_top = True
    columns = (LOOK, SCORE_RANK)

    def fallback(self) -> Sampler:
        return Banded()

    def quotas(self, populations: Mapping[str, int], illicit: int, budget: int) -> list[Quota]:
        whole = band_sizes(sum(populations.values()), illicit)
        budget = max(budget * growth(self.grown), len(whole))
        banded = {quota.stratum: quota.sampled for quota in self.allocate(whole, budget)}
        banded[GATE] = max(1, budget - banded.get(TOP, 0))
        # The band that the gate cuts keeps its whole quota, and so every case that it had.
        return [Quota((name,), rows, min(rows, banded[name])) for name, rows in populations.items()]

    def own_columns(self, strata: pd.DataFrame, drawn: DrawnCases) -> dict[str, np.ndarray]:
        """A case's look is the first that holds it, so a smaller draw is the beginning of a grown one."""
        (illicit, *benign), sampled = drawn.quotas, [quota.sampled for quota in drawn.quotas]
        ranks, stratum = super().own_columns(strata, drawn), np.repeat(np.arange(len(sampled)), sampled)
        look = _GATE_LOOK + (ranks[SCORE_RANK] >= gate_rows(self.gate, len(strata))).astype(np.int64)
        place = pd.Series(drawn.keys).groupby(stratum).rank(method="first").to_numpy()
        sizes = {quota.stratum: quota.population for quota in benign}
        for step in range(self.grown):
            earlier = [illicit, *Staged().quotas(sizes, illicit.sampled, drawn.budget * growth(step))]
            look += 2 * (place > np.array([quota.sampled for quota in earlier])[stratum])
        gate = np.flatnonzero(look == _GATE_LOOK)
        by_stratum = pd.Series(place[gate]).groupby(stratum[gate])
        ahead, size = by_stratum.rank().to_numpy() - 1, by_stratum.transform("size").to_numpy()
        for number, length in reversed(list(enumerate(_EARLY_LOOKS))):
            if length <= _LATEST_EARLY * len(gate):
                look[gate[ahead * len(gate) < size * length]] = number
        return {LOOK: look, **ranks}

    def in_order(self, cases: pd.DataFrame) -> pd.DataFrame:
        return cases.sort_values(LOOK, kind="stable")

    def looks(self, cases: pd.DataFrame, counted: np.ndarray | None = None) -> np.ndarray:
        own = pd.to_numeric(cases[LOOK]).to_numpy(int)
        whole = np.maximum(own, _GATE_LOOK) | 1
        return own if counted is not None and (own != whole)[counted].all() else whole

    def alpha_share(self, look: int) -> float:
        if look < _GATE_LOOK:
            return _EARLY_SHARE / len(_EARLY_LOOKS)
        step, whole = divmod(look - _GATE_LOOK, 2)
        # A question that ends on a whole draw's look has had no early one.
        return _GROWTH_SHARE / (step * (step + 1)) if step else 1 - _GROWTH_SHARE - _EARLY_SHARE * (not whole)

    def least(self, cases: pd.DataFrame) -> int:
        return len(self.first(cases, 0))

    def first(self, cases: pd.DataFrame, n: int) -> pd.DataFrame:
        looks = self.looks(cases)
        beyond = np.partition(looks, n)[n] if n < len(cases) else np.inf
        return cases[(looks < beyond) | (looks == looks.min())]

    def reach(self, cases: pd.DataFrame, held: np.ndarray) -> pd.DataFrame:
        looks = self.looks(cases)
        return cases[looks <= looks[held].max()] if held.any() else cases

    def reweighted(self, cases: pd.DataFrame) -> pd.DataFrame:
        drawn = cases.groupby("stratum")["stratum"].transform("size")
        return cases.assign(ht_weight=cases["stratum_population"] / drawn)

    def larger(self, ratio: float, grown: int) -> dict[str, float]:
        return {"coreset.grown": grown + 1}

    def larger_draws(self, cases: pd.DataFrame) -> Iterator[tuple[float, float]]:
        grown = (int(self.looks(cases).max()) - _GATE_LOOK) // 2
        for step in count(grown + 1):
            yield growth(step) / growth(grown), self.alpha_share(_GATE_LOOK + 2 * step)


def growth(steps: int) -> int:
    """What a budget is multiplied by. The first step is the longest, since it also pays for all of them."""
    return 3 << (steps - 1) if steps else 1
