"""Which stratum each test row is in. Strata depend on neither the budget nor the seed."""

import math
import re
from collections.abc import Collection, Iterable
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.shuffle import by_rank
from aml_compact_pipeline.sampling.schedule import zone_sizes

# The designs whose size is fixed before any answer is seen.
FIXED_DESIGNS = ("banded", "paper")
SEQUENTIAL = "sequential"
DESIGNS = (*FIXED_DESIGNS, SEQUENTIAL)
ILLICIT = "illicit"
TOP = "top_scores"
HARD = "hard_negative"
# From the highest scores to the lowest, as everywhere that strata are listed.
_PAPER_STRATA = (HARD, "tercile_3", "tercile_2", "tercile_1")
_BAND = re.compile(r"band_\d\d")
_ZONE = re.compile(r"zone_(?!00)\d\d")
REVIEW = re.compile(r"review_[\d_]+")
# Joins the first and last of several strata that a tiny budget samples as one.
THROUGH = ".."

# 15% of the default benign budget, which is twice the illicit count.
_TOP_PER_ILLICIT = 0.3
_BAND_GROWTH = 2.05
# With few illicit rows the budget is small, and narrow bands would each take a slot from the wide ones.
_ILLICIT_PER_BAND = 4


def check_design(design: str | None) -> str:
    """The design's name. None means the recommended one."""
    if design is not None and design not in DESIGNS:
        raise UserError(f"There is no design {design!r}. Use one of: {', '.join(DESIGNS)}.")
    return design or DESIGNS[0]


def assign_strata(
    labels: ArrayLike,
    scores: ArrayLike,
    threshold: float,
    design: str | None = None,
    ties: np.ndarray | None = None,
) -> pd.DataFrame:
    """`row`, `label`, `score` and `stratum` for every row, in the order given. `ties` is as in `by_rank`."""
    design = check_design(design)
    label, score = _checked(labels, scores)
    benign = label == 0
    ties = None if ties is None else ties[benign]
    if design == "paper":
        names, codes = _paper_strata(score[benign], threshold)
    elif design == SEQUENTIAL:
        names, codes = _zones(score[benign], int(label.sum()), ties)
    else:
        names, codes = _bands(score[benign], int(label.sum()), ties)
    stratum = np.zeros(len(label), np.int8)
    stratum[benign] = codes + 1
    named = pd.Series([ILLICIT, *names]).array.take(stratum)
    return pd.DataFrame(
        {"row": np.arange(len(label)), "label": label, "score": score, "stratum": named}, copy=False
    )


def benign_populations(strata: pd.DataFrame) -> dict[str, int]:
    """The size of each benign stratum that has rows, from the highest scores to the lowest."""
    sizes = strata["stratum"][strata["label"] == 0].value_counts()
    return {name: int(sizes[name]) for name in in_score_order(sizes.index[sizes > 0])}


def in_score_order(names: Iterable[str]) -> list[str]:
    """Sort the benign strata of one design from the highest scores to the lowest."""

    def place(name: str) -> tuple[int, str]:
        first = name.split(THROUGH)[0]
        return (_PAPER_STRATA.index(first) if first in _PAPER_STRATA else int(first != TOP), name)

    return sorted(names, key=place)


def design_of(benign_strata: Iterable[str]) -> str | None:
    """The design that gives its strata these names, if there is one."""
    parts = [part for name in benign_strata for part in name.split(THROUGH)]
    if (zones := [part for part in parts if part != TOP]) and all(map(_ZONE.fullmatch, zones)):
        return SEQUENTIAL
    if TOP in parts and all(_BAND.fullmatch(part) for part in parts if part != TOP):
        return "banded"
    return "paper" if set(parts) <= set(_PAPER_STRATA) else None


def missing_bands(benign_strata: Iterable[str]) -> list[str]:
    """Where strata have the banded design's names, those that must lie above the lowest, and are absent."""
    names = in_score_order(benign_strata)
    if design_of([TOP, *names]) != "banded":
        return []
    if design_of(names) is None:
        return [TOP]
    head, *others = names
    first, last = (int(name[-2:]) if _BAND.search(name) else 0 for name in (head, [head, *others][-1]))
    return [name for name in _band_names(last)[first + 1 :] if name not in others]


def missing_paper_strata(benign_strata: Iterable[str]) -> list[str]:
    """Those of the paper's strata that no name covers. Each was either empty, or has been removed."""
    spans = ([_PAPER_STRATA.index(end) for end in name.split(THROUGH)] for name in benign_strata)
    covered = {at for ends in spans for at in range(min(ends), max(ends) + 1)}
    return [name for at, name in enumerate(_PAPER_STRATA) if at not in covered]


def band_below(benign_strata: Collection[str]) -> str:
    """The name of one more band, under those of the banded design that are given."""
    return _band_names(max((int(name[-2:]) for name in benign_strata if name != TOP), default=0) + 1)[-1]


def zone_names(zones: int) -> list[str]:
    return [f"zone_{zone:02}" for zone in range(1, zones + 1)]


def _band_names(bands: int) -> list[str]:
    return [TOP, *(f"band_{band:02}" for band in range(1, bands + 1))]


def _checked(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    if (
        isinstance(labels, pd.Series)
        and isinstance(scores, pd.Series)
        and not labels.index.equals(scores.index)
    ):
        raise UserError(
            "Labels and scores are paired by position, and these two Series have different indexes. "
            "Use scores.reindex(labels.index), or scores.to_numpy() if they are in one order already."
        )
    try:
        label, score = np.asarray(labels, np.float64), np.asarray(scores, np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(f"Labels and scores must be numbers: {error}.") from error
    if label.ndim != 1 or label.shape != score.shape:
        raise UserError(
            f"The labels have shape {label.shape} and the scores {score.shape}. Give one of each per row."
        )
    if (wrong := np.flatnonzero((label != 0) & (label != 1))).size:
        raise UserError(f"Row {wrong[0]} has the label {label[wrong[0]]:g}. Use 1 for illicit, 0 for benign.")
    if (wrong := np.flatnonzero(~np.isfinite(score))).size:
        raise UserError(f"Row {wrong[0]} has the score {score[wrong[0]]}. Give every row a finite score.")
    if not label.any():
        raise UserError("No row is illicit, so recall and F1 would mean nothing. Give rows with label 1 too.")
    return label.astype(np.int8), score


def _paper_strata(score: np.ndarray, threshold: float) -> tuple[Iterable[str], np.ndarray]:
    if not (isinstance(threshold, Real) and math.isfinite(threshold)) or ((score < 0) | (score > 1)).any():
        raise UserError(
            "The paper design needs scores from 0 to 1 and a finite threshold. "
            "Give probabilities, or set coreset.design=banded, which needs only ranks."
        )
    codes = np.zeros(len(score), np.int8)
    if (easy := score < threshold / 2).any():
        # The paper's 1 − 2·|score − 0.5|, written so that very small scores stay distinct.
        doubt = 2 * np.minimum(score[easy], 1 - score[easy])
        codes[easy] = 3 - np.searchsorted(np.percentile(doubt, [33, 67]), doubt)
    return _PAPER_STRATA, codes


def _bands(score: np.ndarray, illicit: int, ties: np.ndarray | None) -> tuple[Iterable[str], np.ndarray]:
    count = len(score)
    top = min(count, _top_size(illicit))
    ends = [top]
    if count > top:
        wanted = round(math.log(count / top, _BAND_GROWTH))
        bands = max(1, min(wanted, illicit // _ILLICIT_PER_BAND))
        ends += [round(top * (count / top) ** (band / bands)) for band in range(1, bands + 1)]
    return _band_names(len(ends) - 1), by_rank(score, np.diff(ends, prepend=0), ties)


def _zones(score: np.ndarray, illicit: int, ties: np.ndarray | None) -> tuple[Iterable[str], np.ndarray]:
    # There is always a zone, so that the certain cases alone are never taken for the whole population.
    top = min(max(0, len(score) - 1), _top_size(illicit))
    sizes = zone_sizes(top, len(score) - top)
    return [TOP, *zone_names(len(sizes))], by_rank(score, np.array([top, *sizes]), ties)


def _top_size(illicit: int) -> int:
    return math.ceil(_TOP_PER_ILLICIT * illicit - 0.5) or 1
