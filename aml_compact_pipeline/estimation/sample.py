"""A checked table of cases, and the stratified sample that it describes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.estimation.counts import Counts
from aml_compact_pipeline.sampling.strata import (
    ILLICIT,
    design_of,
    in_score_order,
    missing_bands,
    missing_paper_strata,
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
    codes: np.ndarray
    """By benign case, its place in `strata`."""
    strata: list[str]
    """The benign strata, from the highest scores to the lowest if `ranked`."""
    population: np.ndarray
    sampled: np.ndarray
    design: str
    ranked: bool
    warnings: list[str]

    @property
    def rows(self) -> int:
        """The size of the population."""
        return round(self.population.sum()) + int(self.illicit.sum())

    @property
    def weights(self) -> np.ndarray:
        """By case."""
        weights = np.ones(len(self.illicit))
        weights[~self.illicit] = (self.population / self.sampled)[self.codes]
        return weights

    def counts(self, flags: np.ndarray) -> Counts:
        """Count the true entries of `flags`, which is runs × cases."""
        benign = flags[:, ~self.illicit]
        flagged = np.array([np.bincount(self.codes[run], minlength=len(self.strata)) for run in benign])
        caught = flags[:, self.illicit].sum(axis=1)
        return Counts(self.population, self.sampled, flagged, caught, int(self.illicit.sum()))

    def check_supports(self, interval: str) -> None:
        if interval == "model" and not self.ranked and (self.sampled < self.population).any():
            raise UserError(
                "The model interval needs strata that are ranges of the construction score, and these cases "
                "do not show that. Keep their score column, or use the guaranteed interval."
            )


def describe_sample(cases: pd.DataFrame, design: str | None = None) -> Sample:
    """Check that `cases` is a whole stratified sample with a census of the illicit rows."""
    require_columns(cases, ("label", "stratum", "ht_weight"))
    label, weight = _numbers(cases, "label"), _numbers(cases, "ht_weight")
    _refuse(cases, (label != 0) & (label != 1), "label must be 1 (illicit) or 0 (benign)")
    _refuse(cases, ~((weight >= 1) & np.isfinite(weight)), "ht_weight must be a number of 1 or more, N/n")
    _refuse(cases, cases["stratum"].isna().to_numpy(), "every case needs a stratum")
    illicit = label == 1
    _refuse(
        cases, illicit & (weight != 1), "illicit cases must have weight 1, since the method keeps them all"
    )
    if illicit.all() or not illicit.any():
        raise UserError(
            f"The cases hold no {'benign' if illicit.any() else 'illicit'} case, so precision and F1 would "
            "mean nothing. Give the whole table, unfiltered."
        )

    stratum = cases["stratum"].astype(str).to_numpy()
    stated = _numbers(cases, "stratum_population") if "stratum_population" in cases else None
    weights = _stratum_weights(stratum, weight, stated)
    names = sorted(set(stratum[~illicit]))
    named_design = design_of(names)
    # Without top_scores, bands are ours and not the user's own if the illicit stratum has our name too.
    ours = named_design == "banded" or (stratum[illicit] == ILLICIT).all()
    if ours and stated is not None and (absent := missing_bands(names)):
        raise UserError(
            f"The cases lack the stratum {some(absent)}, so totals would be wrong. Use the whole table."
        )
    warnings = [UNCHECKED_WEIGHTS] if stated is None else []
    # A design is given only with a release, whose cases are known to be whole.
    if design is None and named_design == "paper" and (absent := missing_paper_strata(names)):
        warnings.append(
            f"The cases lack the stratum {some(absent)}. Unless it was empty, the totals are wrong."
        )
    ordered = in_score_order(names) if named_design else _by_score(cases, stratum, illicit)
    names = ordered or names
    codes = pd.Index(names).get_indexer(stratum[~illicit])
    sampled = np.bincount(codes)
    population = weights[names].to_numpy() * sampled
    whole = np.isclose(population, population.round(), rtol=1e-12 if stated is not None else 1e-7, atol=0)
    return Sample(
        illicit=illicit,
        codes=codes,
        strata=names,
        population=np.where(whole, population.round(), population),
        sampled=sampled,
        design=design or named_design or ("census" if (weight == 1).all() else "custom"),
        ranked=ordered is not None,
        warnings=warnings,
    )


def require_columns(cases: pd.DataFrame, columns: tuple[str, ...]) -> None:
    if missing := [column for column in columns if column not in cases]:
        raise UserError(
            f"The cases have no column {some(missing)}. A table of cases needs case_id, label, stratum and "
            f"ht_weight; this one has {some(cases.columns, 12)}."
        )


def _numbers(cases: pd.DataFrame, column: str) -> np.ndarray:
    return pd.to_numeric(cases[column], errors="coerce").to_numpy(float, na_value=np.nan)


def _refuse(cases: pd.DataFrame, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        names = cases.get("case_id", cases.index)
        raise UserError(f"In the cases, {rule}. Mend {some(names[wrong])}.")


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


def _by_score(cases: pd.DataFrame, stratum: np.ndarray, illicit: np.ndarray) -> list[str] | None:
    """The benign strata by falling score, or None unless their scores lie in separate ranges."""
    if "score" not in cases:
        return None
    ranges = pd.Series(_numbers(cases, "score")[~illicit]).groupby(stratum[~illicit]).agg(["min", "max"])
    ranges = ranges.sort_values(["max", "min"], ascending=False)
    separate = (ranges["min"].to_numpy()[:-1] >= ranges["max"].to_numpy()[1:]).all()
    return list(ranges.index) if separate else None
