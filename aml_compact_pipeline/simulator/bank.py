"""A simulated bank's export: half a year of bookings, with its customers, alerts and a vendor's scores."""

from pathlib import Path

import numpy as np
import pandas as pd

MONTHS = pd.period_range("2025-01", periods=6, freq="M")
TYPOLOGIES = ["Structuring", "Mule", "Pass-through"]
_DAY = 86_400
_LAUNDERING = 0.012  # of customer-months; far above a real bank's, so that a small export has enough
_CASH_LIMIT, _ABROAD_LIMIT = 7_000, 4_000
_SEGMENTS = {"Personal": (0.8, 1), "Business": (0.17, 4), "Corporate": (0.03, 15)}  # share, and size
_ABROAD = ("Offshore", "Europe")
_COLUMNS = "Booking Payment Date Time Account Counterparty Region Direction Amount Currency Channel"

MAPPING = """[bookings]
files = "{folder}/bookings_*.csv"
id = "Booking"
payment_id = "Payment"
date = "Date"
time = "Time"
account = "Account"
counterparty = "Counterparty"
amount = "Amount"
direction = "Direction"
currency = "Currency"
payment_format = "Channel"
show = ["Region"]

[accounts]
file = "{folder}/accounts.csv"
account = "Account"
customer = "Customer"

[customers]
file = "{folder}/customers.csv"
customer = "Customer"
show = ["Segment"]

[alerts]
file = "{folder}/alerts.csv"
customer = "Customer"
period = "Month"
rule = "Rule"
label = "Outcome"

[scores]
file = "{folder}/scores.csv"
customer = "Customer"
period = "Month"
score = "Score"

[labels]
illicit = ["Reported"]
benign = ["Cleared"]
unknown = ["Open"]
"""


class Bank:
    """Customer c holds account c, and some also hold a second, `customers + c`."""

    def __init__(self, customers: int, seed: int) -> None:
        self.rng, self.count = np.random.default_rng(seed), customers
        shares, sizes = np.array(list(_SEGMENTS.values())).T
        segment = self.rng.choice(len(shares), customers, p=shares)
        self.segment, self.size = np.array(list(_SEGMENTS))[segment], sizes[segment]
        self.savers, self.traders = (np.flatnonzero(self.rng.random(customers) < p) for p in (0.5, 0.1))
        self.employer = self.rng.integers(200, size=customers)
        self.deposits = 1.5  # by a trader, in a month

    def some(self, rate: float, among: np.ndarray | None = None) -> np.ndarray:
        """Each customer as often as it makes a payment of some kind."""
        among = np.arange(self.count) if among is None else among
        return np.repeat(among, self.rng.poisson(rate, len(among)))

    def strangers(self, count: int) -> np.ndarray:
        return ids("XX", 10**8 + self.rng.integers(10**8, size=count))

    def month(self, typology: pd.Series | None = None) -> tuple[pd.DataFrame, pd.Series]:
        """One side of each of a month's payments, and the typology of each customer that launders.

        Those are drawn, unless they are given.
        """
        rng, everyone, made = self.rng, np.arange(self.count), []

        def book(
            who: np.ndarray, amount: np.ndarray, channel: str, other: object = "", **more: object
        ) -> None:
            day = more.pop("day", rng.integers(28, size=len(who)))
            second = np.asarray(day) * _DAY + rng.integers(7 * 3_600, 21 * 3_600, len(who))
            columns = {"holder": who, "second": second, "amount": amount.round(2), "Channel": channel}
            region = "" if isinstance(other, str) else "Domestic"
            made.append(pd.DataFrame(columns | {"Counterparty": other, "Region": region, "own": -1} | more))

        def spent(who: np.ndarray, usual: float) -> np.ndarray:
            return -np.maximum(usual * self.size[who] * rng.lognormal(0, 0.9, len(who)), 1)

        income = 2_400 * self.size * rng.lognormal(0, 0.1, self.count)
        book(everyone, income, "Transfer", ids("XX", self.employer), day=25)
        book(who := self.some(3), spent(who, 60), "Card", ids("XX", 200 + rng.integers(400, size=len(who))))
        book(who := self.some(0.4), spent(who, 100).round(-1) - 10, "Cash")
        book(
            who := self.some(self.deposits, self.traders), rng.uniform(800, 6_000, len(who)).round(-1), "Cash"
        )
        book(who := self.some(0.3), -spent(who, 300), "Transfer", self.strangers(len(who)))
        who = self.some(0.1)
        book(who, spent(who, 2_000), "Wire", self.strangers(len(who)), Region=rng.choice(_ABROAD, len(who)))
        saving, paying = self.some(0.4, self.savers), self.some(0.2)
        payees = (paying + rng.integers(1, self.count, len(paying))) % self.count
        for who, own in ((saving, self.count + saving), (paying, payees)):
            book(who, spent(who, 250), "Transfer", ids("AC", own), own=own)

        # Money comes in pieces, and most of it leaves within days. Today's rules seldom see the mules.
        if typology is None:
            drawn = np.flatnonzero(rng.random(self.count) < _LAUNDERING)
            typology = pd.Series(rng.choice(TYPOLOGIES, len(drawn)), drawn)
        launders = typology.index.to_numpy()
        for name, low, high, region in (
            ("Structuring", 2_000, 6_500, "Europe"),
            ("Mule", 300, 1_800, "Europe"),
            ("Pass-through", 2_500, 12_000, "Offshore"),
        ):
            who = launders[typology.to_numpy() == name]
            start, at = (
                rng.integers(21, size=len(who)),
                np.repeat(np.arange(len(who)), rng.integers(3, 8, len(who))),
            )
            pieces, days = (
                rng.uniform(low, high, len(at)).round(-1),
                start[at] + rng.integers(4, size=len(at)),
            )
            if name == "Structuring":
                book(who[at], pieces, "Cash", day=days)
            else:
                book(who[at], pieces, "Transfer", self.strangers(len(at)), day=days)
            passed_on = np.bincount(at, pieces, len(who)) * rng.uniform(0.85, 0.98, len(who))
            book(who, -passed_on, "Wire", self.strangers(len(who)), Region=region, day=start + 5)
        return pd.concat(made, ignore_index=True), typology

    def alerts(self, sides: pd.DataFrame) -> pd.DataFrame:
        """Each `customer` with a `rule` that it set off, and the `value` that did so."""
        cash = sides[(sides["Channel"] == "Cash") & (sides["amount"] > 0)].groupby("holder")["amount"].sum()
        abroad = -sides[sides["Region"] == "Offshore"].groupby("holder")["amount"].min()
        fired = {
            "Cash deposits": cash[cash > _CASH_LIMIT],
            "Offshore payment": abroad[abroad > _ABROAD_LIMIT],
        }
        return pd.concat(fired, names=["rule", "customer"]).reset_index(name="value")


def ids(prefix: str, numbers: np.ndarray) -> np.ndarray:
    return np.array([f"{prefix}{number:09}" for number in numbers.tolist()], object)


def bookings_of(sides: pd.DataFrame, month: pd.Period, payments_before: int) -> pd.DataFrame:
    """With the credit of each payment between two own accounts, in order of time."""
    sides = sides.assign(Payment=ids("P", payments_before + np.arange(len(sides))))
    internal = sides[sides["own"] >= 0]
    payer = ids("AC", internal["holder"].to_numpy())
    credits = internal.assign(holder=internal["own"], amount=-internal["amount"], Counterparty=payer)
    rows = pd.concat([sides, credits]).sort_values("second", kind="stable")
    when = np.datetime_as_string(np.datetime64(month.start_time, "s") + rows["second"].to_numpy())
    return rows.assign(
        Booking=rows["Payment"] + np.where(rows["amount"] < 0, "D", "C"),
        Date=[text[:10] for text in when],
        Time=[text[11:] for text in when],
        Account=ids("AC", rows["holder"].to_numpy()),
        Direction=np.where(rows["amount"] < 0, "Debit", "Credit"),
        Amount=rows["amount"].abs(),
        Currency="EUR",
    )


def write_export(folder: Path, customers: int, seed: int) -> None:
    """`_truth.csv` lists the customer-months that launder, which a real bank would not know."""
    bank, names, payments = Bank(customers, seed), ids("CU", np.arange(customers)), 0

    def save(name: str, table: pd.DataFrame) -> None:
        table.to_csv(folder / f"{name}.csv", index=False, lineterminator="\n")

    alerts, scores, truth = [], [], []
    for month in MONTHS:
        sides, typology = bank.month()
        save(f"bookings_{month}", bookings_of(sides, month, payments)[_COLUMNS.split()])
        payments += len(sides)
        rule, everyone = bank.alerts(sides).groupby("customer")["rule"].first(), np.arange(customers)
        outcome = np.where(rule.index.isin(typology.index), "Reported", "Cleared")
        if month == MONTHS[-1]:
            outcome[bank.rng.random(len(rule)) < 0.1] = "Open"
        odds = bank.rng.normal(-4, 1, customers) + 2.5 * np.isin(everyone, typology.index)
        odds += 0.7 * np.isin(everyone, rule.index)
        alerts.append(_by_customer(names[rule.index], month, Rule=rule.to_numpy(), Outcome=outcome))
        scores.append(_by_customer(names, month, Score=(1 / (1 + np.exp(-odds))).round(5)))
        truth.append(_by_customer(names[typology.index], month, Typology=typology.to_numpy()))
    for name, parts in (("alerts", alerts), ("scores", scores), ("_truth", truth)):
        save(name, pd.concat(parts))
    holders = np.concatenate([np.arange(customers), bank.savers])
    accounts = ids("AC", np.concatenate([np.arange(customers), customers + bank.savers]))
    save("accounts", pd.DataFrame({"Account": accounts, "Customer": names[holders]}))
    save("customers", pd.DataFrame({"Customer": names, "Segment": bank.segment}))


def _by_customer(names: np.ndarray, month: pd.Period, **columns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"Customer": names, "Month": str(month), **columns})
