"""A simulated bank's year, in quarterly drops of files that are shaped like a real export."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.simulator.bank import TYPOLOGIES, Bank, bookings_of, ids

YEAR = pd.period_range("2025-01", periods=12, freq="M")
QUARTERS = 4
TRUTH = "_truth.csv"
# Of customers, in a month. A third of the spells last into the next month.
_SPELLS, _LONGER = 0.009, 1 / 3
_NON_RESIDENT, _JOINT, _NEWCOMERS, _UNSCORED = 0.15, 0.2, 0.1, 0.02
_DECLINED, _REVERSED = 0.02, 0.004
# Of the spells, those that staff or the police report. Half of their reports come a quarter late.
_TIPPED = 0.15
_OPEN = 0.2  # of the alerts of a drop's last month
_PER_EURO = {"Offshore": ("USD", 1.08), "Europe": ("CHF", 0.94)}
_VENDOR_CUT, _CHALLENGER_CUT = 2.4, 2.6  # in standard deviations of an ordinary customer's score

YEAR_MAPPING = """[source]
currency = "EUR"

[bookings]
files = "{folder}/POSTINGS_*.csv"
id = "TXN_ID"
payment_id = "PAYMENT_REF"
reverses = "ORIG_TXN_ID"
date = "BOOKING_DATE"
time = "BOOKING_TIME"
account = "ACCOUNT"
counterparty = "CPTY_ACCOUNT"
counterparty_bank = "CPTY_BANK"
debit = "DEBIT_AMT"
credit = "CREDIT_AMT"
currency = "CCY"
value = "AMT_EUR_EQUIV"
payment_format = "CHANNEL"
keep = {{ STATUS = ["Booked"] }}
show = ["REGION"]

[accounts]
file = "{folder}/ACCOUNT_HOLDERS.csv"
account = "ACCOUNT"
customer = "PARTY"

[customers]
file = "{folder}/PARTIES.csv"
customer = "PARTY"
show = ["SEGMENT", "RESIDENCY"]

[alerts]
files = "{folder}/TM_ALERTS_*.csv"
id = "ALERT_ID"
customer = "PARTY"
period = "LOOKBACK_END"
rule = "SCENARIO"
value = "TRIGGER_VALUE"
label = "OUTCOME"

[reports]
files = "{folder}/SAR_REGISTER_*.csv"
customer = "PARTY"
from = "ACTIVITY_FROM"
to = "ACTIVITY_TO"
typology = "TYPOLOGY"

[scores.vendor]
files = "{folder}/VENDOR_SCORES_*.csv"
customer = "PARTY"
period = "MONTH"
score = "SCORE"
threshold = 600

[scores.challenger]
files = "{folder}/CHALLENGER_SCORES_*.csv"
customer = "PARTY"
period = "MONTH"
score = "PROB"
threshold = 0.5

[labels]
illicit = ["Reported"]
benign = ["Cleared"]
unknown = ["Open"]
"""


@dataclass(frozen=True)
class Month:
    payments: pd.DataFrame
    """One side of each payment that was made and stands."""
    alerts: pd.DataFrame
    """`customer`, `rule` and `value`."""
    scores: pd.DataFrame
    """By active customer, `vendor` and `challenger`, with NaN for no score."""


class Year:
    """Each month has its own random numbers, so no month depends on a later one, or on a later shift.

    From the month `shift`, counted from 0, business newcomers arrive, traders deposit more cash, and the
    vendor's scores rise. Until then the months are alike. Who launders never depends on it.
    """

    def __init__(self, customers: int, seed: int, shift: int | None = None) -> None:
        self.seed, self.shift = seed, len(YEAR) if shift is None else shift
        self.regulars, everyone = customers, customers + round(_NEWCOMERS * customers)
        self.bank = bank = Bank(everyone, seed)
        bank.segment[customers:], bank.size[customers:] = "Business", 4
        rng, self.names = self._rng("customers"), ids("CU", np.arange(everyone))
        self.abroad, self.unscored = (rng.random(everyone) < share for share in (_NON_RESIDENT, _UNSCORED))
        self.habit = rng.normal(size=everyone)
        savers = bank.savers[bank.savers < customers]
        self.sharing = savers[rng.random(len(savers)) < _JOINT]
        self.partners = (self.sharing + rng.integers(1, customers, len(self.sharing))) % customers
        self.spells = self._spells()

    def _rng(self, purpose: str, number: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, number, *purpose.encode()])

    def _spells(self) -> pd.DataFrame:
        """Each month of laundering: its `customer`, `month`, `typology`, and the number of its `spell`."""
        rng = self._rng("spells")
        # The month before the year starts spells too, so that January has as many as any other.
        customer, start = np.nonzero(rng.random((self.regulars, len(YEAR) + 1)) < _SPELLS)
        spells = pd.DataFrame({"customer": customer, "month": start - 1, "spell": np.arange(len(start))})
        spells["typology"] = rng.choice(TYPOLOGIES, len(spells))
        spells["tip"] = np.where(rng.random(len(spells)) < _TIPPED, rng.integers(2, size=len(spells)), -1)
        longer = spells[rng.random(len(spells)) < _LONGER]
        months = pd.concat([longer.assign(month=longer["month"] + 1), spells])
        months = months[months["month"].between(0, len(YEAR) - 1)].drop_duplicates(["customer", "month"])
        return months.sort_values(["month", "customer"], ignore_index=True)

    def month(self, number: int) -> Month:
        bank, shifted = self.bank, number >= self.shift
        bank.rng, bank.deposits = self._rng("payments", number), 2.2 if shifted else 1.5
        active = bank.count if shifted else self.regulars
        typology = self.spells[self.spells["month"] == number].set_index("customer")["typology"]
        sides = bank.month(typology)[0]
        sides = sides[np.maximum(sides["holder"], sides["own"].clip(lower=0) % bank.count) < active]
        alerts, rng, everyone = bank.alerts(sides), self._rng("scores", number), np.arange(bank.count)
        launders, alerted = np.isin(everyone, typology.index), np.isin(everyone, alerts["customer"])
        shared = 0.4 * self.habit + 0.6 * rng.normal(size=bank.count)
        vendor, challenger = shared + np.sqrt(0.48) * rng.normal(size=(2, bank.count))
        vendor += 2.6 * launders + 0.3 * alerted + 0.5 * self.abroad + 0.5 * shifted
        challenger += 3.5 * launders + 0.3 * alerted
        scores = pd.DataFrame(
            {
                "vendor": np.where(
                    self.unscored, np.nan, (600 + 120 * (vendor - _VENDOR_CUT)).round().clip(0, 999)
                ),
                "challenger": np.where(
                    bank.segment == "Corporate",
                    np.nan,
                    (1 / (1 + np.exp(1.5 * (_CHALLENGER_CUT - challenger)))).round(5),
                ),
            }
        )
        return Month(sides.reset_index(drop=True), alerts, scores[:active])

    def drops(self) -> Iterator[dict[str, pd.DataFrame]]:
        """Each quarter's files, by name."""
        alerts = pd.DataFrame()
        for quarter in range(QUARTERS):
            months = {number: self.month(number) for number in range(3 * quarter, 3 * quarter + 3)}
            files, name = {} if quarter else self._registers(), f"{YEAR[0].year}Q{quarter + 1}.csv"
            files |= {
                f"POSTINGS_{YEAR[number]}.csv": self._postings(each, number)
                for number, each in months.items()
            }
            raised = [self._alerts(each.alerts, number) for number, each in months.items()]
            alerts = pd.concat([alerts, *raised], ignore_index=True)
            files[f"TM_ALERTS_{name}"], files[f"SAR_REGISTER_{name}"] = self._outcomes(alerts, quarter)
            scores = pd.concat(
                each.scores.assign(PARTY=self.names[each.scores.index], MONTH=str(YEAR[number]))
                for number, each in months.items()
            )
            # One model leaves a customer out, and the other leaves its score blank.
            vendor = scores.dropna(subset="vendor")
            files[f"VENDOR_SCORES_{name}"] = vendor[["PARTY", "MONTH"]].assign(
                SCORE=vendor["vendor"].astype(int)
            )
            files[f"CHALLENGER_SCORES_{name}"] = scores[["PARTY", "MONTH"]].assign(PROB=scores["challenger"])
            yield files

    def _registers(self) -> dict[str, pd.DataFrame]:
        bank, spells, everyone = self.bank, self.spells, np.arange(self.bank.count)
        accounts = np.r_[everyone, bank.count + bank.savers, bank.count + self.sharing]
        holders = {
            "ACCOUNT": ids("AC", accounts),
            "PARTY": self.names[np.r_[everyone, bank.savers, self.partners]],
        }
        residency = np.where(self.abroad, "Non-resident", "Resident")
        truth = {"Customer": self.names[spells["customer"]], "Month": YEAR[spells["month"]].astype(str)}
        return {
            "ACCOUNT_HOLDERS.csv": pd.DataFrame(holders).sort_values(list(holders)),
            "PARTIES.csv": pd.DataFrame(
                {"PARTY": self.names, "SEGMENT": bank.segment, "RESIDENCY": residency}
            ),
            TRUTH: pd.DataFrame(truth | {"Typology": spells["typology"].to_numpy()}),
        }

    def _postings(self, month: Month, number: int) -> pd.DataFrame:
        """The payments, with some more that were declined, or were booked in error and reversed."""
        rng, made = self._rng("postings", number), month.payments
        failed, wrong = (made[rng.random(len(made)) < share] for share in (_DECLINED, _REVERSED))
        failed = failed.assign(STATUS=rng.choice(["Declined", "Pending"], len(failed), p=[0.8, 0.2]))
        sides = pd.concat(
            [
                made,
                failed.assign(second=failed["second"] - 90),
                wrong.assign(second=wrong["second"] + 60, wrong=True),
            ]
        )
        rows = bookings_of(sides, YEAR[number], 10**7 * number)
        undone = rows[rows["wrong"].notna()]
        undoing = undone.assign(
            second=undone["second"] + 7_200,
            amount=-undone["amount"],
            Booking=undone["Booking"] + "R",
            Payment=undone["Payment"] + "R",
            ORIG_TXN_ID=undone["Booking"],
        )
        rows = pd.concat([rows, undoing]).sort_values("second", kind="stable", ignore_index=True)
        when = (YEAR[number].start_time + pd.to_timedelta(rows["second"], "s")).astype(str)
        currency = rows["Region"].map({region: each[0] for region, each in _PER_EURO.items()}).fillna("EUR")
        rate = rows["Region"].map({region: each[1] for region, each in _PER_EURO.items()}).fillna(1)
        amount, other = (rows["amount"].abs() * rate).round(2), rows["Counterparty"].astype(str)
        banks = np.select(
            [other == "", rows["own"] >= 0, other.str[-1] < "5"], ["", "HOMEDEFF", "NORDDEHH"], "WESTDEDD"
        )
        return pd.DataFrame(
            {
                "TXN_ID": rows["Booking"],
                "PAYMENT_REF": rows["Payment"],
                "BOOKING_DATE": when.str[:10],
                "BOOKING_TIME": when.str[11:],
                "ACCOUNT": rows["Account"],
                "CPTY_ACCOUNT": other,
                "CPTY_BANK": banks,
                "REGION": rows["Region"],
                "DEBIT_AMT": amount.where(rows["amount"] < 0),
                "CREDIT_AMT": amount.where(rows["amount"] > 0),
                "CCY": currency,
                "AMT_EUR_EQUIV": rows["amount"].abs(),
                "CHANNEL": rows["Channel"],
                "STATUS": rows["STATUS"].fillna("Booked"),
                "ORIG_TXN_ID": rows["ORIG_TXN_ID"],
            }
        )

    def _alerts(self, alerts: pd.DataFrame, number: int) -> pd.DataFrame:
        """With the spell that each is of, if any, and the quarter in which it is closed."""
        rng, last_day = self._rng("alerts", number), YEAR[number].end_time.normalize()
        waits = (number % 3 == 2) & (rng.random(len(alerts)) < _OPEN)
        return alerts.assign(
            month=number,
            id=ids("AL", 10**6 * (number + 1) + np.arange(len(alerts))),
            raised=last_day + pd.to_timedelta(rng.integers(1, 4, len(alerts)), "D"),
            end=last_day,
            closed=number // 3 + waits,
        ).merge(self.spells, "left", ["customer", "month"])

    def _outcomes(self, alerts: pd.DataFrame, quarter: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A quarter's alerts, with those of the last that were open, and the reports that were filed in it.

        Analysts clear a launderer only where a tip is reported in the same quarter, so every outcome that a
        build reads is true.
        """
        alerts = alerts[(alerts["month"] // 3 == quarter) | (alerts["closed"] == quarter)]
        missed = (alerts["tip"] == 0) & (alerts["month"] // 3 == quarter)
        outcome = np.select(
            [alerts["closed"] > quarter, alerts["spell"].isna() | missed], ["Open", "Cleared"], "Reported"
        )
        spells = self.spells.assign(quarter=self.spells["month"] // 3)
        found = pd.MultiIndex.from_arrays([alerts["spell"], alerts["month"] // 3])[outcome == "Reported"]
        alerted = pd.MultiIndex.from_frame(spells[["spell", "quarter"]]).isin(found)
        tipped = (spells["tip"] >= 0) & (spells["quarter"] + spells["tip"] == quarter)
        reports = spells.assign(source=np.where(alerted, "Alert", "Staff or police"))[alerted | tipped]
        reports = reports.groupby(["quarter", "spell", "customer", "typology", "source"], as_index=False)[
            "month"
        ].agg(["min", "max"])
        return pd.DataFrame(
            {
                "ALERT_ID": alerts["id"],
                "PARTY": self.names[alerts["customer"]],
                "RAISED_ON": alerts["raised"],
                "LOOKBACK_END": alerts["end"],
                "SCENARIO": alerts["rule"],
                "TRIGGER_VALUE": alerts["value"].round(2),
                "OUTCOME": outcome,
            }
        ), pd.DataFrame(
            {
                "SAR_ID": ids("SR", 10**6 * (quarter + 1) + np.arange(len(reports))),
                "PARTY": self.names[reports["customer"]],
                "ACTIVITY_FROM": YEAR[reports["min"]].start_time + pd.Timedelta(days=1),
                "ACTIVITY_TO": YEAR[reports["max"]].start_time + pd.Timedelta(days=26),
                "TYPOLOGY": reports["typology"],
                "SOURCE": reports["source"],
            }
        )
