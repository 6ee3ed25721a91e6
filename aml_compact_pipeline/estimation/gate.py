"""Who is behind a gate, as far as a table of cases can tell. See docs/methods/gate.md."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation.census import MAYBE, Marks
from aml_compact_pipeline.estimation.envelope import most_marked
from aml_compact_pipeline.estimation.intervals import ALPHA
from aml_compact_pipeline.estimation.sample import Sample
from aml_compact_pipeline.sampling import SCORE_RANK, Sampler, gate_rows

# Where only the sample shows how far down the gate reaches, that takes this share of alpha.
_FINDING_SHARE = 0.1


class Cut(NamedTuple):
    """What a build saw of a gate that parts no equal scores."""

    lowest_score: float
    illicit: int
    benign: int


@dataclass(frozen=True)
class Behind:
    share: float
    rows: int
    marks: np.ndarray
    """By case: 1, 0, or `MAYBE` where the table cannot tell."""
    likely: np.ndarray
    """By case, how much of it an estimate counts as behind the gate."""
    strata: np.ndarray
    """By stratum, its rows behind the gate, or NaN where they are not known."""
    lines: Marks = MAYBE
    """By line of the census."""
    alpha_share: float = 1

    @classmethod
    def alerts(cls, sample: Sample, alerted: np.ndarray, lines: np.ndarray) -> "Behind":
        """From the ledger's own alerts, by case and by line of the census."""
        rows, marks = round(sample.census.rows @ lines), 1.0 * alerted
        return cls(rows / sample.all_rows, rows, marks, marks, _uncounted(sample), lines)

    @classmethod
    def top(cls, cases: pd.DataFrame, sample: Sample, share: float, cut: Cut | None = None) -> "Behind":
        """The highest scores. `cut` is for this very share, if its release records one."""
        rows, strata = gate_rows(share, sample.all_rows), sample.stratification
        if SCORE_RANK in sample.design.columns and not sample.illicit_sampled:
            marks = 1.0 * (pd.to_numeric(cases[SCORE_RANK]).to_numpy() < rows)
            illicit = marks @ sample.illicit
            return cls(share, rows, marks, marks, _counted(sample, illicit, rows - illicit))
        score = _scores(cases)
        ranked = isinstance(sample.design, Sampler) and _strata_follow(sample, score)
        if cut and ranked:
            marks = 1.0 * (score >= cut.lowest_score)
            return cls(share, rows, marks, marks, _counted(sample, cut.illicit, cut.benign))
        if "score" in sample.census.table:
            return cls._by_census(sample, score, share, rows, ranked)
        marks, sizes = _bounded_marks(sample, score, rows, ranked), _uncounted(sample)
        if ranked:
            sizes[1:][_starts(sample) + _illicit_ahead(sample, score) >= rows] = 0
            marks[sizes[strata.codes] == 0] = 0
        likely = np.where(marks == MAYBE, _filled(score, score, sample.weights, rows), marks)
        return cls(share, rows, marks, likely, sizes, alpha_share=1 - _FINDING_SHARE)

    @classmethod
    def _by_census(cls, sample: Sample, score: np.ndarray, share: float, rows: int, ranked: bool) -> "Behind":
        census, sizes = sample.census, _uncounted(sample)
        by_line = _scores(census.table)
        likely, lines = (_filled(each, by_line, census.rows, rows) for each in (score, by_line))
        marks, lines = (np.where(each % 1, MAYBE, each) for each in (likely, lines))
        if ranked:
            fewest, most = (each[0, 0] for each in census.tally(lines))
            sizes[1:][_starts(sample) >= most] = 0
            sizes[1:] = _counted(sample, np.nan, most)[1:] if fewest == most else sizes[1:]
        # A census rounds scores to those of the cases. What a band under review is told must not follow them.
        by_band = pd.Series(lines).groupby(census.band)
        alike = (by_band.transform("min") == by_band.transform("max")).to_numpy() | (census.band == 0)
        return cls(share, rows, marks, likely, sizes, np.where(alike, lines, MAYBE))


def _scores(table: pd.DataFrame) -> np.ndarray:
    """A row with no score ranks last."""
    given = table.get("score", pd.Series(np.nan, table.index))
    score = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isnan(score).all() or (np.isnan(score) & given.notna().to_numpy()).any():
        raise UserError(
            "A gate passes the highest scores, and these cases have no column score that holds numbers, so "
            "they cannot tell who is behind it. Add each case's score, or leave the gate out."
        )
    return np.where(np.isnan(score), -np.inf, score)


def _uncounted(sample: Sample) -> np.ndarray:
    return np.full(len(sample.stratification.mixed), np.nan)


def _starts(sample: Sample) -> np.ndarray:
    """By benign stratum, the benign rows that rank above it. A band under review has no such place."""
    return np.where(sample.stratification.mixed[1:], np.nan, sample.population.cumsum() - sample.population)


def _counted(sample: Sample, illicit: float, benign: float) -> np.ndarray:
    return np.r_[illicit, np.clip(benign - _starts(sample), 0, sample.population)]


def _strata_follow(sample: Sample, score: np.ndarray) -> bool:
    """Whether the benign strata are ranges of score, from the highest down."""
    kept = ~sample.illicit & ~sample.reviewed
    ends = pd.Series(score[kept]).groupby(sample.strata_codes[kept]).agg(["min", "max"]).to_numpy()
    return bool((ends[:-1, 0] >= ends[1:, 1]).all())


def _illicit_ahead(sample: Sample, score: np.ndarray) -> np.ndarray:
    """By benign stratum, the illicit rows that rank above all of it, whatever the draw."""
    strata, ahead = sample.stratification, np.zeros(len(sample.strata))
    if strata.sampled[0] == strata.population[0]:
        for code in np.flatnonzero((strata.sampled == strata.population) & ~strata.mixed):
            if code:
                ahead[code:] = (score[strata.codes == 0] > score[strata.codes == code].min()).sum()
    return ahead


def _filled(score: np.ndarray, of_lines: np.ndarray, sizes: np.ndarray, rows: int) -> np.ndarray:
    """For each score, the share of the rows with it that pass, where lines of these sizes hold all rows."""
    order = np.argsort(-of_lines, kind="stable")
    passed = np.r_[0, sizes[order].cumsum()]
    above, through = (passed[(-of_lines[order]).searchsorted(-score, side)] for side in ("left", "right"))
    return np.clip((rows - above) / np.maximum(through - above, 1), 0, 1)


def _bounded_marks(sample: Sample, score: np.ndarray, rows: int, ranked: bool) -> np.ndarray:
    """By case, from bounds on how many rows reach its score.

    The bounds grow as the score falls. So a case is misplaced only if they fail at the gate's own edge.
    """
    strata, steps = sample.stratification, np.unique(score)[::-1]
    population, sampled = np.ceil(strata.population).astype(int), strata.sampled
    random = (sampled < population) & ~strata.mixed
    if sample.schedule and len(sample.schedule.zone) < len(sample.schedule.population):
        random[1:] = ranked = False  # Some zone has no case yet.
    # Of strata that are ranges of score, an edge cuts only one.
    tail = _FINDING_SHARE * ALPHA / 2 / max(1, random[0] + 1 if ranked else random.sum())
    bands = np.flatnonzero(~strata.mixed)[1:]

    def most(chosen: np.ndarray, onwards: np.ndarray) -> int:
        """A bound on the rows like the `chosen` cases. They end in the first band that has others."""
        seen = np.bincount(strata.codes[chosen], minlength=len(sampled))
        ends = population - sampled + seen
        if ranked:
            ends[onwards[1:][(seen < sampled)[onwards].cumsum()[:-1] > 0]] = 0
        for at in np.flatnonzero(random & (ends > 0)):
            ends[at] = most_marked(int(population[at]), int(sampled[at]), int(seen[at]), tail)
        return int(ends.sum()) + sample.all_rows - sample.rows

    def beyond(step: float) -> bool:
        return most(score >= step, bands) > rows

    def outside(step: float) -> bool:
        return (
            math.ceil(population.sum()) + sample.all_rows - sample.rows - most(score <= step, bands[::-1])
            >= rows
        )

    sure, out = (
        np.r_[steps, np.nan][bisect_left(steps.tolist(), True, key=key)] for key in (beyond, outside)
    )
    return np.where(score <= out, 0, np.where(score <= sure, MAYBE, 1))
