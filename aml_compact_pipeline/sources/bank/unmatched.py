"""What fails to join the tables of accounts and customers to the payments, and whether that matters."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.sources.bank.parties import Parties
from aml_compact_pipeline.sources.bank.payments import Payments
from aml_compact_pipeline.sources.bank.side_tables import SideTable
from aml_compact_pipeline.sources.bank.tables import plain_ids, positions_in


def lost_labels(table: SideTable, payments: Payments, parties: Parties, some_unlisted: bool) -> list[str]:
    """A row with no payment is dormant, unless it may be meant for a party that the table lacks."""
    if table.label is None:
        return []
    ids, numbers = table.ids[table.key], plain_ids(payments.ledger.accounts["number"].combine_chunks())
    matter = np.full(len(ids), some_unlisted)
    if table.key == "account" and payments.own is None:
        # Among transfers, an account that the table lacks is taken for another bank's.
        others = numbers.filter(positions_in(numbers, ids) < 0)
        matter = (table.label == 1) & bool(len(others)) | (positions_in(_digits(ids), _digits(others)) >= 0)
    known = numbers if table.key == "account" else parties.table["number"]
    lost = (table.label >= 0) & (positions_in(ids, known) < 0)
    return table.joins_nothing(lost, f"have a label and name no known {table.key}", matter)


def unlisted_accounts(payments: Payments, parties: Parties) -> list[str]:
    if payments.own is None or not len(
        lost := np.setdiff1d(np.flatnonzero(payments.own), parties.holdings.account)
    ):
        return []
    ends = payments.ledger.transactions
    touched = np.isin(ends["source"].to_numpy(), lost) | np.isin(ends["target"].to_numpy(), lost)
    number, origin = next((n, o) for n, o in enumerate(payments.origins, 1) if touched[o.rows].any())
    finding = (
        f"Accounts with bookings that [accounts] lacks, and that belong to no case: {len(lost):,}, the first "
        f"in the payment on line {origin.lines[touched[origin.rows].argmax()]} of bookings file {number}."
    )
    assert parties.register
    parties.register.refuse_unmatched(finding)
    return [finding]


def _digits(ids: pa.Array) -> pa.Array:
    """What stays of an id in another system's spelling: its digits without leading zeros, if it has any."""
    digits = pc.replace_substring_regex(ids, r"^[^1-9]+|\D", "")
    return pc.if_else(pc.equal(digits, ""), pc.utf8_upper(ids), digits)
