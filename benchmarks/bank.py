"""Write an invented bank's export of any size, for `benchmarks.build` to time.

    python -m benchmarks.bank --home bench bank4m 100000
    python -m benchmarks.build --home bench bank4m

A customer makes 42 bookings in half a year, written as a German system would: monthly files with semicolons,
decimal commas and IBANs. `NAME-transfers` is a second mapping of the same files, whose cases are payments.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

DAY, NOBODY = 86_400, -1
KINDS = ["SEPA CT", "Standing order", "Card", "SEPA DD", "ATM", "Internal", "Cash deposit", "SWIFT", "Fee"]
COUNTRIES = ["DE", "FR", "NL", "LT", "AE", "TR", "CY", ""]
SEGMENTS = {"Retail": (0.75, 1), "SME": (0.17, 5), "Private": (0.05, 8), "Corporate": (0.03, 25)}
SHOPS = 300
BOOKINGS = """[bookings]
files = "{name}/bookings_*.csv"
id = "Booking ID"
payment_id = "End-to-end ID"
date = "Booking Date"
time = "Booking Time"
account = "Account IBAN"
counterparty = "Counterparty IBAN"
amount = "Amount"
direction = "Debit/Credit"
currency = "Currency"
payment_format = "Transaction Type"
"""
TABLES = """show = ["Counterparty Country"]

[accounts]
file = "{name}/accounts.csv"
account = "Account IBAN"
customer = "Customer ID"

[customers]
file = "{name}/customers.csv"
customer = "Customer ID"
show = ["Segment", "Risk Rating"]

[alerts]
file = "{name}/alerts.csv"
customer = "Customer ID"
period = "Period"
rule = "Scenario"
label = "Disposition"

[scores]
file = "{name}/scores.csv"
customer = "Customer ID"
period = "Period"
score = "Score"

[labels]
illicit = ["SAR filed"]
benign = ["Closed"]
unknown = ["Open"]
"""


def digits(numbers, width=1):
    return pc.ascii_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def joined(*parts):
    return pc.binary_join_element_wise(*parts, "")


def named(names, codes):
    return pa.array(names).take(np.asarray(codes, np.int64))


def ibans(accounts, countries, own):
    """The first `own` accounts are the bank's. The multiplier gives each account a number of its own."""
    number = accounts * 387_420_489 % 10**10
    bank = np.where(accounts < own, 50_099_900, 10**7 + number % 999 * 40_000)
    text = joined(named(COUNTRIES, countries), digits(10 + number % 89), digits(bank), digits(number, 10))
    return pc.if_else(accounts == NOBODY, "", text)


def german(amounts):
    whole, cents = np.divmod(np.abs(amounts * 100).round().astype(np.int64), 100)
    grouped = pc.if_else(
        whole < 1000, digits(whole), joined(digits(whole // 1000), ".", digits(whole % 1000, 3))
    )
    return joined(named(["", "-"], amounts < 0), grouped, ",", digits(cents, 2))


def save(path, tables, separator=","):
    options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            file.write(f"{separator.join(table)}\n".encode() * (number == 0))
            arrow_csv.write_csv(pa.table(table), file, options)


class Bank:
    """Customer c holds up to three accounts, from 3c. Shops, landlords and strangers come after those."""

    def __init__(self, customers, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.everyone, self.own = np.arange(customers), 3 * customers
        shares, sizes = np.array(list(SEGMENTS.values())).T
        self.segment = rng.choice(len(shares), customers, p=shares)
        self.size, self.accounts = sizes[self.segment], rng.choice([1, 2, 2, 3], customers)
        self.traders = self.some(0.12)
        self.shops = self.own + rng.integers(SHOPS, size=(customers, 5))
        self.next_stranger, self.booked = self.own + SHOPS + customers, 0

    def some(self, share, among=None):
        among = self.everyone if among is None else among
        return among[self.rng.random(len(among)) < share]

    def times(self, who, least, most):
        return np.repeat(who, self.rng.integers(least, most + 1, len(who)))

    def strangers(self, who):
        self.next_stranger += len(who)
        return self.next_stranger - len(who) + np.arange(len(who))

    def payments(self):
        rng, everyone, size, made = self.rng, self.everyone, self.size, []

        def book(who, amount, kind, other=NOBODY, country=0, day=None, nth=0, illicit=False):
            day = rng.integers(28, size=len(who)) if day is None else day
            columns = {"account": 3 * who + nth, "other": other, "country": country, "illicit": illicit}
            columns |= {"second": day * DAY + rng.integers(6 * 3_600, 22 * 3_600, len(who))}
            made.append(pd.DataFrame(columns | {"amount": np.round(amount, 2), "kind": KINDS.index(kind)}))

        def spent(who, usual):
            return -rng.lognormal(usual, 1, len(who)) * size[who]

        book(everyone, rng.normal(2_600, 300, len(size)) * size, "SEPA CT", self.shops[:, 4], day=25)
        book(everyone, -850.0 * size, "Standing order", self.own + SHOPS + everyone, day=1)
        for kind, least, most in (("Card", 1, 3), ("SEPA DD", 0, 2)):
            who = self.times(everyone, least, most)
            shop = self.shops[who, rng.integers(4, size=len(who))]
            book(who, spent(who, 4), kind, shop, nth=rng.integers(self.accounts[who]))
        book(who := self.some(0.5), -rng.choice([50.0, 100, 200, 500], len(who)), "ATM")
        book(who := self.some(0.4, everyone[self.accounts > 1]), spent(who, 6), "Internal", 3 * who + 1)
        who = self.some(0.2)
        book(who, spent(who, 5), "Internal", 3 * ((who + rng.integers(1, len(size), len(who))) % len(size)))
        who = self.times(self.some(0.7, self.traders), 1, 4)
        book(who, rng.uniform(1_500, 9_900, len(who)).round(-1), "Cash deposit")
        who, abroad = self.some(0.09), [1, 2, 4, 5, 6]
        book(
            who, -rng.lognormal(8.3, 1, len(who)), "SWIFT", self.strangers(who), rng.choice(abroad, len(who))
        )
        book(self.some(0.1), -4.9, "Fee")

        # Money comes in pieces, and most of it leaves the country within days.
        launderers = np.array_split(rng.permutation(self.some(0.0065)), 3)
        schemes = (
            (7_000, 9_900, "Cash deposit", 5),
            (400, 2_500, "SEPA CT", 3),
            (3_000, 20_000, "SEPA CT", 4),
        )
        for who, (low, high, kind, country) in zip(launderers, schemes, strict=True):
            at, start = self.times(np.arange(len(who)), 3, 7), rng.integers(21, size=len(who))
            pieces, days = (
                rng.uniform(low, high, len(at)).round(-1),
                start[at] + rng.integers(5, size=len(at)),
            )
            payers = NOBODY if kind == "Cash deposit" else self.strangers(at)
            book(who[at], pieces, kind, payers, day=days, illicit=True)
            passed_on = -0.95 * np.bincount(at, pieces, len(who))
            book(who, passed_on, "SWIFT", self.strangers(who), country, start + 6, illicit=True)
        return pd.concat(made, ignore_index=True)

    def bookings(self, reversals):
        """A month's, by day and account. A payment between two own accounts has two."""
        sides = self.payments()
        sides["payment"] = self.booked + sides.index
        inside = sides[sides["other"].between(0, self.own - 1)]
        credits = inside.assign(account=inside["other"], other=inside["account"], amount=-inside["amount"])
        rows = pd.concat([sides, credits], ignore_index=True).assign(reverses=-1)
        undone = rows[np.isin(rows["payment"], self.some(reversals, sides["payment"].to_numpy()))]
        back = undone.assign(amount=-undone["amount"], reverses=self.booked + undone.index)
        rows = pd.concat([rows, back], ignore_index=True)
        rows["id"] = self.booked + rows.index
        self.booked += len(rows)
        second = rows["second"].to_numpy()
        return rows.take(
            np.argsort(
                (second // DAY * self.own + rows["account"].to_numpy()) * DAY + second % DAY, kind="stable"
            )
        )

    def written(self, rows, month):
        row = {name: column.to_numpy() for name, column in rows.items()}
        day, second = np.divmod(row["second"], DAY)
        country = np.where(row["other"] == NOBODY, COUNTRIES.index(""), row["country"])
        clock = [f"{at // 3_600:02}:{at // 60 % 60:02}:{at % 60:02}" for at in range(DAY)]
        return {
            "Booking ID": joined("B", digits(row["id"], 9)),
            "End-to-end ID": joined("E", digits(row["payment"], 9)),
            "Reverses": pc.if_else(row["reverses"] < 0, "", joined("B", digits(row["reverses"], 9))),
            "Booking Date": named([f"{at:02}.{month:02}.2025" for at in range(1, 29)], day),
            "Booking Time": named(clock, second),
            "Account IBAN": ibans(row["account"], 0 * country, self.own),
            "Counterparty IBAN": ibans(row["other"], country, self.own),
            "Counterparty Country": named(COUNTRIES, country),
            "Debit/Credit": named(["C", "D"], row["amount"] < 0),
            "Amount": german(row["amount"]),
            "Currency": pa.repeat("EUR", len(rows)),
            "Transaction Type": named(KINDS, row["kind"]),
            "Laundering": row["illicit"].astype(np.int8),
        }

    def monitored(self, rows, month):
        """The month's alerts, and a model's scores."""
        rng, amount = self.rng, rows["amount"].abs()

        def by_customer(weights):
            return np.bincount(rows["account"] // 3, weights, len(self.everyone))

        rules = {
            "R01 Cash": by_customer(amount * (rows["kind"] == KINDS.index("Cash deposit"))) > 6_000,
            "R02 High-risk country": by_customer((rows["country"] >= 4) & (amount > 2_000)) > 0,
            "R03 Large value": by_customer(amount > 62_000) > 0,
        }
        fired, illicit = np.array(list(rules.values())), by_customer(rows["illicit"]) > 0
        who = np.flatnonzero(fired.any(axis=0))
        reported = illicit[who] & (rng.random(len(who)) < 0.7)
        waiting = (month == 6) & (rng.random(len(who)) < 0.1)
        odds = rng.normal(-3, 1, len(illicit)) + 2.6 * illicit + 0.8 * fired.any(axis=0)
        alerts = {
            "Scenario": named(list(rules), fired.argmax(axis=0)[who]),
            "Disposition": named(["SAR filed", "Open", "Closed"], np.select([reported, waiting], [0, 1], 2)),
        }
        scores = {"Score": (1_000 / (1 + np.exp(-odds))).round().astype(int)}
        return [
            customer_ids(each) | {"Period": pa.repeat(f"2025-{month:02}", len(each))} | columns
            for each, columns in ((who, alerts), (self.everyone, scores))
        ]


def customer_ids(customers):
    return {"Customer ID": joined("C", digits(1_000_000 + customers))}


def write_export(raw, name, customers, seed=0, reversals=0.0):
    bank, folder, monitoring = Bank(customers, seed), raw / name, []
    folder.mkdir(parents=True)
    for month in range(1, 7):
        rows = bank.bookings(reversals)
        parts = (bank.written(rows[start : start + 2**20], month) for start in range(0, len(rows), 2**20))
        save(folder / f"bookings_2025-{month:02}.csv", parts, ";")
        monitoring.append(bank.monitored(rows, month))
    for title, tables in zip(("alerts", "scores"), zip(*monitoring, strict=True), strict=True):
        save(folder / f"{title}.csv", tables)
    held = np.flatnonzero(np.arange(3) < bank.accounts[:, None])
    save(
        folder / "accounts.csv", [{"Account IBAN": ibans(held, 0 * held, bank.own)} | customer_ids(held // 3)]
    )
    risk = named(["Low", "Medium", "High"], bank.rng.choice(3, customers, p=[0.7, 0.24, 0.06]))
    described = {"Segment": named(list(SEGMENTS), bank.segment), "Risk Rating": risk}
    save(folder / "customers.csv", [customer_ids(bank.everyone) | described])
    bookings = BOOKINGS + 'reverses = "Reverses"\n' * bool(reversals)
    for title, rest in ((name, TABLES), (f"{name}-transfers", 'label = "Laundering"\n')):
        (raw / f"{title}_Mapping.toml").write_text((bookings + rest).format(name=name), encoding="utf-8")
    return bank.booked


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("name")
    parser.add_argument("customers", type=int)
    parser.add_argument("--home", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--reversals", type=float, default=0, help="the share of payments that are undone")
    given = parser.parse_args()
    count = write_export(given.home / "raw", given.name, given.customers, given.seed, given.reversals)
    print(f"{count:,} bookings")


if __name__ == "__main__":
    main()
