"""A small ledger of customers by week, made with pandas and not by the readers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.ledger import CATEGORY, HOLDERS, SUBJECTS, TRANSACTIONS
from aml_compact_pipeline_tests.contexts.ledgers import DEFAULTS, START, ledger_of, pay

WEEK = 7 * 24 * 60
CUSTOMERS = 12


def random_payments(weeks=5, seed=0):
    """Customer n holds `cn-0` and `cn-1`. Outside accounts begin with x, and cash is `cash-ACCOUNT`."""
    rng, payments = np.random.default_rng(seed), []
    for minute in np.sort(rng.choice(weeks * WEEK, 90 * weeks, replace=False)).tolist():
        own, second = (f"c{rng.integers(CUSTOMERS)}-{rng.integers(2)}" for _ in range(2))
        other = str(rng.choice([second, f"x{rng.integers(40)}", f"x{rng.integers(3)}", f"cash-{own}"]))
        form = "Cash" if other.startswith("cash") else str(rng.choice(["Wire", "giro"]))
        payments.append(
            pay(minute, *rng.permutation([own, other]), float(rng.integers(5, 9000)), payment_format=form)
        )
    return payments


def party_of(account):
    return int(account[1:].partition("-")[0]) if account[0] == "c" and account[1].isdigit() else -1


def by_week(payments, weeks=5, illicit=lambda party, week: (party + week) % 5 == 0, segment=str):
    ledger = ledger_of(
        [each for each in payments if each["minute"] < weeks * WEEK], unit="customer", period="week"
    )
    rows = [(week, party) for week in range(weeks) for party in range(CUSTOMERS)]
    starts = [START + pd.Timedelta(weeks=week) for week, _ in rows]
    subjects = [
        DEFAULTS | {"timestamp": start, "source": party, "target": party, "label": int(illicit(party, week))}
        | {"amount_received": 0.0, "receiving_currency": ""}
        for start, (week, party) in zip(starts, rows, strict=True)
    ]  # fmt: skip
    about = [
        {"end": start + pd.Timedelta(weeks=1), "period": f"W{week}", "alerts": 0}
        for start, (week, _) in zip(starts, rows, strict=True)
    ]
    numbers = ledger.accounts["number"].to_pylist()
    holders = [{"party": party_of(each), "stand_in": each.startswith("cash")} for each in numbers]
    return replace(
        ledger,
        transactions=pa.Table.from_pylist(subjects, TRANSACTIONS),
        payments=ledger.transactions,
        subjects=pa.Table.from_pylist(about, SUBJECTS),
        parties=pa.table({"bank": [""] * CUSTOMERS, "number": [f"K{n}" for n in range(CUSTOMERS)]}),
        holders=pa.Table.from_pylist(holders, HOLDERS),
        shown=pa.table({"Segment": pa.array([segment(party % 3) for _, party in rows], CATEGORY)}),
    )


def as_frame(payments):
    frame = pd.DataFrame(payments)
    return frame.assign(
        week=frame["minute"] // WEEK, payer=frame["source"].map(party_of), payee=frame["target"].map(party_of)
    )
