"""The sequential design: cases in an order, of which any long enough beginning is a sample."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.shuffle import by_rank
from aml_compact_pipeline.sampling.allocation import Quota
from aml_compact_pipeline.sampling.designs.design import DrawnCases, Sampler
from aml_compact_pipeline.sampling.designs.schedule import turns, upper_zones, zone_sizes
from aml_compact_pipeline.sampling.strata import TOP, top_size

ZONES = [f"zone_{zone:02}" for zone in range(1, 100)]
# The certain benign cases, the rows in each zone, and the zone of each later case.
Turns = tuple[int, np.ndarray, np.ndarray]
_REMEDY = 'Use the cases as they were drawn, whole or cut as cases[cases["order"] < n].'


class Sequential(Sampler):
    """The illicit rows and the highest benign scores are certain, and come first. Zones then take turns."""

    name = "sequential"
    description = (
        "the highest benign scores; and zones of score rank, which give their cases in the fixed turns that "
        "`order` records"
    )
    ordered = takes_turns = True
    columns = ("order",)

    @property
    def interval(self) -> str:
        return "anytime"

    def in_order(self, cases: pd.DataFrame) -> pd.DataFrame:
        return cases.sort_values("order")

    def least(self, cases: pd.DataFrame) -> int:
        return int((~cases["stratum"].isin(ZONES)).sum()) + 1

    def first(self, cases: pd.DataFrame, n: int) -> pd.DataFrame:
        return cases[cases["order"] < n]

    def reach(self, cases: pd.DataFrame, held: np.ndarray) -> pd.DataFrame:
        return self.first(cases, cases["order"][held].max() + 1) if held.any() else cases

    def looks(self, cases: pd.DataFrame, counted: np.ndarray | None = None) -> np.ndarray:
        return np.maximum(pd.to_numeric(cases["order"]).to_numpy(int), self.least(cases) - 1)

    def larger(self, ratio: float, grown: int) -> dict[str, float]:
        return {"coreset.benign_ratio": 2 * ratio}

    def divide(
        self, score: np.ndarray, illicit: int, threshold: float, ties: np.ndarray | None
    ) -> tuple[list[str], np.ndarray]:
        # There is always a zone, so that the certain cases alone are never taken for the whole population.
        top = min(max(0, len(score) - 1), top_size(illicit))
        sizes = zone_sizes(top, len(score) - top)
        return [TOP, *ZONES[: len(sizes)]], by_rank(score, np.array([top, *sizes]), ties)

    def allocate(self, populations: Mapping[str, int], budget: int) -> list[Quota]:
        """A budget is raised until it has the top scores and a case from each zone."""
        least = sum(size if name == TOP else 1 for name, size in populations.items())
        return super().allocate(populations, max(budget, least))

    def share(self, strata: list[str], sizes: np.ndarray, budget: int) -> np.ndarray:
        top, zones = np.split(sizes, [int(strata[0] == TOP)])
        return np.r_[top, np.bincount(turns(zones, budget - top.sum()))]

    def own_columns(self, strata: pd.DataFrame, drawn: DrawnCases) -> dict[str, np.ndarray]:
        quotas, keys = drawn.quotas, drawn.keys
        if quotas[0].sampled < quotas[0].population:
            raise UserError(
                "The sequential design keeps every illicit row. Unset coreset.illicit, or use banded."
            )
        zones = [quota for quota in quotas if quota.stratum in ZONES]
        sampled = [quota.sampled for quota in zones]
        certain = len(keys) - sum(sampled)
        group = np.repeat(np.arange(len(zones) + 1), [certain, *sampled])
        turn = turns([quota.population for quota in zones], sum(sampled)) if zones else np.zeros(0)
        order = np.empty(len(keys), np.int64)
        order[np.lexsort((keys, group))] = np.r_[:certain, certain + np.argsort(turn, kind="stable")]
        return {"order": order}

    def drew(self, cases: pd.DataFrame, strata: set[str]) -> bool:
        # Without their order, zones are strata like any user's. With other strata, `order` is the user's own.
        return "order" in cases and cases["order"].notna().any() and strata <= {TOP, *ZONES}


def read_order(
    order: np.ndarray, illicit: np.ndarray, stratum: np.ndarray, population: np.ndarray
) -> tuple[np.ndarray, Turns]:
    """The positions of the cases by their `order`, and their turns, which must be the design's."""
    positions = np.argsort(order)
    if (wrong := np.flatnonzero(order[positions] != np.arange(len(order)))).size:
        raise UserError(
            f"The order of sequential cases must count from 0 with no gap or repeat, and these break it at "
            f"{wrong[0]:,}. {_REMEDY}"
        )
    illicit, stratum, population = illicit[positions], stratum[positions], population[positions]
    top = ~illicit & (stratum == TOP)
    certain = int((illicit | top).sum())
    if certain == len(order):
        known = sum(population[each][0] for each in (illicit, top) if each.any())
        raise UserError(
            f"These {certain:,} cases stop before the first sampled one, so they say nothing of most benign "
            f"rows. An estimate needs the first {known + 1:,.0f} cases or more."
        )
    found = _turns(int(top.sum()), stratum[certain:], population[certain:])
    if found is None or any((population[each] != each.sum()).any() for each in (illicit, top)):
        raise UserError(
            f"The strata of these cases do not follow the order of the sequential design. {_REMEDY}"
        )
    return positions, found


def _turns(top: int, stratum: np.ndarray, population: np.ndarray) -> Turns | None:
    """What the first sampled case implies, or None unless all of them agree with it."""
    if stratum[0] not in ZONES or not population[0].is_integer() or population[0] < 1:
        return None
    sizes = [*upper_zones(top, ZONES.index(stratum[0]) + 1), int(population[0])]
    if sizes != zone_sizes(top, sum(sizes)) or len(stratum) > sum(sizes):
        return None
    zone, rows = turns(sizes, len(stratum)), np.array(sizes)
    agree = (np.array(ZONES, object)[zone] == stratum).all() and (rows[zone] == population).all()
    return (top, rows, zone) if agree else None
