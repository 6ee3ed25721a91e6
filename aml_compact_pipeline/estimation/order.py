"""Reading the order of a sequential sample from its cases alone, and checking it against the design."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.anytime import Schedule
from aml_compact_pipeline.sampling import (
    SEQUENTIAL,
    TOP,
    design_of,
    turns,
    upper_zones,
    zone_names,
    zone_sizes,
)

_REMEDY = 'Use the cases as they were drawn, whole or cut as cases[cases["order"] < n].'


def is_sequential(cases: pd.DataFrame) -> bool:
    """Whether `order` is the design's. Under any other design, a column of that name is the user's own."""
    if "order" not in cases or cases["order"].isna().all():
        return False
    names = {str(name) for name in cases["stratum"][cases["label"].eq(0).fillna(False)].unique()}
    return names <= {TOP} or design_of(names) == SEQUENTIAL


def read_order(
    order: np.ndarray, illicit: np.ndarray, stratum: np.ndarray, population: np.ndarray
) -> tuple[np.ndarray, Schedule]:
    """The positions of the cases by their `order`, and the schedule that they follow."""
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
    schedule = _schedule(int(top.sum()), stratum[certain:], population[certain:])
    if schedule is None or any((population[each] != each.sum()).any() for each in (illicit, top)):
        raise UserError(
            f"The strata of these cases do not follow the order of the sequential design. {_REMEDY}"
        )
    return positions, schedule


def _schedule(top: int, stratum: np.ndarray, population: np.ndarray) -> Schedule | None:
    """What the first sampled case implies, or None unless all of them agree with it."""
    if design_of(stratum[:1]) != SEQUENTIAL or not population[0].is_integer() or population[0] < 1:
        return None
    zones = int(stratum[0][-2:])
    sizes = [*upper_zones(top, zones), int(population[0])]
    if sizes != zone_sizes(top, sum(sizes)) or len(stratum) > sum(sizes):
        return None
    zone = turns(sizes, len(stratum))
    names, rows = np.array(zone_names(zones), object), np.array(sizes)
    agree = (names[zone] == stratum).all() and (rows[zone] == population).all()
    return Schedule(top, rows, zone) if agree else None
