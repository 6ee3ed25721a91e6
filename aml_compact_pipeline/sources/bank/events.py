"""Placing the rows of alerts, reports and scores, each of which is about a party at some time."""

from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.sources.bank.columns import alike, frame
from aml_compact_pipeline.sources.bank.parties import Parties
from aml_compact_pipeline.sources.bank.periods import Periods
from aml_compact_pipeline.sources.bank.side_tables import SideTable
from aml_compact_pipeline.sources.settings import SourceSettings


@dataclass(frozen=True)
class Placed:
    table: SideTable
    """It has a line once for each holder of a joint account, and for each period of a report."""
    period: np.ndarray
    """By row, or -1, as is `party`."""
    party: np.ndarray


def place(
    table: SideTable, parties: Parties, periods: Periods, paid_in: np.ndarray, source: SourceSettings
) -> Placed:
    """`paid_in` says by period whether it has a payment."""

    def days(role: str, *others: str) -> np.ndarray:
        files = (
            [table.cells(each, number) for each in (role, *others)] for number in table.rows["file"].unique()
        )
        return np.concatenate([periods.days_named(cells, source, *beside) for cells, *beside in files])

    if "score" in table.rows:
        table = _stated_once(table, days("period") if "period" in table.rows else np.zeros((1, 2), int))
    table, party = parties.by_party(table)
    if table.name == "reports":
        start, end = ("period", "period") if "period" in table.rows else ("from", "to")
        first, last = days(start, end)[:, 0], days(end, start)[:, 1]
        table.refuse(end, last < first, "lies before the start of its span. Correct one of the two.")
        at, period = periods.touched(first, last)
        table, party = table.take(at), party[at]
    elif "period" in table.rows:
        period = table.read("period", lambda cells: periods.named_in(cells, source))
    elif len(periods.names) == 1:
        period = np.zeros(len(party), np.int64)
    else:
        raise UserError(f"[{table.name}] names no period. Add it, or set cases.period=all.")
    # A register of reports is sparse, and may reach back for years.
    if (period < 0).all() and table.name != "reports":
        raise UserError(f"No row of [{table.name}] lies in the payments' periods. Check the dates of both.")
    if table.name == "alerts" and (period < 0).any():
        far = periods.far_from(days("period")[:, 0]) & (party >= 0)
        table.joins_nothing(far, "lie months from all other dates, as a mistyped year would", matter=True)
    if empty := [periods.names[at] for at in np.unique(period[period >= 0]) if not paid_in[at]]:
        table.refuse_unmatched(f"[{table.name}] has rows of {some(empty)}, when there is no payment.")
    return Placed(table, np.where(np.append(paid_in, False)[period], period, -1), party)


def _stated_once(table: SideTable, days: np.ndarray) -> SideTable:
    """Without repeats, however they are spelt. A restated score may have been fitted to the outcomes."""

    def codes(*roles: str) -> np.ndarray:
        return table.rows.groupby(list(roles), sort=False).ngroup().to_numpy(np.int32)

    count = len(table.rows)
    columns = {
        "party": codes(*table.ids),
        "file": table.rows["file"].to_numpy(),
        "score": table.numbers("score"),
    }
    columns["written"] = codes("file", *table.rows.columns.intersection(["period"]))
    columns["first"], columns["last"] = np.broadcast_to(days, (count, 2)).T
    repeated, restated = np.zeros(count, bool), np.zeros(count, bool)
    for at in alike([columns["party"]], ~repeated):
        rows = frame(columns, at).assign(at=at)
        repeated[at] = rows.duplicated(["party", "first", "last", "score"])
        scored = rows[~repeated[at]].dropna(subset="score")
        # One file may score a party several times a day. Two files may name a month by different days of it.
        restated[scored.index] = scored.duplicated(["party", "written"])
        ranked = scored.sort_values(["party", "first", "last"], ascending=[True, True, False])
        before = ranked.groupby("party")[["file", "last", "score", "at"]].shift()
        other = (before[["file", "score"]] != ranked[["file", "score"]]).all(axis=1)
        later = np.maximum(before["at"], ranked["at"])[other & (before["last"] >= ranked["first"])]
        restated[later.to_numpy(np.int64)] = True
    table.refuse(
        table.key,
        restated,
        "has another score for that time on an earlier row. Keep the one that the model gave first.",
    )
    table.counts.replaced = int(repeated.sum())
    return table.take(~repeated)
