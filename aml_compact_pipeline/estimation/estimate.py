"""The public `estimate`."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_list_like

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.estimation.gate import Behind
from aml_compact_pipeline.estimation.ids import positions_of
from aml_compact_pipeline.estimation.intervals import Estimate
from aml_compact_pipeline.estimation.question import Question
from aml_compact_pipeline.estimation.sample import describe_sample


def estimate(
    cases: pd.DataFrame | pa.Table,
    predictions: Any,
    *,
    interval: str | None = None,
    failed: Any = None,
    gate: float | None = None,
) -> Estimate:
    """Estimate precision, recall and F1 on the whole population, with 95% intervals.

    `cases` is a release's cases or the result of `draw_coreset`: all of them, or under the sequential design
    those below any `order`. `predictions` holds 1 for a flagged case and 0 for any other. An array aligns by
    position and a Series by its index of case ids; a list of either is several runs of one predictor.
    `failed`, in the same form, holds 1 where a request failed, so that the answer may have been either.
    `interval` is `guaranteed`, `envelope` or `anytime`. The default is `anytime` for the sequential design,
    and `guaranteed` for the others. While a few sampled cases decide precision and F1, their values are NaN.

    `gate` is the share of rows, highest scores first, that the predictor judges. The others are not flagged,
    so their cases need no prediction, and recall still counts every illicit row.
    """
    frame = cases.to_pandas() if isinstance(cases, pa.Table) else cases
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"cases is a {type(cases).__name__}. Give a DataFrame, such as release.cases.")
    sample = describe_sample(frame)
    question = Question(frame, sample, None if gate is None else Behind.top(frame, sample, gate))
    interval = question.interval(interval)

    def aligned(given: Any) -> np.ndarray:
        return np.array([_flags(frame, run, sample.design.ordered, question.needed) for run in _runs(given)])

    flags, missing = aligned(predictions), None if failed is None else aligned(failed)
    if missing is not None and len(missing) != len(flags):
        raise UserError(
            f"There are {len(flags)} runs of predictions and {len(missing)} of failed. Give as many."
        )
    for message in sample.warnings:
        warnings.warn(message, stacklevel=2)
    return question.estimate(question.answers(flags, missing), interval).stated()


def _runs(predictions: Any) -> Any:
    listed = isinstance(predictions, list | tuple | np.ndarray) and is_list_like(predictions)
    return predictions if listed and any(map(is_list_like, predictions)) else [predictions]


def _flags(cases: pd.DataFrame, run: Any, ordered: bool, needed: np.ndarray) -> np.ndarray:
    if isinstance(run, pd.Series):
        # Answers may go further along the order than the cases do.
        if ordered and (ids := cases.get("row" if run.index.name == "row" else "case_id")) is not None:
            run = run[run.index.isin(ids)] if ids.isin(run.index).all() else run
        at = _positions(cases, run.index, needed)
        run = run.iloc[at] if needed.all() else run.reset_index(drop=True).reindex(at)
    if np.ndim(run) != 1 or len(run) != len(cases):
        raise UserError(
            f"There are {len(cases):,} cases, and a run of predictions has shape {np.shape(run)}. "
            "Give an array with one prediction per case, or a Series indexed by case id."
        )
    given = pd.Series(run if isinstance(run, pd.Series) else np.asarray(run))
    values = pd.to_numeric(given, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := (values != 0) & (values != 1) & (needed | given.notna().to_numpy())).any():
        raise UserError(
            f"Predictions must be 1 or 0, but they hold {some(given[wrong].unique())}. "
            "Apply a threshold to probabilities. Give 0 for a reply with no answer in it, and mark a case "
            "that got no reply in `failed`."
        )
    return values == 1


def _positions(cases: pd.DataFrame, index: pd.Index, needed: np.ndarray) -> np.ndarray:
    """By case, its place in the index, or -1 for one that is neither there nor needed."""
    if index.nlevels > 1:
        raise UserError("The Series has an index of several levels. Index it by case id alone.")
    # An index of 0, 1, 2 and so on is what pandas gives by default, so it may mean positions and not ids.
    counted = index.name is None and index.equals(pd.RangeIndex(len(index)))
    if "case_id" in cases:
        ids = cases["case_id"]
        unclear = counted and set(map(str, index)) != set(map(str, ids))
    else:
        # A coreset from draw_coreset has no case_id. Its cases are known by the frame's index, or by row.
        by_row = "row" in cases and (index.name == "row" or not index.isin(cases.index).all())
        ids = cases["row"] if by_row else cases.index
        whole = len(index) == len(cases) or not needed.all()
        unclear = counted and whole and not index.equals(cases.index)
    if unclear:
        raise UserError(
            "A Series aligns by case id, and this one is indexed 0, 1, 2 and so on, unlike the cases. Index "
            f"it by {'case_id' if 'case_id' in cases else 'row'}, or pass its .to_numpy() if it is in the "
            "order of the cases."
        )
    at, held = np.full(len(cases), -1), needed | pd.Index(ids).astype(str).isin(index.astype(str))
    at[held] = positions_of(ids[held], index, "The Series")
    return at
