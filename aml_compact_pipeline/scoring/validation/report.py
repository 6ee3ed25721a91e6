"""What turns the report into a validation report, where a release has alerts, periods or limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from aml_compact_pipeline.core.display import TextTable
from aml_compact_pipeline.core.files import digest, sha256
from aml_compact_pipeline.release import MANIFEST, Manifest, Release
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison
from aml_compact_pipeline.scoring.validation.committee import Committee
from aml_compact_pipeline.scoring.wording import MODEL

_COUNTS = {
    "bookings": "Bookings read",
    "payments": "Payments, with two legs counted once",
    "bookings_left_out": "Bookings left out by keep, reversed, or repeated in two files",
    "customers": "Customers",
    "accounts": "Accounts, counterparties included",
    "alerts": "Alerts",
    "rows_left_out": "Alerts, reports and scores that belong to no case",
}


@dataclass(frozen=True)
class Validation:
    subjects: dict[str, Committee]
    """What is under validation: the user's predictors, or else the scores that the release was built on."""
    verdict: list[str]
    data: list[tuple[str, str]]
    reconciliation: TextTable
    hashes: dict[str, str]


def validation_of(
    release: Release, comparison: Comparison, predictors: Mapping[str, Sequence[pd.DataFrame]], reference: str
) -> Validation | None:
    """`predictors` are the runs of the user's own."""
    compared = {each.name: each.committee for each in comparison.predictors if each.committee}
    names = [each.name for each in comparison.predictors if each.kind == MODEL] or [reference]
    if not (subjects := {name: compared[name] for name in names if name in compared}):
        return None
    judged = [sentence for each in subjects.values() for sentence in each.judgement()]
    inputs = release.manifest.inputs
    return Validation(
        subjects=subjects,
        verdict=list(dict.fromkeys([*judged, *comparison.verdict])),
        data=_data(release.manifest, comparison),
        reconciliation=_reconciliation(release.manifest),
        hashes={
            f"The release's {MANIFEST}": sha256(release.folder / MANIFEST),
            **{f"Input: {role.replace('_', ' ')}": inputs[role] for role in sorted(inputs)},
            **{f"Answers of {name}": digest(list(map(_scored, runs))) for name, runs in predictors.items()},
        },
    )


def _data(manifest: Manifest, comparison: Comparison) -> list[tuple[str, str]]:
    read, periods, unit = manifest.facts.transactions, manifest.periods, manifest.row_name
    rows = [("The ledger covers", f"{read.first_day} to {read.last_day}")] if read.last_day else []
    rows += [(title, f"{n:,}") for key, title in _COUNTS.items() if (n := getattr(read, key)) is not None]
    if periods and manifest.source.period != "all":
        rows.append(("Test period", " to ".join(dict.fromkeys([periods[0], periods[-1]]))))
    if counts := comparison.labelling:
        rows.append((f"Test {unit}s", f"{counts.test_rows:,}"))
        rows += [("Of those, never alerted", f"{counts.not_alerted:,}")] if counts.not_alerted else []
        rows += [(f"Test {unit}s with no known outcome", f"{counts.unlabelled:,}")] * bool(counts.unlabelled)
    rows.append((f"Test {unit}s that the cases stand for", f"{comparison.population:,}"))
    return [*rows, ("Cases", f"{comparison.cases:,}")]


def _reconciliation(manifest: Manifest) -> TextTable:
    found = manifest.source.reconciliation
    rows = [
        [
            each.currency or "(none)",
            *(f"{x:,.2f}" for x in (each.debits, each.paid, each.credits, each.received)),
        ]
        for each in (found.totals if found else [])
    ]
    return TextTable(
        ["Currency", "Debits in the files", "Paid, as read", "Credits in the files", "Received, as read"],
        rows,
    )


def _scored(run: pd.DataFrame) -> list[list[str]]:
    """What of a run enters a figure, so that the hash is the same whatever the file's form and order."""
    columns = ["case_id", "prediction", "status", "typology", "probability"]
    return run.reindex(columns=columns).astype("string").fillna("").to_numpy().T.tolist()
