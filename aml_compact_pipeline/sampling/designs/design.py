"""What a design is: how cases are drawn, which interval suits them, and which of them make a sample.

A caller asks the design, and never tests its name. A release stores the name and the strata in its manifest.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.sampling.allocation import Quota, benign_budget
from aml_compact_pipeline.sampling.strata import ILLICIT, TOP, checked_rows


class Design:
    """How a table of cases was sampled. This class serves for a user's own strata."""

    name: ClassVar[str] = "custom"
    weighted: ClassVar[bool] = True
    """Whether the cases stand for other rows too."""
    ordered: ClassVar[bool] = False
    """Whether the first cases are a sample by themselves, so that a run may stop on its results."""
    takes_turns: ClassVar[bool] = False
    """Whether any long enough beginning of `order` is a sample, and not only each of a few looks."""
    columns: ClassVar[tuple[str, ...]] = ()
    """Those that it adds to a table of cases."""
    remark: ClassVar[str] = ""
    """What a reader of its own interval should know."""

    def __init__(self, reviewed: Iterable[str] = (), released: bool = False) -> None:
        self.reviewed = frozenset(reviewed)
        """The strata that were drawn before their labels were known. Any other holds rows of one label."""
        self.released = released
        """Whether a release vouches that the cases are whole."""

    @property
    def interval(self) -> str:
        """The one that is given unless another is asked for."""
        return "guaranteed"

    def in_order(self, cases: pd.DataFrame) -> pd.DataFrame:
        """The cases in the order in which they are asked."""
        return cases

    def least(self, cases: pd.DataFrame) -> int:
        """The fewest cases that make a sample."""
        return len(cases)

    def first(self, cases: pd.DataFrame, n: int) -> pd.DataFrame:
        """The cases that a run of `n` answers must hold. They keep the weights of the whole table."""
        return cases

    def reach(self, cases: pd.DataFrame, held: np.ndarray) -> pd.DataFrame:
        """The cases that a run must hold, if it holds those of this mask."""
        return cases

    def reweighted(self, cases: pd.DataFrame) -> pd.DataFrame:
        """The result of `first`, with weights that `describe_sample` accepts."""
        return cases

    def looks(self, cases: pd.DataFrame, counted: np.ndarray | None = None) -> np.ndarray:
        """By case, the number of the first look that holds it. A run may stop after any look.

        `counted` marks the cases behind a gate, if only they matter and the rows behind it are counted.
        """
        return np.zeros(len(cases), int)

    def alpha_share(self, look: int) -> float:
        """The share of alpha that the intervals of a look get, so that those of all looks hold together."""
        return 1.0

    def larger(self, ratio: float, grown: int) -> dict[str, float] | None:
        """The settings of the next larger draw, if a run that stopped on its results may go on there."""
        return None

    def larger_draws(self, cases: pd.DataFrame) -> Iterator[tuple[float, float]]:
        """For a forecast: about how many times the benign cases each larger draw has, and its alpha share."""
        return iter(())

    def is_sample(self, cases: pd.DataFrame, ids: Collection[str]) -> bool:
        """Whether answers to these cases can be scored. Any other part of a set estimates nothing."""
        return len(ids) >= self.least(cases) and sorted(ids) == sorted(self.first(cases, len(ids))["case_id"])

    def under_review(self, cases: pd.DataFrame) -> np.ndarray:
        """By case, whether its stratum is `reviewed`."""
        return cases["stratum"].astype(str).isin(self.reviewed).to_numpy()

    def in_score_order(self, strata: Iterable[str]) -> list[str]:
        """Its benign strata from the highest scores to the lowest, where the names tell."""
        return sorted(strata)

    def check(self, cases: pd.DataFrame, strata: list[str]) -> list[str]:
        """Refuse a table that has surely lost a stratum, and return warnings if it may have."""
        return []


class Complete(Design):
    """Every row is a case of weight 1, as in the golden set."""

    name = "census"
    weighted = False


class DrawnCases(NamedTuple):
    """The cases of a draw, listed by quota."""

    quotas: list[Quota]
    budget: int
    positions: np.ndarray
    keys: np.ndarray
    """Their keys in the shuffle."""


def identity_of(strata: pd.DataFrame) -> np.ndarray:
    return strata.get("identity", strata["row"]).to_numpy()


class Sampler(Design, ABC):
    """A design that can draw. It keeps the illicit rows, and samples the benign ones in strata of score."""

    description: ClassVar[str]
    """Of its benign strata, for a release's card."""
    nested: ClassVar[bool] = True
    """Whether a larger budget keeps every case of a smaller one."""
    needs_probabilities: ClassVar[bool] = False
    """Whether scores must lie from 0 to 1. Otherwise only their ranks count."""
    # With fewer benign cases, a predictor that flags one row in a hundred often shows no false positive.
    least_benign: ClassVar[int] = 500
    """The benign cases that it draws at the least, unless a ratio is set."""
    has_gate: ClassVar[bool] = False
    """Whether a gate shapes its draw. Equal scores must then go by the rows' identities."""

    def for_gate(self, share: float, grown: int = 0) -> Self:
        """Set to draw for this gate, and to have grown so often."""
        return self

    def fallback(self) -> "Sampler":
        """What draws in its place where illicit rows are sampled, or some test rows have no known outcome."""
        return self

    @abstractmethod
    def divide(
        self, score: np.ndarray, illicit: int, threshold: float, ties: np.ndarray | None
    ) -> tuple[Sequence[str], np.ndarray]:
        """The names of the benign strata, and each benign row's place among them. No budget enters."""

    @abstractmethod
    def share(self, strata: list[str], sizes: np.ndarray, budget: int) -> np.ndarray:
        """The cases of each benign stratum: one or more, for a budget that is less than all the rows."""

    @abstractmethod
    def drew(self, cases: pd.DataFrame, strata: set[str]) -> bool:
        """Whether a plain table, whose benign strata have these names, is one of its draws."""

    def in_score_order(self, strata: Iterable[str]) -> list[str]:
        return sorted(strata, key=lambda name: (not name.startswith(TOP), name))

    def stratify(
        self, labels: ArrayLike, scores: ArrayLike, threshold: float, ties: np.ndarray | None = None
    ) -> pd.DataFrame:
        """`row`, `label`, `score` and `stratum` of every row, as given. `ties` is as in `by_rank`."""
        label, score = checked_rows(labels, scores)
        benign = label == 0
        ties = None if ties is None else ties[benign]
        names, codes = self.divide(score[benign], int(label.sum()), threshold, ties)
        stratum = np.zeros(len(label), np.int8)
        stratum[benign] = codes + 1
        named = pd.Series([ILLICIT, *names]).array.take(stratum)
        return pd.DataFrame(
            {"row": np.arange(len(label)), "label": label, "score": score, "stratum": named}, copy=False
        )

    def populations(self, strata: pd.DataFrame) -> dict[str, int]:
        """From the result of `stratify`, the size of each benign stratum that has rows, in score order."""
        sizes = strata["stratum"][strata["label"] == 0].value_counts()
        return {name: int(sizes[name]) for name in self.in_score_order(sizes.index[sizes > 0])}

    def allocate(self, populations: Mapping[str, int], budget: int) -> list[Quota]:
        """Share `budget` among the benign strata, so that every row keeps a chance of being drawn."""
        names, sizes = list(populations), np.array(list(populations.values()), np.int64)
        if budget < len(names):
            # One slot each for the lowest strata, and one for all the others together. A row that comes first
            # in the shuffle of a union comes first in its own stratum too, so these draws nest as well.
            joined = len(names) - budget + 1
            head = Quota(tuple(names[:joined]), int(sizes[:joined].sum()), 1)
            return [head, *(Quota((name,), populations[name], 1) for name in names[joined:])]
        sampled = sizes if budget >= sizes.sum() else self.share(names, sizes, budget)
        return [Quota((name,), populations[name], int(n)) for name, n in zip(names, sampled, strict=True)]

    def quotas(self, populations: Mapping[str, int], illicit: int, budget: int) -> list[Quota]:
        """What each benign stratum gives to a draw beside so many illicit cases."""
        return self.allocate(populations, budget)

    def draw(
        self,
        strata: pd.DataFrame,
        benign_ratio: float,
        seed: int,
        most_illicit: int | None = None,
        unlisted: Mapping[str, int] | None = None,
    ) -> pd.DataFrame:
        """Sample the result of `stratify`: the first rows of each stratum in one seeded shuffle.

        `unlisted` counts, by stratum, the rest of a stratum of which `strata` holds only a random sample.
        The shuffle is of `identity`, where there is such a column, and else of `row`.
        """
        if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
            raise UserError(f"The seed is {seed!r}. Give a whole number from 0 to 2**63 − 1.")
        rows = int(strata["label"].sum())
        illicit = min(rows, most_illicit or rows)
        sizes = {name: n + (unlisted or {}).get(name, 0) for name, n in self.populations(strata).items()}
        budget = benign_budget(illicit, benign_ratio)
        quotas = [Quota((ILLICIT,), rows, illicit), *self.quotas(sizes, illicit, budget)]
        keys = shuffle_keys(identity_of(strata), seed)
        codes, names = strata["stratum"].factorize()
        drawn = []
        for quota in quotas:
            members = np.flatnonzero(names.isin(quota.members)[codes])
            drawn.append(members[np.argpartition(keys[members], quota.sampled - 1)[: quota.sampled]])
        chosen, sampled = np.concatenate(drawn), [quota.sampled for quota in quotas]
        cases = strata.iloc[chosen].assign(
            stratum=np.repeat([quota.stratum for quota in quotas], sampled),
            stratum_population=np.repeat([quota.population for quota in quotas], sampled),
            ht_weight=np.repeat([quota.population / quota.sampled for quota in quotas], sampled),
            **self.own_columns(strata, DrawnCases(quotas, budget, chosen, keys[chosen])),
        )
        return cases.drop(columns="identity", errors="ignore").sort_values("row", ignore_index=True)

    def own_columns(self, strata: pd.DataFrame, drawn: DrawnCases) -> dict[str, np.ndarray]:
        """The values of `columns`."""
        return {}
