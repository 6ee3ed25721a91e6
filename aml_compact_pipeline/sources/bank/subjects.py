"""Payments and side tables as a ledger whose rows are parties by period."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.ledger import (
    ALERTS,
    ENSEMBLE,
    HOLDERS,
    SUBJECTS,
    Ledger,
    OwnModel,
    Period,
    category_codes,
    labels,
    microseconds,
)
from aml_compact_pipeline.core.machine import release_memory
from aml_compact_pipeline.core.mapped import blocks
from aml_compact_pipeline.core.sheets.cells import Cells
from aml_compact_pipeline.core.units import UNITS
from aml_compact_pipeline.sources.bank.columns import tally
from aml_compact_pipeline.sources.bank.events import Placed, place
from aml_compact_pipeline.sources.bank.parties import Parties, choose_unit
from aml_compact_pipeline.sources.bank.payments import Payments
from aml_compact_pipeline.sources.bank.periods import Periods
from aml_compact_pipeline.sources.bank.side_tables import SideTable, read_side_tables
from aml_compact_pipeline.sources.bank.tables import Origin
from aml_compact_pipeline.sources.bank.unmatched import lost_labels, unlisted_accounts
from aml_compact_pipeline.sources.disclosure import names_an_account
from aml_compact_pipeline.sources.kept_rows import left_out
from aml_compact_pipeline.sources.mapping import SHOW, Mapping, ScoresTable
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
        if mapping and (
            unused := [
                *mapping.side_tables(),
                *(["show"] if mapping.bookings and mapping.bookings.show else []),
            ]
        ):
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
    release_memory()
    return subjects.ledger(), payments.origins + subjects.origins


def _usual_period(tables: dict[str, SideTable], span: int) -> Period:
    # Alerts and scores have periods of their own, which are nearly always months.
    if any(role in table.rows for table in tables.values() for role in ("period", "from")):
        return "month"
    # A label that holds in every period would be a test label in the training rows too.
    if _labelled_registers(tables):
        return "all"
    return "week" if span < 60 * DAY and not any(each.has_events for each in tables.values()) else "month"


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
        self.payments, self.parties, self.periods = payments, parties, periods
        self.transfers, self.info = payments.ledger.transactions, payments.ledger.info.model_copy(deep=True)
        self.origins: list[Origin] = []
        ids = [ids.unique().cast(pa.string()) for table in tables.values() for ids in table.ids.values()]
        self.secrets = pa.chunked_array([*payments.ledger.accounts["number"].chunks, *ids])

        keys, self.paid_in = np.empty(0, np.int64), np.zeros(len(periods.names), bool)
        for _, period, ends in self._blocks():
            keys = _ascending(keys, *(found for _, found in ends))
            self.paid_in[period] = True
        placed = {
            name: place(each, parties, periods, self.paid_in, source)
            for name, each in tables.items()
            if each.has_events
        }
        self.tables = tables | {name: each.table for name, each in placed.items()}
        keyed = {name: self._key(each.period, each.party) for name, each in placed.items()}
        # A flag is work for an analyst, also where the party made no payment.
        flagged = [
            keyed[name][each.numbers("score") >= each.section.threshold]
            for name, each in self.tables.items()
            if isinstance(each.section, ScoresTable) and each.section.threshold is not None
        ]
        keys = _ascending(keys, *(keyed[name] for name in keyed.keys() & {"alerts", "reports"}), *flagged)
        self.keys = pd.Index(keys[keys >= 0])
        if not len(self.keys):
            raise UserError(
                "No account of the payments is in [accounts]. Check that both spell accounts alike."
            )
        self.period, self.party = np.array(np.divmod(self.keys.to_numpy(), parties.table.num_rows), np.int32)
        self.rows = {name: self.keys.get_indexer(found).astype(np.int32) for name, found in keyed.items()}
        for each in placed.values():
            self._account_for(each)
        if empty := [periods.names[at] for at in np.flatnonzero(~self.paid_in)]:
            self.info.warnings.append(f"There is no payment in {some(empty)}. Check that no file is missing.")

    def _blocks(self) -> Iterator[tuple[pa.Table, np.ndarray, list[tuple[np.ndarray, np.ndarray]]]]:
        """Some payments, their periods, and for each end the places among them with their holders' keys."""
        for block in blocks(len(self.transfers)):
            part = self.transfers[block]
            period = self.periods.of_times(microseconds(part))
            ends = (self.parties.holdings.holders(part[end].to_numpy()) for end in ("source", "target"))
            yield part, period, [(at, self._key(period[at], party)) for at, party in ends]

    def _key(self, period: np.ndarray, party: np.ndarray) -> np.ndarray:
        return np.where((period < 0) | (party < 0), -1, period * self.parties.table.num_rows + party)

    def _account_for(self, placed: Placed) -> None:
        table, period, party = placed.table, placed.period, placed.party
        rows, inside, matter = self.rows[table.name], period >= 0, np.ones(len(period), bool)
        if "score" in table.rows and table.key == self.parties.unit:
            # Where every case of its period has a score, a score that names nobody is none of theirs.
            scored = tally(rows, len(self.keys), ~table.read("score", Cells.blank))[:-1] > 0
            matter = np.isin(period, self.period[~scored])
        self.info.warnings += table.joins_nothing(inside & (party < 0), f"name no known {table.key}", matter)
        self.info.warnings += table.joins_nothing(~inside, "lie outside the payments' periods")
        idle = inside & (party >= 0) & (rows < 0)
        self.info.notes += table.joins_nothing(idle, "have no payment, alert or flag in their period")

    def ledger(self) -> Ledger:
        reports, (totals, marks, said) = self._of_reports(), self._of_payments()
        outcomes = self._outcomes([*said, *self._of_registers(), *self._of_alerts()], reports, marks)
        scores = self._scores()
        if scores:
            first, own = next(iter(scores.values())), marks.get("own_score")
            marks["own_score"] = first if self.info.models or own is None else np.fmax(first, own)
        columns = {
            "timestamp": pa.array(self.periods.bounds[self.period], pa.timestamp("us")),
            "source": self.party,
            "target": self.party,
            **totals,
            **outcomes,
        }
        if "own_score" in marks:
            columns["own_score"] = pa.array(marks["own_score"], from_pandas=True)
        rule, alerts = self._rules(np.asarray(columns.get("alert", np.zeros(len(self.keys), np.int8))))
        period = _category_at(pd.Series(self.periods.names), self.period)
        ends = pa.array(self.periods.bounds[self.period + 1], pa.timestamp("us"))
        shown, accounts, holdings = self._shown(), self.payments.ledger.accounts, self.parties.holdings
        holder, joint = np.full(accounts.num_rows, -1, np.int32), np.diff(holdings.account, prepend=-1) == 0
        holder[holdings.account[~joint]] = holdings.party[~joint]
        if shared := len(np.unique(holdings.account[joint])):
            self.info.notes.append(f"Joint accounts, which are in each holder's case: {shared:,}.")
        each_alert, reported = self._each_alert(), np.unique(reports["row"])
        if "reports" in self.tables:
            self._count_overruled(each_alert, reported, alerts)
        self._check_tables()
        self.info.unit, self.info.period = UNITS[self.parties.unit], self.periods.kind
        self.info.typologies = self.info.typologies or outcomes["typology"].dictionary.to_pylist()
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
            holders=pa.table([holder, stand_in], schema=HOLDERS),
            joint_holders=pa.table({"account": holdings.account[joint], "party": holdings.party[joint]})
            if joint.any()
            else None,
            alerts=pa.Table.from_pandas(each_alert, ALERTS, preserve_index=False).replace_schema_metadata()
            if len(each_alert)
            else None,
            reported=pa.table({"row": reported}) if len(reported) else None,
            scores=pa.table({name: pa.array(each, from_pandas=True) for name, each in scores.items()})
            if self.info.models
            else None,
            shown=pa.table(shown) if shown else None,
            payments_shown=pa.table(self.payments.shown) if self.payments.shown else None,
        )

    def _outcomes(
        self, said: list[pd.DataFrame], reports: pd.DataFrame, marks: dict[str, np.ndarray]
    ) -> dict[str, pa.Array]:
        """By row. A label or an alert is the highest of the findings and of the payments' `marks`."""
        findings, count = pd.concat([*said, reports]), len(self.keys)
        findings = findings[findings["row"] >= 0].reindex(columns=["row", *_OUTCOMES])

        def highest(name: str) -> np.ndarray:
            found = _highest(findings[name].to_numpy(float), findings["row"].to_numpy(), count)
            return np.fmax(found, marks.get(name, np.nan), out=found)

        illicit, label, alert = findings[findings["label"] == 1], highest("label"), highest("alert")
        typology = _most_common(reports, "typology").combine_first(_most_common(illicit, "typology"))
        attempt = _most_common(illicit, "attempt").astype(float)
        outcomes = {
            "label": pa.array(label, pa.int8(), mask=~(label >= 0)),
            "typology": _by_row(_category(typology), typology.index, count),
            "attempt": _by_row(pa.array(attempt, pa.int32()), attempt.index, count),
        }
        return outcomes | (
            {} if np.isnan(alert).all() else {"alert": pa.array(np.nan_to_num(alert), pa.int8())}
        )

    def _of_payments(self) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray], list[pd.DataFrame]]:
        """By row, its totals and highest marks, and then findings. A transfer speaks for both its ends."""
        count, transfers = len(self.keys), self.transfers
        totals = {name: np.zeros(count) for name in ("amount_paid", "amount_received")}
        marks = [
            name for name in ("label", "own_score", "alert") if transfers[name].null_count < len(transfers)
        ]
        highest, illicit = {name: np.full(count, np.nan) for name in marks}, []
        for part, _, ends in self._blocks():
            is_illicit = labels(part) == 1
            for (amount, total), (at, keys) in zip(totals.items(), ends, strict=True):
                rows = self.keys.get_indexer(keys)
                np.add.at(total, rows, part[amount].to_numpy()[at])
                for name, values in highest.items():
                    np.fmax.at(values, rows, part[name].to_numpy().astype(float)[at])
                if (chosen := is_illicit[at]).any():
                    known = part.select(["typology", "attempt"]).take(at[chosen])
                    typology, names = category_codes(known["typology"])
                    said = {
                        "typology": np.array([*names, None], object)[typology],
                        "attempt": known["attempt"].to_numpy(),
                    }
                    illicit.append(pd.DataFrame({"row": rows[chosen], "label": 1, **said}))
        # Rounded, since they enter a case's id and must not depend on the order of the additions.
        totals = {name: total.round(4) for name, total in totals.items()}
        return totals, highest, illicit

    def _said(self, table: SideTable) -> pd.DataFrame:
        """A report has no label, since each is of laundering."""
        said = pd.DataFrame({"label": table.rows.get("label", 1)}, table.rows.index)
        if "typology" in table.rows:
            known = (said["label"] == 1).to_numpy() & ~table.read("typology", Cells.blank)
            said["typology"] = pd.Series(table.category("typology", self.secrets, known)).where(known)
        return said

    def _of_registers(self) -> list[pd.DataFrame]:
        """The label of an account or a customer holds in every period."""
        rows = pd.DataFrame({"party": self.party, "row": np.arange(len(self.party))})
        return [
            self._said(table).assign(party=party).merge(rows, on="party")
            for table, party in map(self.parties.by_party, _labelled_registers(self.tables))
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

    def _of_reports(self) -> pd.DataFrame:
        said = pd.DataFrame({"row": np.empty(0, np.int64)})
        if table := self.tables.get("reports"):
            said = self._said(table).assign(row=self.rows["reports"])
        return said[said["row"] >= 0].reindex(columns=["row", "label", "typology"])

    def _each_alert(self) -> pd.DataFrame:
        if (table := self.tables.get("alerts")) is None:
            return pd.DataFrame(columns=ALERTS.names)
        alerts = pd.DataFrame({"row": self.rows["alerts"]}).assign(
            rule=table.category("rule", self.secrets) if "rule" in table.rows else None,
            value=table.numbers("value") if "value" in table.rows else np.nan,
            outcome=np.nan if table.label is None else np.where(table.label < 0, np.nan, table.label),
        )
        return alerts[alerts["row"] >= 0].sort_values(ALERTS.names)

    def _count_overruled(self, alerts: pd.DataFrame, reported: np.ndarray, counts: np.ndarray) -> None:
        outcomes = alerts["outcome"][alerts["row"].isin(reported)]
        self.info.overruled_alerts = int((outcomes == 0).sum())
        self.info.notes.append(
            f"Cases that reports make illicit: {len(reported):,}, of which {sum(counts[reported] == 0):,} "
            f"had no alert. Cleared alerts that they overruled: {self.info.overruled_alerts:,}. Open alerts "
            f"that they settled: {outcomes.isna().sum():,}."
        )

    def _scores(self) -> dict[str, np.ndarray]:
        """Each model's by row, with NaN for none. Only a plain [scores] may have no threshold."""
        scores, count = {}, len(self.keys)
        for title, table in self.tables.items():
            if not isinstance(table.section, ScoresTable):
                continue
            name, threshold = title.partition(".")[2], table.section.threshold
            score = pd.Series(_highest(table.numbers("score"), self.rows[title], count), copy=False)
            if (unscored := int(score.isna().sum())) == count:
                raise UserError(
                    f"No row of [{title}] gives a case a score. Check its ids, periods and scores."
                )
            scores[name or ENSEMBLE] = score.to_numpy()
            if name or threshold is not None:
                self.info.models.append(
                    OwnModel(name=name or ENSEMBLE, threshold=threshold, unscored=unscored)
                )
            if unscored:
                whose = f" from {name}, which does not flag them" * bool(name)
                self.info.warnings.append(f"Cases with no score{whose}: {unscored:,} of {count:,}.")
            if threshold is not None and not score.min() < threshold <= score.max():
                flagged = "no" if threshold > score.max() else "every scored"
                self.info.warnings.append(
                    f"The threshold of [{title}] flags {flagged} case, since the scores run from "
                    f"{score.min():g} to {score.max():g}. Check that both are on one scale."
                )
        return scores

    def _rules(self, alerted: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        rule, table = pd.Series(dtype=object), self.tables.get("alerts")
        rows = self.rows.get("alerts", np.empty(0, np.int32))
        counts = tally(rows, len(alerted))[:-1]
        if several := np.count_nonzero(counts > 1):
            self.info.notes.append(f"Cases with several alerts, which count as one: {several:,}.")
        if table and "rule" in table.rows:
            names = table.category("rule", self.secrets)
            while any(self.info.rule_joint in f" {name} " for name in set(names)):
                self.info.rule_joint = self.info.rule_joint.replace("+", "++", 1)
            rule = _joined(rows, names, self.info.rule_joint)
        return _by_row(_category(rule), rule.index, len(counts)), np.maximum(counts, alerted)

    def _shown(self) -> dict[str, pa.Array]:
        shown = {}
        for table, party in (self.parties.by_party(each) for each in self.tables.values() if each.shown):
            for role in table.shown:
                texts = table.category(role, self.secrets)
                by_party = _joined(party, texts).reindex(range(self.parties.table.num_rows), fill_value="")
                shown[role.removeprefix(SHOW)] = _category_at(by_party, self.party)
        return shown

    def _check_tables(self) -> None:
        """Record where the side tables' lines went, and count what they leave out."""
        parties = self.parties
        for name, table in self.tables.items():
            self.info.tables[name] = counts = table.counts
            self.info.notes += left_out(name, counts.left_out)
            self.info.warnings += table.warnings
            if any(each.may_be_cut() for each in table.opened):
                self.info.notes.append(f"[{name}] has no last line end. Check that it is not cut off.")
            if table.has_events:
                counts.unmatched = table.count() - table.count(self.rows[name] >= 0)
                self.info.rows_left_out += counts.unmatched
                self.origins += table.origins("subject", self.rows[name])
                continue
            party = parties.by_party(table)[1]
            absent = len(np.setdiff1d(_ascending(self.party), party))
            self.info.notes += lost_labels(table, self.payments, parties, bool(absent))
            if parties.unit in table.ids:
                self.origins += table.origins("party", party)
            if absent:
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


def _ascending(*keys: np.ndarray) -> np.ndarray:
    """Each once. It is many times quicker than `np.unique`, which hashes them."""
    ranked = np.sort(np.concatenate(keys))
    return ranked[np.diff(ranked, prepend=ranked[:1] - 1) > 0]


def _highest(values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """By row, or NaN. A value whose row is -1 is left out."""
    found = np.full(count + 1, np.nan)
    np.fmax.at(found, rows, values)
    return found[:-1]


def _by_row(values: pa.Array, rows: pd.Index, count: int) -> pa.Array:
    """With null for the other rows."""
    at = np.full(count, -1, np.int32)
    at[rows.to_numpy(np.int64)] = np.arange(len(rows))
    return values.take(pa.array(at, mask=at < 0))


def _most_common(findings: pd.DataFrame, name: str) -> pd.Series:
    """Of the rows that have any. A tie goes to the first in sorted order."""
    sizes = findings.groupby(["row", name]).size().sort_values(ascending=False, kind="stable").reset_index()
    return sizes.drop_duplicates("row").set_index("row")[name]


def _joined(rows: np.ndarray, texts: np.ndarray, joint: str = " + ") -> pd.Series:
    """The different texts of each row that has any, in sorted order."""
    pairs = pd.DataFrame({"row": rows, "text": texts})[(rows >= 0) & (texts != "")].drop_duplicates()
    several = pairs.duplicated("row", keep=False)
    joined = pairs[several].sort_values("text").groupby("row")["text"].agg(joint.join)
    return pd.concat([pairs[~several].set_index("row")["text"], joined]).astype(object)


def _category_at(texts: pd.Series, at: np.ndarray) -> pa.DictionaryArray:
    return _category(texts.where(tally(at, len(texts))[:-1] > 0)).take(at)


def _category(texts: pd.Series) -> pa.DictionaryArray:
    codes, names = pd.factorize(texts, sort=True)
    return pa.DictionaryArray.from_arrays(
        pa.array(codes, pa.int32(), mask=codes < 0), pa.array(list(names), pa.string())
    )
