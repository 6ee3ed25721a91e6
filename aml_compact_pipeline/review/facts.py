"""What an analyst is shown of a case. It is never a score, a flag, a band or another case's outcome."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.ledger import Ledger, microseconds
from aml_compact_pipeline.core.subjects import Subjects
from aml_compact_pipeline.sources import local_times, real_ids

EARLIER_PERIODS = 3
# With this many for each case, a sheet of 10,000 cases stays within a spreadsheet's million rows.
MOST_PAYMENTS = 100


def case_facts(ledger: Ledger, rows: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A line for each of these rows, and where they are parties by period, a table of their payments."""
    shown = (
        pd.DataFrame(index=range(len(rows))) if ledger.shown is None else ledger.shown.take(rows).to_pandas()
    )
    if not ledger.info.unit.by_period:
        channel = ledger.transactions["payment_format"].take(rows).to_pylist()
        return shown.assign(**{"Channel": channel} if any(channel) else {}), pd.DataFrame()
    subjects = Subjects.of(ledger)
    sides = _sides(ledger, subjects, rows)
    now = sides[sides["ago"] == 0]
    earlier = np.minimum(subjects.period[rows], EARLIER_PERIODS)
    facts = {}
    for way in ("In", "Out"):
        own = sides[sides["Direction"] == way]
        current, word = own[own["ago"] == 0], way.lower()
        facts[f"Payments {word}"] = current.groupby("case").size().reindex(shown.index, fill_value=0)
        for currency, each in own.groupby("Currency"):
            unit = f" ({currency})" * bool(currency)
            totals = each["Amount"].groupby([each["case"], each["ago"] > 0]).sum().unstack()
            totals = totals.reindex(shown.index, columns=[False, True]).fillna(0)
            facts[f"Money {word}{unit}"] = totals[False]
            facts[f"Usual money {word}{unit}"] = totals[True] / np.where(earlier > 0, earlier, np.nan)
    met = sides[(sides["Counterparty"] != "") & (sides["Direction"] != "Own")]
    ago = met.groupby(["case", "Counterparty"])["ago"].agg(["min", "max"])
    for title, chosen in (("Counterparties", ago["min"] == 0), ("New counterparties", ago["max"] == 0)):
        facts[title] = chosen.groupby("case").sum().reindex(shown.index, fill_value=0)
    largest = now.sort_values("Amount", ascending=False, kind="stable").groupby("case").head(MOST_PAYMENTS)
    largest = largest.sort_values(["case", "Time"]).reset_index(drop=True)
    names = real_ids(ledger, rows[largest["case"]])
    listed = pd.concat([names, largest.drop(columns="ago")], axis=1).set_index("case")
    return pd.concat([shown, pd.DataFrame(facts)], axis=1), listed


def _sides(ledger: Ledger, subjects: Subjects, rows: np.ndarray) -> pd.DataFrame:
    """Each payment of a `case`, from its own period or one so many `ago`, as its party sees it."""
    payments, parts = subjects.payments, []
    cases = pd.DataFrame(
        {"case": range(len(rows)), "party": subjects.party[rows], "end": subjects.period[rows]}
    )
    accounts = subjects.holdings.account[np.isin(subjects.holdings.party, cases["party"])]
    for way, own, other, amount, currency in (
        ("Out", "source", "target", "amount_paid", "payment_currency"),
        ("In", "target", "source", "amount_received", "receiving_currency"),
    ):
        touched = np.flatnonzero(np.isin(payments[own].to_numpy(), accounts))
        lines = payments.take(touched)
        at, party = subjects.holdings.holders(lines[own].to_numpy())
        found = pd.DataFrame({"at": at, "party": party}).merge(cases)
        found["ago"] = found["end"] - subjects.period_at(microseconds(lines)[found["at"]])
        found = found[found["ago"].between(0, EARLIER_PERIODS)]
        at, lines = touched[found["at"]], lines.take(found["at"].to_numpy())
        ends = lines[other].to_numpy()
        within = subjects.holdings.holds(found["party"].to_numpy(), ends)
        numbers = ledger.accounts["number"]
        columns = {
            "case": found["case"].to_numpy(),
            "ago": found["ago"].to_numpy(),
            "Time": local_times(microseconds(lines), ledger.info.time_zone),
            "Direction": np.where(within, "Own", way),
            "Amount": lines[amount].to_numpy(),
            "Currency": lines[currency].to_pylist(),
            "Channel": lines["payment_format"].to_pylist(),
            "Own account": numbers.take(lines[own]).to_pylist(),
            "Counterparty": np.where(subjects.is_nobody[ends], "", numbers.take(ends).to_numpy()),
        }
        shown = {name: each.take(at).to_pylist() for name, each in subjects.payment_columns.items()}
        shown = {name + " (shown)" * (name in columns): each for name, each in shown.items()}
        parts.append(pd.DataFrame(columns | shown)[~within | (way == "Out")])
    return pd.concat(parts, ignore_index=True)
