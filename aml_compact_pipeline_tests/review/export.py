"""A small bank whose tables a test can change, and its reviews without a whole build."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.ledger import microseconds
from aml_compact_pipeline.partitions.assignment import TEST
from aml_compact_pipeline.partitions.scores import UNLABELLED
from aml_compact_pipeline.review.bands import below_the_line
from aml_compact_pipeline.review.record import ReviewRecord, record_path
from aml_compact_pipeline.review.returned import import_sheet
from aml_compact_pipeline.review.sheets import draw_sheet
from aml_compact_pipeline.review.strata import Reviews
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.identities import real_ids
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings

MAPPING = """
[bookings]
files = "bank/bookings.csv"
id = "Id"
date = "Date"
account = "Account"
counterparty = "Other"
amount = "Amount"
[accounts]
file = "bank/accounts.csv"
account = "Account"
customer = "Customer"
[alerts]
file = "bank/alerts.csv"
customer = "Customer"
period = "Month"
label = "Outcome"
[scores]
file = "bank/scores.csv"
customer = "Customer"
period = "Month"
score = "Score"
"""
COLUMNS = {
    "bookings": ["Id", "Date", "Account", "Other", "Amount"],
    "accounts": ["Account", "Customer"],
    "alerts": ["Customer", "Month", "Outcome"],
    "scores": ["Customer", "Month", "Score"],
}


class Export:
    """Every fourth customer is alerted each month, and every twelfth reported. The test starts in March."""

    def __init__(self, home, customers=48, name="KND9{:04}".format):
        self.home, self.name, self.rng = home, name, np.random.default_rng(0)
        self.tables, self.months = {table: [] for table in COLUMNS}, ["01", "02", "03", "04"]
        self.customers, self.sheet = [], home.root / "sheet.csv"
        for number in range(1, customers + 1):
            self.add_customer(number)

    def add_customer(self, number):
        self.customers.append(number)
        self.tables["accounts"].append((f"QX77{number:06}", self.name(number)))
        for month in self.months:
            self._book(number, month)

    def add_month(self, month):
        self.months.append(month)
        for number in self.customers:
            self._book(number, month)

    def _book(self, number, month):
        bookings, customer = self.tables["bookings"], self.name(number)
        for sign in (1, -1):
            day, amount = f"2025-{month}-{self.rng.integers(1, 29):02}", self.rng.integers(10, 9000)
            other = f"QX7799{self.rng.integers(20):04}"
            bookings.append((f"BKG8{len(bookings):06}", day, f"QX77{number:06}", other, sign * amount))
        self.tables["scores"].append((customer, f"2025-{month}", self.rng.random()))
        if number % 4 == 0:
            self.tables["alerts"].append((customer, f"2025-{month}", int(number % 12 == 0)))

    def write(self):
        folder = self.home.raw / "bank"
        folder.mkdir(parents=True, exist_ok=True)
        for table, rows in self.tables.items():
            pd.DataFrame(rows, columns=COLUMNS[table]).to_csv(folder / f"{table}.csv", index=False)
        (self.home.raw / "bank_Mapping.toml").write_text(MAPPING)
        (self.home.raw / "bank_Settings.toml").write_text(
            '[partitions]\ntest_from = "2025-03-01"\n[splits]\nillicit = 0\n'
            "[boosters]\nscores_threshold = 0.8\n"
        )

    def ledger(self):
        self.write()
        return read_dataset(raw_files(self.home, "bank"), SourceSettings())

    def reviews(self, test_from="2025-03-01"):
        return reviews_of(self.home, self.ledger(), test_from)

    def draw(self, size, **options):
        """The sheet, on which each customer whose number ends in 1 is illicit."""
        draw_sheet(self.reviews(**options), size, 0, self.sheet)
        sheet = pd.read_csv(self.sheet, dtype=str)
        return sheet.assign(label=sheet["customer"].str.endswith("1").astype(int))

    def give(self, sheet, **options):
        sheet.to_csv(self.sheet, index=False, **options)
        record = ReviewRecord.read(record_path(self.home, "bank"))
        listed = [case for each in record.rounds for case in each.cases]
        return import_sheet(record, listed, self.sheet, {"1": 1, "0": 0, "": -1, "yes": 1, "no": 0})


def reviews_of(home, ledger, test_from):
    transactions = ledger.transactions
    partition = TEST * (microseconds(transactions) >= np.datetime64(test_from, "us").astype(int))
    rows = np.flatnonzero(below_the_line(transactions, partition))
    scores = pd.DataFrame({"row": rows, "score": transactions["own_score"].to_numpy()[rows]})
    scores.to_parquet(home.root / UNLABELLED)
    return Reviews(ReviewRecord.read(record_path(home, "bank")), "bank", ledger, partition, home.root)


def answers(reviews):
    """The reviews that count, as a set of each one's real ids and label."""
    table = reviews.strata()[0].dropna()
    return as_set(
        real_ids(reviews.identities.ledger, table["row"].to_numpy()).assign(label=table["label"].values)
    )


def as_set(sheet):
    return set(sheet.drop(columns="case_id", errors="ignore").itertuples(index=False, name=None))


def transfers(home, table):
    home.raw.mkdir(parents=True, exist_ok=True)
    table.to_csv(home.raw / "bank_Trans.csv", index=False)
    roles = "".join(f'{name} = "{name}"\n' for name in table)
    (home.raw / "bank_Mapping.toml").write_text(f"[columns]\n{roles}")
    return read_dataset(raw_files(home, "bank"), SourceSettings())


def payments(count, rng):
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(count), "h"),
            "sender": [f"QX77{each:05}" for each in rng.integers(40, size=count)],
            "receiver": [f"QX7799{each:03}" for each in rng.integers(40, size=count)],
            "amount": rng.integers(100, 90_000, count) / 100,
            "score": rng.random(count),
            "alert": (np.arange(count) < 2).astype(int),
            "label": pd.array([1, 0] + [None] * (count - 2), "Int8"),
        }
    )
