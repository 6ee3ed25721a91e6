"""What a case is, and which account or customer each account and each side table's row belongs to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import ACCOUNTS
from aml_compact_pipeline.sources.bank.payments import Payments
from aml_compact_pipeline.sources.bank.side_tables import SideTable
from aml_compact_pipeline.sources.bank.tables import pick, plain_ids, positions_in
from aml_compact_pipeline.sources.mapping import Mapping

CaseUnit = Literal["transfer", "account", "customer"]


def choose_unit(mapping: Mapping | None, asked: Literal["auto"] | CaseUnit) -> CaseUnit:
    """By default a case is whatever has a label. A public layout has no mapping, and labels its transfers."""
    tables = mapping.side_tables() if mapping else {}
    keys: dict[str, CaseUnit] = {
        name: "account" if "account" in table.wanted() else "customer" for name, table in tables.items()
    }
    labelled = [keys[name] for name, table in tables.items() if "label" in table.wanted()]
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
    of_account: np.ndarray
    """-1 for an account outside the bank."""
    unit: CaseUnit
    register: SideTable | None
    """The table of accounts."""

    @classmethod
    def find(cls, payments: Payments, unit: CaseUnit, tables: dict[str, SideTable]) -> "Parties":
        accounts, register = payments.ledger.accounts, tables.get("accounts")
        numbers = accounts["number"].combine_chunks()
        if tables and pc.count_distinct(numbers).as_py() < len(numbers):
            raise UserError(
                "Some account numbers recur in two banks, and the mapping's other tables know an account by "
                "its number alone. Write the bank into the number, in every file."
            )
        listed = positions_in(plain_ids(numbers), register.ids["account"]) if register else None
        if unit == "customer":
            assert register and listed is not None
            ids = register.ids["customer"].unique().sort()
            of_account = pick(positions_in(register.ids["customer"], ids), listed)
            return cls(pa.table([pa.repeat("", len(ids)), ids], schema=ACCOUNTS), of_account, unit, register)
        inside = (
            payments.own
            if payments.own is not None
            else np.ones(len(numbers), bool)
            if listed is None
            else listed >= 0
        )
        order = pc.sort_indices(accounts, [("number", "ascending"), ("bank", "ascending")]).to_numpy()
        order = order[inside[order]]
        of_account = np.full(len(numbers), -1)
        of_account[order] = np.arange(len(order))
        return cls(accounts.take(order), of_account, unit, register)

    def of_rows(self, table: SideTable) -> np.ndarray:
        """The party that each row is about, or -1. A table by customer needs cases by customer."""
        known = plain_ids(self.table["number"].combine_chunks())
        if self.unit in table.ids:
            return positions_in(table.ids[self.unit], known)
        assert self.register
        return pick(
            self.of_rows(self.register), positions_in(table.ids["account"], self.register.ids["account"])
        )

    def rows_in(self, table: SideTable) -> np.ndarray:
        """Each party's row in a table of accounts or customers, or -1."""
        known = plain_ids(self.table["number"].combine_chunks())
        if self.unit in table.ids:
            return positions_in(known, table.ids[self.unit])
        assert self.register
        return pick(
            positions_in(self.register.ids["customer"], table.ids["customer"]), self.rows_in(self.register)
        )
