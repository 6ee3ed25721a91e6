"""Payments and side tables as a ledger whose rows are parties by period."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.ledger import (
    HOLDERS,
    SUBJECTS,
    Ledger,
    Period,
    category_codes,
    labels,
    microseconds,
)
from aml_compact_pipeline.core.units import UNITS
from aml_compact_pipeline.sources.bank.parties import Parties, choose_unit
from aml_compact_pipeline.sources.bank.payments import Payments
from aml_compact_pipeline.sources.bank.periods import Periods
from aml_compact_pipeline.sources.bank.side_tables import SideTable, read_side_tables
from aml_compact_pipeline.sources.bank.tables import Origin
from aml_compact_pipeline.sources.bank.unmatched import lost_labels, unlisted_accounts
from aml_compact_pipeline.sources.disclosure import names_an_account
from aml_compact_pipeline.sources.kept_rows import left_out
from aml_compact_pipeline.sources.mapping import SHOW, Mapping
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings
from aml_compact_pipeline.sources.times import DAY
from aml_compact_pipeline.sources.transfers import complete_transactions

_OUTCOMES = ("label", "typology", "attempt", "own_score", "alert")


def as_cases(
    payments: Payments,
    files: dict[str, Path],
    mapping: Mapping | None,
    source: SourceSettings,
    cases: CaseSettings,
) -> tuple[Ledger, list[Origin]]:
    """The ledger in the unit of its cases, and where each line of its files went."""
    unit, ledger = choose_unit(mapping, cases.unit), payments.ledger
    if unit == "transfer":
        if mapping and (unused := [*mapping.side_tables(), *(["show"] if payments.shown else [])]):
            note = f"The cases are transfers, so the mapping's {some(unused)} went unused."
            ledger = replace(
                ledger, info=ledger.info.model_copy(update={"notes": [*ledger.info.notes, note]})
            )
        return ledger, payments.origins
    source = mapping.under(source) if mapping else source
    tables = read_side_tables(files, mapping, source) if mapping else {}
    times, kind = microseconds(ledger.transactions), cases.period
    if kind == "auto":
        kind = _usual_period(tables, np.ptp(times))
    periods = Periods.over(times, kind, source.time_zone)
    if not source.time_zone and ledger.info.midnights.intersection(periods.days[1:-1].tolist()):
        raise UserError(
            f"Some times lie in one {kind} as they are written, and in another in UTC. Say where the bank's "
            'days begin, as with time_zone = "Europe/Berlin" (or "UTC") under [source].'
        )
    subjects = _Subjects(payments, Parties.find(payments, unit, tables), periods, tables, source)
    return subjects.ledger(), payments.origins + subjects.origins


def _usual_period(tables: dict[str, SideTable], span: int) -> Period:
    # Alerts and scores have periods of their own, which are nearly always months.
    if any("period" in table.cells for table in tables.values()):
        return "month"
    # A label that holds in every period would be a test label in the training rows too.
    if _labelled_registers(tables):
        return "all"
    return "week" if span < 60 * DAY and not tables.keys() & {"alerts", "scores"} else "month"


def _labelled_registers(tables: dict[str, SideTable]) -> list[SideTable]:
    return [
        table
        for name, table in tables.items()
        if name in ("accounts", "customers") and table.label is not None
    ]


class _Subjects:
    """A subject is known by its key, `period * parties + party`, until the keys in use are numbered."""

    def __init__(
        self,
        payments: Payments,
        parties: Parties,
        periods: Periods,
        tables: dict[str, SideTable],
        source: SourceSettings,
    ) -> None:
        self.payments, self.parties, self.periods, self.tables = payments, parties, periods, tables
        self.transfers, self.info = payments.ledger.transactions, payments.ledger.info.model_copy(deep=True)
        self.origins: list[Origin] = []
        ids = [ids.cast(pa.string()) for table in tables.values() for ids in table.ids.values()]
        self.secrets = pa.chunked_array([*payments.ledger.accounts["number"].chunks, *ids])

        period = periods.of_times(microseconds(self.transfers))
        ends = [
            self._key(period, parties.of_account[self.transfers[end].to_numpy()])
            for end in ("source", "target")
        ]
        self.paid_in = np.bincount(period, minlength=len(periods.names)) > 0
        placed = {
            name: self._place(each, source) for name, each in tables.items() if name in ("alerts", "scores")
        }
        keyed = {name: self._key(*place) for name, place in placed.items()}
        keys = np.sort(pd.unique(np.concatenate([*ends, keyed.get("alerts", [-1])])))
        self.keys = pd.Index(keys[keys >= 0])
        if not len(self.keys):
            raise UserError(
                "No account of the payments is in [accounts]. Check that both spell accounts alike."
            )
        self.period, self.party = np.divmod(self.keys.to_numpy(), parties.table.num_rows)
        self.senders, self.receivers = (self.keys.get_indexer(end) for end in ends)
        self.rows = {name: self.keys.get_indexer(found) for name, found in keyed.items()}
        for name, place in placed.items():
            self._account_for(tables[name], *place)
        if empty := [periods.names[at] for at in np.flatnonzero(~self.paid_in)]:
            self.info.warnings.append(f"There is no payment in {some(empty)}. Check that no file is missing.")

    def _key(self, period: np.ndarray, party: np.ndarray) -> np.ndarray:
        return np.where((period < 0) | (party < 0), -1, period * self.parties.table.num_rows + party)

    def _place(self, table: SideTable, source: SourceSettings) -> tuple[np.ndarray, np.ndarray]:
        """Each row's period and party, or -1."""
        party = self.parties.of_rows(table)
        if "period" in table.cells:
            period = self.periods.named_in(table.cells["period"], source)
        elif len(self.periods.names) == 1:
            period = np.zeros(len(party), np.int64)
        else:
            raise UserError(f"[{table.name}] names no period. Add it, or set cases.period=all.")
        if (period < 0).all():
            raise UserError(
                f"No row of [{table.name}] lies in the payments' periods. Check the dates of both."
            )
        if table.name == "alerts" and (period < 0).any():
            far = self.periods.far_from(table.cells["period"], source) & (party >= 0)
            table.joins_nothing(far, "lie months from all other dates, as a mistyped year would", matter=True)
        if empty := [self.periods.names[at] for at in np.unique(period[period >= 0]) if not self.paid_in[at]]:
            table.refuse_unmatched(f"[{table.name}] has rows of {some(empty)}, when there is no payment.")
        return np.where(np.append(self.paid_in, False)[period], period, -1), party

    def _account_for(self, table: SideTable, period: np.ndarray, party: np.ndarray) -> None:
        rows, inside, matter = self.rows[table.name], period >= 0, np.ones(len(period), bool)
        if table.name == "scores" and table.key == self.parties.unit:
            # Where every case of its period has a score, a score that names nobody is none of theirs.
            scored = np.isin(np.arange(len(self.keys)), rows[~table.cells["score"].blank()])
            matter = np.isin(period, self.period[~scored])
        self.info.warnings += table.joins_nothing(inside & (party < 0), f"name no known {table.key}", matter)
        self.info.warnings += table.joins_nothing(~inside, "lie outside the payments' periods")
        idle = inside & (party >= 0) & (rows < 0)
        self.info.notes += table.joins_nothing(idle, "have no payment or alert in their period")

    def ledger(self) -> Ledger:
        findings = pd.concat(
            [self._of_payments(), *self._of_registers(), *self._of_alerts(), *self._of_scores()]
        )
        findings = findings[findings["row"] >= 0].reindex(columns=["row", *_OUTCOMES])
        count, by_row = len(self.keys), findings.groupby("row")
        highest = by_row[["label", "own_score", "alert"]].max().reindex(range(count)).astype(float)
        illicit = findings[findings["label"] == 1]
        typology = _most_common(illicit, "typology", count)
        columns = {
            "timestamp": pa.array(self.periods.bounds[self.period], pa.timestamp("us")),
            "source": self.party.astype(np.int32),
            "target": self.party.astype(np.int32),
            "amount_paid": self._total(self.senders, "amount_paid"),
            "amount_received": self._total(self.receivers, "amount_received"),
            "label": pa.array(highest["label"].where(highest["label"] >= 0), pa.int8()),
            "typology": _category(typology),
            "attempt": pa.array(_most_common(illicit, "attempt", count).astype(float), pa.int32()),
            "own_score": pa.array(highest["own_score"], pa.float64()),
        }
        if highest["alert"].notna().any():
            columns["alert"] = highest["alert"].fillna(0).to_numpy(np.int8)
        if (unscored := int(highest["own_score"].isna().sum())) and "scores" in self.tables:
            if unscored == count:
                raise UserError("No row of [scores] gives a case a score. Check its ids, periods and scores.")
            self.info.warnings.append(f"Cases with no score: {unscored:,} of {count:,}.")
        rule, alerts = self._rules(np.asarray(columns.get("alert", np.zeros(count))))
        period = _category(pd.Series(np.array(self.periods.names, object)[self.period]))
        ends = pa.array(self.periods.bounds[self.period + 1], pa.timestamp("us"))
        shown, accounts = self._shown(), self.payments.ledger.accounts
        self._check_tables()
        self.info.unit, self.info.period = UNITS[self.parties.unit], self.periods.kind
        self.info.typologies = self.info.typologies or sorted(typology.dropna().unique())
        stand_in = (
            np.zeros(accounts.num_rows, bool) if self.payments.stand_in is None else self.payments.stand_in
        )
        plain = {name: self.transfers[name] for name in self.transfers.column_names if name not in _OUTCOMES}
        return Ledger(
            complete_transactions(columns),
            accounts,
            self.info,
            payments=complete_transactions(plain),
            subjects=pa.table([ends, period, rule, alerts], schema=SUBJECTS),
            parties=self.parties.table,
            holders=pa.table([self.parties.of_account.astype(np.int32), stand_in], schema=HOLDERS),
            shown=pa.table(shown) if shown else None,
            payments_shown=pa.table(self.payments.shown) if self.payments.shown else None,
        )

    def _total(self, rows: np.ndarray, name: str) -> np.ndarray:
        """Rounded, since it enters a case's id and must not depend on the order of the additions."""
        return np.bincount(rows + 1, self.transfers[name].to_numpy(), len(self.keys) + 1)[1:].round(4)

    def _of_payments(self) -> pd.DataFrame:
        """What a transfer says of itself, it says of both its ends."""
        label, (typology, names) = labels(self.transfers), category_codes(self.transfers["typology"])
        marks = self.transfers.select(["own_score", "alert"])
        marked = [name for name in marks.column_names if marks[name].null_count < marks.num_rows]
        telling = np.flatnonzero((label >= 0) | bool(marked))
        said = (
            self.transfers.select(["attempt", *marked]).take(telling).to_pandas().assign(label=label[telling])
        )
        said["typology"] = np.array([*names, None], object)[typology[telling]]
        return pd.concat([said.assign(row=rows[telling]) for rows in (self.senders, self.receivers)])

    def _said(self, table: SideTable) -> pd.DataFrame:
        assert table.label is not None
        said = pd.DataFrame({"label": table.label})
        if "typology" in table.cells:
            known = (table.label == 1) & ~table.cells["typology"].blank()
            said["typology"] = pd.Series(table.category("typology", self.secrets, known)).where(known)
        return said

    def _of_registers(self) -> list[pd.DataFrame]:
        """The label of an account or a customer holds in every period."""
        rows = pd.DataFrame({"party": self.party, "row": np.arange(len(self.party))})
        return [
            self._said(table).assign(party=self.parties.of_rows(table)).merge(rows, on="party")
            for table in _labelled_registers(self.tables)
        ]

    def _of_alerts(self) -> list[pd.DataFrame]:
        if (table := self.tables.get("alerts")) is None:
            return []
        said = pd.DataFrame({"row": self.rows["alerts"], "alert": 1})
        if table.label is not None:
            said = said.join(self._said(table))
            # A subject is not cleared while another of its alerts is open.
            waiting = said.groupby("row")["label"].transform("min") < 0
            said["label"] = said["label"].mask(waiting & (said["label"] == 0), -1)
        return [said]

    def _of_scores(self) -> list[pd.DataFrame]:
        table = self.tables.get("scores")
        return [pd.DataFrame({"row": self.rows["scores"], "own_score": table.scores()})] if table else []

    def _rules(self, alerted: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        rule = pd.Series(None, range(len(self.keys)), object)
        if (table := self.tables.get("alerts")) is None:
            return _category(rule), alerted.astype(np.int32)
        rows = self.rows["alerts"]
        counts = np.bincount(rows + 1, minlength=len(rule) + 1)[1:]
        if several := np.count_nonzero(counts > 1):
            self.info.notes.append(f"Cases with several alerts, which count as one: {several:,}.")
        if "rule" in table.cells:
            names = table.category("rule", self.secrets)
            while any(self.info.rule_joint in f" {name} " for name in set(names)):
                self.info.rule_joint = self.info.rule_joint.replace("+", "++", 1)
            rule = _joined(rows, names, len(rule), self.info.rule_joint)
        return _category(rule), np.maximum(counts, alerted).astype(np.int32)

    def _shown(self) -> dict[str, pa.Array]:
        shown = {}
        for table in self.tables.values():
            for role in table.shown:
                texts, parties = table.category(role, self.secrets), self.parties
                if table.key == "account":
                    by_party = (
                        _joined(parties.of_rows(table), texts, parties.table.num_rows).fillna("").to_numpy()
                    )
                else:
                    by_party = np.append(texts, "")[parties.rows_in(table)]
                shown[role.removeprefix(SHOW)] = _category(pd.Series(by_party[self.party]))
        return shown

    def _check_tables(self) -> None:
        """Record where the side tables' lines went, and count what they leave out."""
        parties = self.parties
        for name, table in self.tables.items():
            path = table.opened.sheet.path
            self.info.notes += left_out(name, table.opened.sheet.tally["left_out"])
            if table.opened.may_be_cut():
                self.info.notes.append(f"[{name}] has no last line end. Check that it is not cut off.")
            if name in self.rows:
                self.info.rows_left_out += int(np.count_nonzero(self.rows[name] < 0))
                self.origins.append(Origin(name, path, table.lines, "subject", self.rows[name]))
                continue
            row = parties.rows_in(table)
            self.info.notes += lost_labels(table, self.payments, parties, (row[self.party] < 0).any())
            if parties.unit in table.ids:
                self.origins.append(Origin(name, path, table.lines, "party", parties.of_rows(table)))
            if absent := np.count_nonzero(row[np.unique(self.party)] < 0):
                self.info.warnings.append(
                    f"{parties.unit.title()}s with cases that [{name}] lacks: {absent:,}."
                )
        self.info.warnings += unlisted_accounts(self.payments, parties)
        names = [*self.payments.shown.values(), *self.transfers["payment_format"].chunks]
        if self.tables and any(names_an_account(each.dictionary.to_pylist(), self.secrets) for each in names):
            raise UserError(
                "The payments' format or a column of their show holds customer ids, which would reach the "
                "prompts. Take it out of the mapping, or clean it."
            )


def _most_common(findings: pd.DataFrame, name: str, count: int) -> pd.Series:
    """By row. A tie goes to the first in sorted order."""
    sizes = findings.groupby(["row", name]).size().sort_values(ascending=False, kind="stable").reset_index()
    return sizes.drop_duplicates("row").set_index("row")[name].reindex(range(count))


def _joined(rows: np.ndarray, texts: np.ndarray, count: int, joint: str = " + ") -> pd.Series:
    """Each row's different texts in sorted order, or null."""
    pairs = pd.DataFrame({"row": rows, "text": texts})[(rows >= 0) & (texts != "")].drop_duplicates()
    several = pairs.duplicated("row", keep=False)
    joined = pairs[several].sort_values("text").groupby("row")["text"].agg(joint.join)
    return pd.concat([pairs[~several].set_index("row")["text"], joined]).reindex(range(count)).astype(object)


def _category(texts: pd.Series) -> pa.DictionaryArray:
    codes, names = pd.factorize(texts, sort=True)
    return pa.DictionaryArray.from_arrays(
        pa.array(codes, pa.int32(), mask=codes < 0), pa.array(list(names), pa.string())
    )
