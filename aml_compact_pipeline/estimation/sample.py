"""A checked table of cases, and the stratified sample that it describes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.tables import some_ids
from aml_compact_pipeline.estimation.anytime import Schedule, Trail
from aml_compact_pipeline.estimation.cells import LabelCells, Stratification
from aml_compact_pipeline.estimation.census import BLANK_REVIEWS, UNKNOWN_ROWS, Census, Lines, with_unknown
from aml_compact_pipeline.estimation.counts import Counts, Failures
from aml_compact_pipeline.estimation.intervals import choose_interval
from aml_compact_pipeline.sampling import (
    ILLICIT,
    TOP,
    ZONES,
    Design,
    Sequential,
    design_of,
    read_order,
)

UNCHECKED_WEIGHTS = (
    "The cases have no stratum_population column, so their weights cannot be checked. "
    "If any case was filtered out, the totals are wrong."
)
# Enough for weights that a spreadsheet rounded.
_WEIGHT_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Sample:
    illicit: np.ndarray
    """By case."""
    stratification: Stratification
    design: Design
    warnings: Sequence[str] = ()
    order: np.ndarray | None = None
    """Under an ordered design, the positions of the cases in the order in which they are asked."""

    @classmethod
    def sequential(cls, illicit: np.ndarray, order: np.ndarray, schedule: Schedule) -> "Sample":
        zones = len(schedule.population)
        # The first cases reach the zones from the lowest up. The last one reached stands for those above it.
        unreached = max(0, zones - len(schedule.zone))
        reached = np.r_[schedule.population[: unreached + 1].sum(), schedule.population[unreached + 1 :]]
        top = int(schedule.certain > 0)
        codes = np.where(illicit, 0, 1)
        codes[order[len(order) - len(schedule.zone) :]] = 1 + top + schedule.zone - unreached
        sizes = np.array([illicit.sum(), *[schedule.certain] * top, *reached], float)
        names, mixed = [TOP] * top + ZONES[unreached:zones], np.zeros(len(sizes), bool)
        asked = order[~illicit[order]]
        strata = Stratification(sizes, np.bincount(codes), mixed, codes, names, None, schedule, asked)
        return cls(illicit, strata, Sequential(), order=order)

    @property
    def strata(self) -> list[str]:
        """The strata that may hold benign rows. `population` and `sampled` are of these."""
        return self.stratification.names

    @property
    def population(self) -> np.ndarray:
        return self.stratification.population[1:]

    @property
    def sampled(self) -> np.ndarray:
        return self.stratification.sampled[1:]

    @cached_property
    def codes(self) -> np.ndarray:
        """By benign case, its place in `strata`."""
        return self.strata_codes[~self.illicit] - 1

    @property
    def schedule(self) -> Schedule | None:
        return self.stratification.schedule

    @property
    def illicit_sampled(self) -> bool:
        """Whether some illicit rows are not cases, or may not be."""
        strata = self.stratification
        return bool(strata.mixed.any() or strata.sampled[0] < strata.population[0] or self.unknown)

    @property
    def census(self) -> Census:
        return self.stratification.census

    @property
    def unknown(self) -> int:
        """The rows whose outcome is unknown and that no draw stands for, and the blank reviews."""
        return 0 if self.stratification.lines is None else self.census.unknown

    def with_census(self, lines: pd.DataFrame | None) -> "Sample":
        """With what a release knows of the rows that are no cases."""
        strata = self.stratification
        return self if lines is None else replace(self, stratification=replace(strata, lines=lines))

    @property
    def strata_codes(self) -> np.ndarray:
        """By case: 0 for the stratum of illicit rows, or else one more than its place in `strata`."""
        return self.stratification.codes

    @property
    def reviewed(self) -> np.ndarray:
        """By case."""
        return self.stratification.mixed[self.strata_codes]

    @property
    def rows(self) -> int:
        """The rows that the cases stand for."""
        return round(self.population.sum()) + round(self.stratification.population[0])

    @property
    def all_rows(self) -> int:
        """Those and the others, whose outcome is unknown."""
        return self.rows + round(self.census.rows @ self.census.outside)

    @property
    def weights(self) -> np.ndarray:
        """By case."""
        return self.stratification.weights.copy()

    def cells(
        self,
        flags: np.ndarray,
        failed: np.ndarray | None = None,
        precision: float | None = None,
        recall: float | None = None,
        among: np.ndarray | None = None,
        lines: Lines | None = None,
    ) -> LabelCells:
        """From the arguments of `counts`."""
        strata, known = self.stratification, None
        failed = np.zeros_like(flags) if failed is None else failed
        if precision and recall:
            found = round(recall * (strata.population[0] + strata.shut_out))
            known = found, round(found / precision - found)
        return LabelCells(
            strata, self.illicit, flags & ~failed, flags | failed, among, known, lines or Lines()
        )

    def counts(
        self,
        flags: np.ndarray,
        failed: np.ndarray | None = None,
        precision: float | None = None,
        recall: float | None = None,
        among: np.ndarray | None = None,
        lines: Lines | None = None,
    ) -> Counts:
        """Count the true entries of `flags`, which is runs × cases, in all cases or `among` some.

        `failed` marks the requests that failed. `precision` and `recall` are those of a single run on all the
        rows that needed no review, where they are known. `lines` is what is known of the others.
        """
        cells = self.cells(flags, failed, precision, recall, among, lines) if self.illicit_sampled else None
        failed = np.zeros_like(flags) if failed is None else failed
        if among is not None:
            flags, failed, precision = flags & among, failed & among, None
        failures = Failures(*self._tally(failed)) if failed.any() else None
        flags, possible, asked = flags & ~failed, flags | failed, self.stratification.asked
        flagged, caught = self._tally(flags)
        trail = None if self.schedule is None else Trail(self.schedule, flags[:, asked], possible[:, asked])
        share = self.stratification.alpha_share
        counted = partial(Counts, self.population, self.sampled, flagged, caught, alpha_share=share)
        if cells:
            return counted(cells.illicit_rows, failures, None, trail, cells)
        known = np.round(caught / precision - caught) if precision else None
        if precision == 0:
            # With no true positive, precision and F1 are 0 whatever the false positives are.
            known = flagged @ (self.population / self.sampled)
        illicit = int((self.illicit if among is None else self.illicit & among).sum())
        return counted(illicit + self.stratification.shut_out, failures, known, trail)

    def _tally(self, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The marked cases of each run: by benign stratum, and illicit."""
        benign = [np.bincount(self.codes[run], minlength=len(self.strata)) for run in marks[:, ~self.illicit]]
        return np.array(benign), marks[:, self.illicit].sum(axis=1)

    def interval(self, asked: str | None) -> str:
        """The interval's name, if these cases support it. None means the design's own."""
        return choose_interval(self.design.interval if asked is None else asked, self.schedule is not None)


def describe_sample(cases: pd.DataFrame, design: Design | None = None) -> Sample:
    """Check that `cases` is a sample under `design`. Without one, it is recognised from the table."""
    require_columns(cases, ("label", "stratum", "ht_weight"))
    sample = _describe_strata(cases, design or design_of(cases))
    if UNKNOWN_ROWS not in cases and BLANK_REVIEWS not in cases:
        return sample
    outside, blank = (
        _numbers(cases, name) if name in cases else np.zeros(len(cases))
        for name in (UNKNOWN_ROWS, BLANK_REVIEWS)
    )
    _refuse(cases, ~((outside >= 0) & (blank >= 0)), f"{UNKNOWN_ROWS} and {BLANK_REVIEWS} must be counts")
    by_stratum = pd.Series(blank).groupby(cases["stratum"].astype(str).to_numpy()).max()
    return sample.with_census(with_unknown(sample.census.table, by_stratum, outside.max()))


def _describe_strata(cases: pd.DataFrame, design: Design) -> Sample:
    label, weight = _numbers(cases, "label"), _numbers(cases, "ht_weight")
    _refuse(cases, (label != 0) & (label != 1), "label must be 1 (illicit) or 0 (benign)")
    _refuse(cases, ~((weight >= 1) & np.isfinite(weight)), "ht_weight must be a number of 1 or more, N/n")
    _refuse(cases, cases["stratum"].isna().to_numpy(), "every case needs a stratum")
    illicit = label == 1
    if illicit.all() or not illicit.any():
        raise UserError(
            f"The cases hold no {'benign' if illicit.any() else 'illicit'} case, so precision and F1 would "
            "mean nothing. Give the whole table, unfiltered."
        )

    stratum = cases["stratum"].astype(str).to_numpy()
    stated = _numbers(cases, "stratum_population") if "stratum_population" in cases else None
    cases_of = pd.Series(stratum).groupby(stratum).transform("size").to_numpy()
    drawn = False if stated is None else np.isclose(weight * cases_of, stated, rtol=_WEIGHT_TOLERANCE)
    rule = "illicit cases must have weight 1, unless they were sampled and stratum_population agrees"
    _refuse(cases, illicit & (weight != 1) & np.logical_not(drawn), rule)
    mixed = design.under_review(cases)
    pure = illicit & ~mixed
    if (pure & (weight != 1)).any():
        rule = (
            f"where the stratum {ILLICIT!r} is sampled, every other illicit case must be in a sampled stratum"
        )
        _refuse(cases, pure & (stratum != ILLICIT), rule)
    if design.takes_turns:
        require_columns(cases, ("order", "stratum_population"))
        rule = f"a {design.name} sample keeps every illicit row, at weight 1"
        _refuse(cases, illicit & (weight != 1) | mixed, rule)
        sizes = _numbers(cases, "stratum_population")
        order, turns = read_order(_numbers(cases, "order"), illicit, stratum, sizes)
        return Sample.sequential(illicit, order, Schedule(*turns))
    weights = _stratum_weights(stratum, weight, stated)
    names, reviews = design.in_score_order(set(stratum[~illicit & ~mixed])), sorted(set(stratum[mixed]))
    warnings = [UNCHECKED_WEIGHTS] * (stated is None) + design.check(cases.assign(ht_weight=weight), names)
    names = [*names, *reviews]
    places = np.where(pure, -1, pd.Index(names).get_indexer(stratum)) + 1
    everywhere = np.bincount(places)
    sizes = np.r_[weights[stratum[pure][0]] if pure.any() else 1, weights[names].to_numpy()] * everywhere
    whole = np.isclose(sizes, sizes.round(), rtol=1e-12 if stated is not None else 1e-7, atol=0)
    sizes = np.where(whole, sizes.round(), sizes)
    has_both = np.arange(len(sizes)) >= len(sizes) - len(reviews)
    share = design.alpha_share(design.looks(cases).max())
    strata = Stratification(sizes, everywhere, has_both, places, names, alpha_share=share)
    return Sample(illicit, strata, design, warnings)


def first_cases(cases: pd.DataFrame, n: int) -> pd.DataFrame:
    """The first `n` cases of an ordered sample, with the weights that they have on their own."""
    design = design_of(cases)
    prefix = design.reweighted(design.first(cases, n)).reset_index(drop=True)
    return prefix.assign(ht_weight=describe_sample(prefix, design).weights)


def require_columns(cases: pd.DataFrame, columns: tuple[str, ...]) -> None:
    if missing := [column for column in columns if column not in cases]:
        raise UserError(
            f"The cases have no column {some(missing)}. A table of cases needs case_id, label, stratum and "
            "ht_weight, and a sequential one order and stratum_population too; "
            f"this one has {some(cases.columns, 12)}."
        )


def _numbers(cases: pd.DataFrame, column: str) -> np.ndarray:
    return pd.to_numeric(cases[column], errors="coerce").to_numpy(float, na_value=np.nan)


def _refuse(cases: pd.DataFrame, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        names = cases.get("case_id", cases.index)
        raise UserError(f"In the cases, {rule}. Mend {some_ids(names[wrong])}.")


def _stratum_weights(stratum: np.ndarray, weight: np.ndarray, stated: np.ndarray | None) -> pd.Series:
    """Each stratum's weight: N/n where N is stated and the table's weights agree with it."""
    weights = {}
    for name, members in pd.Series(stratum).groupby(stratum).indices.items():
        own, count = weight[members], len(members)
        if own.max() > own.min() * (1 + _WEIGHT_TOLERANCE):
            raise UserError(
                f"Stratum {name!r} has weights from {own.min():g} to {own.max():g}. Every case of a stratum "
                "must have the same ht_weight, N/n. Were two draws joined?"
            )
        weights[name] = own.max()
        if stated is None:
            continue
        size = stated[members[0]]
        if (stated[members] != size).any() or not size.is_integer():
            raise UserError(f"Give every case of stratum {name!r} one whole number as stratum_population.")
        if abs(size / own.max() - count) > min(0.5, _WEIGHT_TOLERANCE * count) or size < count:
            raise UserError(
                f"The weights of stratum {name!r} sum to {own.sum():,.1f} over its {count:,} cases, but its "
                f"stratum_population is {size:,.0f}. A filtered or altered table gives wrong totals. "
                "Use the whole table as it was drawn."
            )
        weights[name] = size / count
    return pd.Series(weights)
