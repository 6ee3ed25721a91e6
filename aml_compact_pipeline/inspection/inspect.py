"""How a file would be read, found by reading it as a build does."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Ledger, category_codes, labels, microseconds
from aml_compact_pipeline.core.sheets.header import SEPARATORS
from aml_compact_pipeline.core.units import Unit
from aml_compact_pipeline.inspection.draft import draft_mapping
from aml_compact_pipeline.sources import (
    CaseSettings,
    Payments,
    Source,
    SourceSettings,
    UnknownLayout,
    count_accounts,
    local_times,
    open_source,
    read_cases,
    read_source,
    read_without_layout,
    with_mapped_files,
)


class Inspection(TypedDict, total=False):
    """`inspect --json`. Past `files`, `layout`, `warnings` and `problems`, it has what was learnt."""

    files: dict[str, str]
    layout: str | None
    private: bool
    form: str
    columns: dict[str, str]
    unused_columns: list[str]
    simulated: bool
    unit: Unit
    rows: int
    accounts: int
    period: list[str]
    """The first time and the last, where the bank is."""
    labels: dict[str, int]
    typologies: dict[str, int]
    currencies: list[str]
    payment_formats: list[str]
    amounts: dict[str, float]
    pattern_rows: int
    unmatched_pattern_rows: int
    notes: list[str]
    reconciliation: dict[str, Any]
    tables: dict[str, dict[str, int]]
    """What became of the rows of each other table."""
    overruled_alerts: int
    models: list[dict[str, Any]]
    cases: int
    """Parties by period. `labels` and `typologies` then count these, and `rows` the payments."""
    periods: list[str]
    alerts: int
    shown: dict[str, list[str]]
    """The values of each column that a release would show."""
    mapping: str
    warnings: list[str]
    problems: list[str]


def inspect_files(
    files: dict[str, Path],
    settings: SourceSettings,
    cases: CaseSettings,
    later_stages: Callable[[Ledger], Iterable[str]],
    draft: bool = False,
) -> Inspection:
    """What was learnt before the first problem, if there is one, stays in the report.

    An unknown layout gets a draft of a mapping. With `draft`, so does a built-in one. `later_stages` gives
    the rest of a build's warnings, and raises its refusals.
    """
    names = {role: path.name for role, path in files.items()}
    report: Inspection = {"files": names, "layout": None, "warnings": [], "problems": []}
    try:
        files = with_mapped_files(files)
        report["files"] = {role: path.name for role, path in files.items()}
        if "transactions" in files:
            try:
                source = open_source(files["transactions"], files.get("mapping"), settings)
            except UnknownLayout as unknown:
                return report | {"mapping": draft_mapping(unknown.sheet), "problems": [unknown.cause]}
            report |= _describe_source(source)
            if draft and not source.layout.private:
                return report | {"mapping": draft_mapping(source.sheet, source.columns)}
            payments = Payments(read_source(source, files))
        else:
            payments = read_without_layout(files, settings)
        report |= _describe_ledger(payments.ledger)
        ledger = read_cases(payments, files, settings, cases)[0]
        report |= _describe_cases(ledger)
        for warning in later_stages(ledger):
            report["warnings"].append(warning)
    except UserError as error:
        report["problems"].append(str(error))
    return report


def _describe_source(source: Source) -> Inspection:
    sheet, used = source.sheet, set(source.positions.values())
    return {
        "layout": source.layout.name,
        "private": True,
        "form": f"text separated by {SEPARATORS[sheet.separator]}" if sheet.separator else "Parquet",
        "columns": source.columns,
        "unused_columns": [name for at, name in enumerate(sheet.names) if name and at not in used],
    }


def _describe_ledger(ledger: Ledger) -> Inspection:
    table, info = ledger.transactions, ledger.info
    times = microseconds(table)
    span = np.array([times.min(), times.max()])
    report: Inspection = {
        "layout": info.layout,
        "private": info.private,
        "simulated": info.simulated,
        "rows": table.num_rows,
        "accounts": count_accounts(ledger),
        "period": [time.isoformat(timespec="seconds") for time in local_times(span, info.time_zone)],
        "currencies": list(filter(None, category_codes(table["payment_currency"])[1])),
        "payment_formats": list(filter(None, category_codes(table["payment_format"])[1])),
        "amounts": {
            name: float(summary(table["amount_paid"].to_numpy()))
            for name, summary in (("least", np.min), ("median", np.median), ("greatest", np.max))
        },
        "pattern_rows": info.pattern_rows,
        "unmatched_pattern_rows": info.unmatched_pattern_rows,
    }
    if info.reconciliation:
        report["reconciliation"] = info.reconciliation.model_dump()
        report["currencies"] = [each.currency for each in info.reconciliation.totals if each.currency]
    return report | _describe_cases(ledger)


def _describe_cases(ledger: Ledger) -> Inspection:
    label, (typology, names) = labels(ledger.transactions), category_codes(ledger.transactions["typology"])
    report: Inspection = {
        "unit": ledger.info.unit,
        "labels": {
            name: int(np.count_nonzero(label == value))
            for name, value in (("illicit", 1), ("benign", 0), ("unlabelled", -1))
        },
        "typologies": dict(zip(names, np.bincount(typology[typology >= 0]).tolist(), strict=True)),
        "notes": list(ledger.info.notes),
        "warnings": list(ledger.info.warnings),
    }
    if not ledger.info.unit.by_period:
        return report
    assert ledger.subjects is not None
    tables = [ledger.subjects.select(["rule"]), ledger.shown, ledger.payments_shown]
    shown = {name: category_codes(table[name])[1] for table in tables if table for name in table.column_names}
    return report | {
        "tables": {name: counts.model_dump() for name, counts in ledger.info.tables.items()},
        "overruled_alerts": ledger.info.overruled_alerts,
        "models": [each.model_dump() for each in ledger.info.models],
        "cases": len(label),
        "periods": category_codes(ledger.subjects["period"])[1],
        "alerts": int(ledger.subjects["alerts"].to_numpy().sum()),
        "shown": {name: list(filter(None, values)) for name, values in shown.items() if values},
    }


def _reconciliation_lines(counts: dict[str, Any]) -> str:
    sums = "{currency} debits {debits:,.2f}, read as {paid:,.2f} paid; credits {credits:,.2f}, read as "
    gone = {"left_out": "are left out by keep", "repeated": "stand in a later file too"}
    gone |= {"reversals": "are reversals", "reversed": "were reversed"}
    lines = [
        "{bookings:,} are {payments:,} payments: ".format(**counts)
        + "".join(f"{counts[key]:,} {why}, " for key, why in gone.items() if counts[key])
        + "{booked_twice:,} were booked twice, and {no_counterparty:,} have no counterparty".format(**counts),
        *((sums + "{received:,.2f} received").format(**totals).strip() for totals in counts["totals"]),
    ]
    return "\n".join(lines)


def _table_lines(tables: dict[str, dict[str, int]]) -> str:
    """Only for a table of which some rows are not used."""
    gone = {
        "left_out": "are left out by keep",
        "replaced": "are replaced by a later row",
        "unmatched": "belong to no case",
    }
    return "\n".join(
        f"[{name}] has {counts['rows']:,} rows: {', '.join(parts)}"
        for name, counts in tables.items()
        if (parts := [f"{counts[key]:,} {why}" for key, why in gone.items() if counts[key]])
    )


def _model_line(model: dict[str, Any]) -> str:
    flags = "has no threshold" if model["threshold"] is None else f"flags from {model['threshold']:g}"
    return f"{model['name']} {flags}; {model['unscored']:,} cases have no score"


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _ledger_facts(report: Inspection) -> dict[str, str]:
    first, last = (time.replace("T", " ") for time in report["period"])
    if not report["unit"].dated:
        steps = " to ".join(str(np.datetime64(time, "D").astype(int)) for time in report["period"])
        return {"Nodes": f"{report['rows']:,}", "Time steps": steps, "Labels": _counts(report["labels"])}
    amounts = {name: f"{value:,.15g}" for name, value in report["amounts"].items()}
    matched = report["pattern_rows"] - report["unmatched_pattern_rows"]
    periods = report.get("periods", [])
    span = " to ".join(dict.fromkeys([*periods[:1], *periods[-1:]]))
    return {
        "Bookings": _reconciliation_lines(report["reconciliation"]) if "reconciliation" in report else "",
        "Tables": _table_lines(report.get("tables", {})),
        "Rows": f"{report['rows']:,}",
        "Accounts": f"{report['accounts']:,}",
        "Period": f"{first} to {last}",
        "Amounts": "{least} to {greatest}, median {median}".format(**amounts),
        "Currencies": ", ".join(report["currencies"]),
        "Formats": ", ".join(report["payment_formats"]),
        "Cases": f"{report['cases']:,} {report['unit']}s by period ({span})" if periods else "",
        "Alerts": f"{report['alerts']:,}" if report.get("alerts") else "",
        "Models": "\n".join(map(_model_line, report.get("models", []))),
        "Shown": "\n".join(
            f"{name}: {', '.join(values)}" for name, values in report.get("shown", {}).items()
        ),
        "Labels": _counts(report["labels"]),
        "Typologies": _counts(report["typologies"]),
        "Patterns": f"{matched:,} of {report['pattern_rows']:,} rows match" if report["pattern_rows"] else "",
    }


def report_lines(report: Inspection) -> list[str]:
    """The report for people, without its warnings, its problems and its draft of a mapping."""
    if report["layout"] is None:
        return []
    marks = [mark for mark in ("private", "simulated") if report.get(mark)]
    columns = [f"{role:<20}{name}" for role, name in report.get("columns", {}).items()]
    facts = {
        "Files": ", ".join(report["files"].values()),
        "Layout": ", ".join(filter(None, [report["layout"], *marks, report.get("form")])),
        "Columns": "\n".join(columns),
        "Not used": ", ".join(report.get("unused_columns", [])),
        **(_ledger_facts(report) if "rows" in report else {}),
        "Notes": "\n".join(report.get("notes", [])),
    }
    return [
        f"{'' if number else title:<12}{line}"
        for title, text in facts.items()
        for number, line in enumerate(text.splitlines())
    ]
