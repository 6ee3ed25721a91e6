"""What a case is, and which account or customer each account and each side table's row belongs to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import ACCOUNTS
from aml_compact_pipeline.core.subjects import Holdings, matches
from aml_compact_pipeline.sources.bank.payments import Payments
from aml_compact_pipeline.sources.bank.side_tables import SideTable
from aml_compact_pipeline.sources.bank.tables import plain_ids, positions_in
from aml_compact_pipeline.sources.mapping import Mapping

CaseUnit = Literal["transfer", "account", "customer"]


def choose_unit(mapping: Mapping | None, asked: Literal["auto"] | CaseUnit) -> CaseUnit:
    """By default a case is whatever has a label. A public layout has no mapping, and labels its transfers."""
    tables = mapping.side_tables() if mapping else {}
    keys: dict[str, CaseUnit] = {
        name: "account" if "account" in table.wanted() else "customer" for name, table in tables.items()
    }
    labelled = [
        keys[name] for name, table in tables.items() if "label" in table.wanted() or name == "reports"
    ]
    own_labels = mapping is None or mapping.labels_transfers
    if not labelled and not own_labels:
        raise UserError(
            "The mapping names no labels, and a build needs them. Name their column as label: under "
            f"[{'bookings' if mapping and mapping.bookings else 'columns'}] if each payment has one, or "
            "under [alerts], [accounts] or [customers] if they stand in a table of their own."
        )
    unit = asked
    if unit == "auto":
        unit = "customer" if "customer" in labelled else "account" if labelled else "transfer"
    if unit == "transfer" and not own_labels:
        raise UserError(f"Transfers have no labels of their own here. Set cases.unit={labelled[0]}.")
    has_customers = "accounts" in tables and "customer" in tables["accounts"].wanted()
    if not has_customers and unit != "transfer" and "customer" in (unit, *keys.values()):
        raise UserError(
            "Nothing says which customer holds each account. Give the mapping an [accounts] table with "
            "account and customer" + (", or set cases.unit=account." if asked == "customer" else ".")
        )
    # A customer's segment holds for each of its accounts, but its label, alert or score may not.
    coarse = [
        name for name in keys if keys[name] == "customer" and (name != "customers" or "customer" in labelled)
    ]
    if unit == "account" and coarse:
        raise UserError(
            f"[{coarse[-1]}] is by customer, and cannot tell which account is meant. Set cases.unit=customer."
        )
    return unit


@dataclass(frozen=True)
class Parties:
    table: pa.Table
    """`bank` and `number`, sorted, so that the order of a file's rows changes no case."""
    holdings: Holdings
    unit: CaseUnit
    register: SideTable | None
    """The table of accounts."""

    @classmethod
    def find(cls, payments: Payments, unit: CaseUnit, tables: dict[str, SideTable]) -> "Parties":
        accounts, register = payments.ledger.accounts, tables.get("accounts")
        numbers = accounts["number"].combine_chunks()
        if tables and payments.own is None and pc.count_distinct(numbers).as_py() < len(numbers):
            raise UserError(
                "Some account numbers recur in two banks, and the mapping's other tables know an account by "
                "its number alone. Write the bank into the number, in every file."
            )
        plain = plain_ids(numbers)
        if payments.own is not None:
            plain = pc.if_else(pc.equal(accounts["bank"].combine_chunks(), ""), plain, None)
        if unit == "customer":
            assert register
            account, row = _rows_of(plain, register.ids["account"])
            ids = register.ids["customer"].unique().sort()
            holdings = Holdings.of(account, positions_in(register.ids["customer"], ids)[row])
            return cls(pa.table([pa.repeat("", len(ids)), ids], schema=ACCOUNTS), holdings, unit, register)
        inside = payments.own
        if inside is None:
            inside = (
                positions_in(plain, register.ids["account"]) >= 0 if register else np.ones(len(plain), bool)
            )
        order = pc.sort_indices(accounts, [("number", "ascending"), ("bank", "ascending")]).to_numpy()
        order = order[inside[order]]
        return cls(accounts.take(order), Holdings.of(order, np.arange(len(order))), unit, register)

    def by_party(self, table: SideTable) -> tuple[SideTable, np.ndarray]:
        """The table with a row for each party that one of its rows is about, and that party or -1."""
        known = plain_ids(self.table["number"].combine_chunks())
        if self.unit in table.ids:
            return table, positions_in(table.ids[self.unit], known)
        assert self.register
        at, row = _rows_of(table.ids[table.key], self.register.ids[table.key])
        party = positions_in(self.register.ids[self.unit], known)[row]
        unlisted = np.setdiff1d(np.arange(len(table.rows)), at)
        pairs = np.unique(np.c_[np.r_[at, unlisted], np.r_[party, np.full(len(unlisted), -1)]], axis=0)
        return table.take(pairs[:, 0]), pairs[:, 1]


def _rows_of(ids: pa.Array, column: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a position in `ids` and one in `column` that hold the same id."""
    first = positions_in(column, column)
    order = np.argsort(first, kind="stable")
    at, found = matches(positions_in(ids, column), first[order])
    return at, order[found]
