"""Graph features for a user's own table of transfers."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import ValidationError

from aml_compact_pipeline.core.currencies import in_dollars
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.threads import limited, side_by_side
from aml_compact_pipeline.features.compute import compute_features
from aml_compact_pipeline.features.cycles import OVER_BUDGET
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.timeline import Timeline, Wanted

_REQUIRED = ("source", "target", "timestamp", "amount")
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")
# The year 5138 in seconds, but 1973 in milliseconds.
_MOST_SECONDS = 1e11


@limited()
def graph_features(
    transfers: pd.DataFrame | pa.Table, *, feature_set: str = "paper", **settings: Any
) -> pa.Table:
    """Strictly causal graph features: one float32 row for each transfer, in the order given.

    `transfers` has `source` and `target` (account ids of any one type), `timestamp` (datetimes, or
    numbers of seconds) and `amount`. The `extended` set also reads `currency`, if it is there.
    `settings` are those of the pipeline's `features` section, such as `cycle_hours=48`.

    Rows that hit the cycle budget raise a warning, and the table's metadata lists them.
    """
    chosen = _settings(feature_set=feature_set, **settings)
    frame = _frame(transfers, ["currency"] if feature_set == "extended" else [])
    amount, dollars = _amounts(frame["amount"]), None
    if "currency" in frame:
        codes, names = pd.factorize(frame["currency"])
        dollars, unrated = in_dollars(amount, codes, [str(name) for name in names], chosen.units_per_dollar)
        if unrated:
            message = f"No exchange rate for {some(unrated)}: taken at face value. Pass units_per_dollar."
            warnings.warn(message, stacklevel=2)
    accounts = _account_codes(frame["source"], frame["target"])
    timeline = Timeline.of(*accounts, *_ticks(frame["timestamp"]), amount, dollars)
    every, position = np.arange(len(frame), dtype=np.int32), np.empty(len(frame), np.int32)
    position[timeline.row] = every
    columns, over_budget = compute_features(timeline, Wanted(position, every, timeline.row), chosen)
    if over_budget:
        warnings.warn(
            f"{len(over_budget):,} of {len(frame):,} transfers hit the cycle budget, so their longer cycles "
            "go uncounted. The table's metadata lists them. Raise cycle_budget, or lower cycle_hours.",
            stacklevel=2,
        )
    return pa.table(columns, metadata={OVER_BUDGET: str(over_budget)})


def _settings(**values: Any) -> FeatureSettings:
    try:
        return FeatureSettings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "extra_forbidden":
            names = ", ".join(FeatureSettings.model_fields)
            raise UserError(f"There is no setting {first['loc'][0]!r}. Choose from {names}.") from None
        raise UserError(f"{first['loc'][0]} cannot be {first['input']!r}. {first['msg']}.") from None


def _frame(transfers: pd.DataFrame | pa.Table, optional: list[str]) -> pd.DataFrame:
    """The columns that are read, each there once and with no gaps."""
    if not isinstance(transfers, pd.DataFrame | pa.Table):
        raise UserError(f"Pass a pandas DataFrame or a pyarrow Table, not {type(transfers).__name__}.")
    present = transfers.column_names if isinstance(transfers, pa.Table) else list(transfers.columns)
    if missing := [name for name in _REQUIRED if name not in present]:
        raise UserError(
            f"The transfers have no column {some(missing)}; they have {some(present, 12) or 'none'}. "
            f"Name the columns {', '.join(_REQUIRED)}."
        )
    names = [name for name in (*_REQUIRED, *optional) if name in present]
    if repeated := [name for name in names if present.count(name) > 1]:
        raise UserError(f"The transfers have more than one column {some(repeated)}. Keep one.")
    if isinstance(transfers, pa.Table):
        frame = transfers.select(names).to_pandas(ignore_metadata=True, date_as_object=False)
    else:
        frame = transfers[names]
    for name in names:
        if len(gaps := np.flatnonzero(frame[name].isna())):
            raise UserError(
                f"{name!r} is missing in {len(gaps):,} of the rows, first in row {gaps[0]:,} "
                "(counting from 0). Fill or drop those rows."
            )
    return frame


def _account_codes(sender: pd.Series, receiver: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Codes shared by both columns. Ids never pass through a float, which would merge large ones."""
    try:
        jobs = [partial(pd.factorize, each) for each in (sender, receiver)]
        (sender_codes, senders), (receiver_codes, receivers) = side_by_side(jobs)
    except (TypeError, NotImplementedError):
        raise UserError("Account ids must be single values, such as text or whole numbers.") from None
    ids = [pd.Index(np.asarray(each)) if each.dtype == "category" else each for each in (senders, receivers)]
    for name, each in zip(("source", "target"), ids, strict=True):
        if each.dtype.kind == "f" and np.spacing(np.abs(each.to_numpy()).max(initial=0)) > 1:
            raise UserError(f"{name!r} holds floats too large to tell accounts apart. Read ids as text.")
    kinds = {pd.api.types.infer_dtype(each) for each in ids}
    if "string" in kinds and not kinds <= {"string", "mixed", "mixed-integer"}:
        raise UserError(
            f"Only one of 'source' ({sender.dtype}) and 'target' ({receiver.dtype}) is text, so no account "
            "would be in both. Give them the same type."
        )
    if ids[0].dtype != ids[1].dtype:
        ids = [each.astype(object) for each in ids]
    codes, _ = pd.factorize(pd.concat([pd.Series(each, dtype=each.dtype) for each in ids]))
    return codes[sender_codes], codes[len(senders) + receiver_codes]


def _ticks(timestamp: pd.Series) -> tuple[np.ndarray, int]:
    """Whole ticks, and how many make a second."""
    kind = pd.api.types.infer_dtype(timestamp)
    if len(timestamp) == 0 or kind in _NUMBERS:
        seconds = timestamp.to_numpy(np.float64)
        if len(bad := np.flatnonzero(np.abs(seconds) > _MOST_SECONDS)):
            raise UserError(
                f"'timestamp' is {seconds[bad[0]]:g} in row {bad[0]:,} (counting from 0), too large "
                "for seconds. Convert finer units with pandas.to_datetime(values, unit=...)."
            )
        whole = np.floor(seconds)
        return whole.astype(np.int64) * 10**6 + np.rint((seconds - whole) * 1e6).astype(np.int64), 10**6
    if kind not in ("datetime64", "datetime", "date"):
        raise UserError(
            f"'timestamp' holds {kind} values. Give datetimes (see pandas.to_datetime) or numbers of seconds."
        )
    if timestamp.dtype == object and len({getattr(each, "tzinfo", None) is None for each in timestamp}) > 1:
        raise UserError(
            "'timestamp' mixes times with and without a time zone. Give all of them one, or none."
        )
    moments = pd.DatetimeIndex(pd.to_datetime(timestamp, utc=True, cache=False))
    return (moments.asi8, 10**9) if moments.unit == "ns" else (moments.as_unit("us").asi8, 10**6)


def _amounts(amount: pd.Series) -> np.ndarray:
    kind = pd.api.types.infer_dtype(amount)
    if len(amount) and kind not in _NUMBERS:
        raise UserError(f"'amount' holds {kind} values. Give numbers (see pandas.to_numeric).")
    return amount.to_numpy(np.float64)
