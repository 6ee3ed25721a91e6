"""What a release keeps beside a table of cases."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.ids import attempt_ids
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.schemas import CASES
from aml_compact_pipeline.core.subjects import Subjects
from aml_compact_pipeline.release.format import SPLITS, StratumSize
from aml_compact_pipeline.sampling import strata_of
from aml_compact_pipeline.sources import Identities

_BATCH = 8192
_BY_ROW = {"census", "alerts"}


def by_case_id(transfers: pa.Table, cases: pd.DataFrame) -> pa.Table:
    """A table of transfers with `case_id` in place of its first column, `case_row`, in the cases' order."""
    at = pd.Index(cases["row"]).get_indexer(transfers["case_row"].to_numpy())
    named = transfers.set_column(0, "case_id", pa.array(cases["case_id"], pa.string()).take(at))
    return named.take(at.argsort(kind="stable"))


def attempts_of(cases: pd.DataFrame, ledger: Ledger) -> pd.Series:
    """Illicit cases that go together share an id. With no known attempt, those of one account do."""
    rows, illicit = cases["row"].to_numpy(), cases["label"] == 1
    known = ledger.transactions.select(["attempt"]).take(rows)["attempt"].to_pandas()
    attempts = attempt_ids(cases["case_id"], known.where(illicit))
    # A patterns file lists every attempt, so a transfer that it leaves out stands alone.
    if ledger.info.pattern_rows and not ledger.info.unit.by_period:
        return attempts
    return attempts.fillna(_hubs_of(cases[illicit & attempts.isna()], ledger))


def _hubs_of(cases: pd.DataFrame, ledger: Ledger) -> pd.Series:
    """A transfer goes with its payer, or with its payee if more of these cases touch that account."""
    ends = ledger.transactions.select(["source", "target"]).take(cases["row"].to_numpy())
    payer, payee = (each.to_numpy() for each in ends.columns)
    _, account, touching = np.unique([*payer, *payee], return_inverse=True, return_counts=True)
    hub = np.where(np.less(*touching[account].reshape(2, -1)), payee, payer)
    parties = _parties_of(cases, ledger)
    return attempt_ids(cases["case_id"], pd.Series(hub, cases.index).where(parties.notna()))


def _parties_of(cases: pd.DataFrame, ledger: Ledger) -> pd.Series:
    return pd.Series(Identities(ledger).party_ids(cases["row"].to_numpy()), cases.index, "str")


def case_columns(ledger: Ledger) -> dict[str, pa.Array | pa.ChunkedArray]:
    """What scores can be grouped by, for each row: its period, its rule and the columns of `show`."""
    if not ledger.info.unit.by_period:
        return {}
    subjects = Subjects.of(ledger)
    columns = {"period": pa.array(subjects.names).take(subjects.period)}
    columns |= {} if subjects.rule is None else {"rule": subjects.rule}
    # A user's `score` or `Label` must not take the place of ours, or be mistaken for it.
    ours = {*CASES.names, "attempt", "party", "order", "look", "score_rank", "period", "rule"}
    return columns | {
        f"{key} (shown)" if key.lower() in ours else key: each for key, each in subjects.columns.items()
    }


def with_case_columns(cases: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    rows = cases["row"].to_numpy()
    added = {
        key: pd.array(each.take(rows).to_pylist(), dtype="str") for key, each in case_columns(ledger).items()
    }
    ours = cases.assign(attempt=attempts_of(cases, ledger), party=_parties_of(cases, ledger))
    return pd.concat([ours, pd.DataFrame(added, cases.index)], axis=1)


def with_hidden_rows(tables: dict[str, pa.Table], ledger: Ledger) -> dict[str, pa.Table]:
    """A release's tables, in which no number and no order follows the parties' real ids."""
    if not ledger.info.unit.by_period:
        return tables
    place, tables = np.argsort(Identities(ledger).in_release_order), dict(tables)
    for name in tables.keys() & {*SPLITS, "demonstrations", *_BY_ROW}:
        rows = place[tables[name]["row"].to_numpy()]
        for column, values in (("row", rows), ("context_rows", pa.FixedSizeListArray.from_arrays(rows, 1))):
            if (at := tables[name].schema.get_field_index(column)) >= 0:
                field = tables[name].field(at)
                tables[name] = tables[name].set_column(at, field, pa.array(values).cast(field.type))
    return tables | {name: tables[name].sort_by("row") for name in tables.keys() & _BY_ROW}


def periods_of(ledger: Ledger, chosen: np.ndarray) -> list[str]:
    """The periods of the rows that a mask marks, in order."""
    if not ledger.info.unit.by_period:
        return []
    subjects = Subjects.of(ledger)
    return [subjects.names[period] for period in np.unique(subjects.period[chosen])]


def stratum_sizes(cases: pd.DataFrame) -> list[StratumSize]:
    return [StratumSize(**each) for each in strata_of(cases).to_dict("records")]


def in_batches(cases: pd.DataFrame, transfers: pa.Table) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Some cases at a time with their transfers, since pandas would copy a large table many times over."""
    owner = pc.index_in(transfers["case_id"], pa.array(cases["case_id"], pa.string())).to_numpy()
    order = np.argsort(owner, kind="stable")
    starts = range(0, len(cases), _BATCH)
    for start, own in zip(starts, np.split(order, owner[order].searchsorted(starts[1:])), strict=True):
        first = own.min(initial=len(owner))
        lines = transfers[first : own.max(initial=0) + 1].take(own - first)
        yield cases[["case_id", "graph_text"]][start : start + _BATCH], lines.to_pandas()
