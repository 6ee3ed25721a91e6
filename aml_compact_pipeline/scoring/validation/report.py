"""What a committee's document says, where a release has alerts, periods or limits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, TextTable
from aml_compact_pipeline.core.files import digest, sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release import MANIFEST, Journal, JournalEntry, Manifest, Release
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison, Standing
from aml_compact_pipeline.scoring.validation import provenance
from aml_compact_pipeline.scoring.validation.cells import brief, number
from aml_compact_pipeline.scoring.validation.committee import Committee
from aml_compact_pipeline.scoring.validation.drift import Drift
from aml_compact_pipeline.scoring.validation.fairness import Fairness
from aml_compact_pipeline.scoring.validation.gaps import gap_notes
from aml_compact_pipeline.scoring.validation.head_to_head import HeadToHead
from aml_compact_pipeline.scoring.validation.outcomes import BY_REVIEW, LimitResult, Outcome, titles
from aml_compact_pipeline.scoring.validation.rule_thresholds import RULES_NOTE
from aml_compact_pipeline.scoring.validation.settling import ReviewPlan, plan_reviews
from aml_compact_pipeline.scoring.validation.watch import models_of
from aml_compact_pipeline.scoring.wording import listed

_COUNTS = {
    "bookings": "Bookings read",
    "payments": "Payments, with two legs counted once",
    "bookings_left_out": "Bookings filtered out, reversed, or repeated in two files",
    "customers": "Customers",
    "alerts": "Alerts",
    "rows_left_out": "Alerts, reports and scores that belong to no case",
}
MEANINGS = {
    "alerts_per_period": "How many it flags for analysts",
    "precision": "Of its flags, the share that is laundering",
    "recall": "Of all laundering, the share that it flags",
    "missed_per_period": "Laundering that it does not flag",
    "false_alerts_closed": "Of today's false alerts, the share that it spares",
    "true_alerts_lost": "Of today's true alerts, the share that it drops",
    "newly_found_per_period": "Laundering that it flags and the rules did not",
}


@dataclass(frozen=True)
class Decision:
    name: str
    outcome: Outcome | None
    """It passes only if every limit does. None where none was set."""
    headline: str
    reason: str


@dataclass(frozen=True)
class Validation:
    release: Release
    benchmark: Benchmark
    comparison: Comparison
    standings: dict[str, Standing]
    """What is under validation: the user's predictors, or else the bank's own models."""
    runs: Mapping[str, Sequence[pd.DataFrame]]
    entries: list[JournalEntry]
    """The home's journal up to this release, or nothing if it was built elsewhere."""

    @property
    def manifest(self) -> Manifest:
        return self.release.manifest

    @property
    def subjects(self) -> dict[str, Committee]:
        return {name: own for name, each in self.standings.items() if (own := each.committee)}

    @property
    def drifts(self) -> dict[str, Drift]:
        return {name: own for name, each in self.standings.items() if (own := each.drift)}

    @property
    def groups(self) -> dict[str, Fairness]:
        return {name: own for name, each in self.standings.items() if (own := each.fairness)}

    @property
    def head_to_head(self) -> list[HeadToHead]:
        pairs = self.comparison.head_to_head or []
        return [each for each in pairs if {each.first, each.second} <= set(self.standings)]

    @property
    def test_period(self) -> str | None:
        periods = self.manifest.periods
        return provenance.span_of(periods) if periods and self.manifest.source.period != "all" else None

    @property
    def gaps(self) -> list[str]:
        return gap_notes(self.manifest)

    @property
    def decisions(self) -> list[Decision]:
        """Any that passes comes first."""
        found = [_decision(name, each.overall.limits) for name, each in self.subjects.items()]
        return sorted(found, key=lambda each: each.outcome != "pass")

    @property
    def limits(self) -> list[tuple[LimitResult, ...]]:
        """Each limit's result for each subject."""
        return list(zip(*(each.overall.limits for each in self.subjects.values()), strict=True))

    @cached_property
    def plans(self) -> dict[str, ReviewPlan]:
        known = self.benchmark.baselines
        return {
            name: plan_reviews(self.benchmark, name)
            for name, each in self.subjects.items()
            if each.plan and name in known
        }

    @property
    def open_limits(self) -> list[tuple[str, str]]:
        """What is undecided, and what would settle it."""
        found = []
        for name, each in self.subjects.items():
            plan, failed = self.plans.get(name), any(own.outcome == "fail" for own in each.overall.limits)
            undecided = [own for own in each.overall.limits if own.outcome == "undecided"]
            moot = f" {name} would still fail." * failed
            if plan:
                remedies = {own.name: own.remedy for own in plan.limits}
                found += [(f"{name}, {_named(own)}", remedies[own.name] + moot) for own in undecided]
            elif undecided:
                reviews = [_named(own) for own in undecided if own.name.endswith(BY_REVIEW)]
                remedy = "Close any open alerts, or test for longer."
                remedy += f" More reviews may also narrow {listed(reviews)}." if reviews else ""
                found.append((name, f"{remedy} No forecast could be made of how much is needed.{moot}"))
        return found

    @cached_property
    def origins(self) -> list[provenance.LimitOrigin]:
        if not (self.entries and self.limits):
            return []
        period = next(iter(self.subjects.values())).period
        moved = provenance.threshold_origins(self.entries, list(self.subjects))
        return [*provenance.origins(self.entries, period), *moved]

    @property
    def reservations(self) -> list[tuple[str, bool, str]]:
        """What belongs beside the decision: its subject, whether it is a concern, and the finding."""
        found = [("Work", False, " ".join(work))] if (work := list(self._work())) else []
        caveats = (each.caveat_on_threshold for each in self.subjects.values())
        found += [("Threshold", True, each) for each in caveats if each]
        if self.limits:
            sound = bool(self.origins) and all(each.beforehand for each in self.origins)
            found.append(("Limits", not sound, provenance.summary(self.origins)))
        if self.drifts and (said := Drift.findings(self.drifts)):
            found.append(("Drift", any(each.first_shift for each in self.drifts.values()), " ".join(said)))
        if self.groups:
            differs = any(each.differs for each in self.groups.values())
            found.append(("Groups", differs, " ".join(Fairness.findings(self.groups))))
        if (counts := self.comparison.labelling) and (counts.any_unknown or counts.reviews):
            unknown, reviews = counts.unlabelled + counts.presumed, counts.reviews
            blank = reviews.blank if reviews else 0
            many = unknown + blank > 0.1 * counts.test_rows
            parts = [
                reviews
                and reviews.reviewed
                and f"Analysts reviewed a sample of {reviews.reviewed:,} {self.manifest.row_name}s with no "
                f"alert, and found laundering in {reviews.found:,}.",
                unknown + blank
                and f"Of all {counts.test_rows:,}, the outcome of {unknown + blank:,} is neither known nor "
                "estimated. The ranges allow for either outcome"
                + (", and the single figures leave them out, so go by the ranges." if many else "."),
            ]
            found.append(("Evidence", many, " ".join(each for each in parts if isinstance(each, str))))
        if only := [name for name, each in self.subjects.items() if each.alerts_only]:
            found.append(
                ("Use", False, f"{listed(only)} judged only today's alerts, and finds nothing else.")
            )
        return found

    def _work(self) -> Iterator[str]:
        """What a committee asks first, whether or not it set a limit on it."""
        for at, (name, each) in enumerate(self.subjects.items()):
            per, lost = f" a {each.period}" if each.period else "", each.overall.true_alerts_lost
            if not at and each.rules and (today := each.rules.alerts_per_period):
                yield f"Today's rules raise {number('per_period', today.value)} alerts{per}."
            if (own := each.overall.alerts_per_period) and not isnan(own.value):
                drops = f", and drop {brief('', lost)} of today's true alerts" if lost else ""
                what = "" if each.rules else f" alerts{per}"
                yield f"{name} would raise {number('per_period', own.value)}{what}{drops}."

    def figures(self) -> list[tuple[str, str, list[str]]]:
        """Each figure's title, its meaning, and its cell for each subject and then for the rules."""
        first = next(iter(self.subjects.values()))
        columns = [*(each.overall for each in self.subjects.values()), *filter(None, [first.rules])]
        rows = [
            (title, MEANINGS[name], [brief(name, getattr(each, name)) for each in columns])
            for name, title in titles(first.period).items()
        ]
        return [row for row in rows if set(row[2]) != {NOTHING}]

    @property
    def data(self) -> list[tuple[str, str]]:
        read, unit = self.manifest.facts.transactions, self.manifest.row_name
        rows = [("The ledger covers", f"{read.first_day} to {read.last_day}")] if read.last_day else []
        rows += [(title, f"{n:,}") for key, title in _COUNTS.items() if (n := getattr(read, key))]
        if counts := self.comparison.labelling:
            rows.append((f"Test {unit}s", f"{counts.test_rows:,}"))
            rows += [("Of those, never alerted", f"{counts.not_alerted:,}")] if counts.not_alerted else []
        return [*rows, (f"Test {unit}s whose outcome was used", f"{self.comparison.cases:,}")]

    @property
    def reconciliation(self) -> TextTable:
        found = self.manifest.source.reconciliation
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

    @property
    def hashes(self) -> list[tuple[str, str]]:
        """A release holds no file's name, so without the journal an input goes by its role."""
        inputs, files = self.manifest.inputs, self.entries[-1].files if self.entries else {}
        named = [
            (files[role].name.rpartition("../")[2] if role in files else role.replace("_", " "), value)
            for role, value in inputs.items()
        ]
        return [
            *sorted(named),
            *((f"Answers of {name}", digest(list(map(_scored, runs)))) for name, runs in self.runs.items()),
            (f"The release's {MANIFEST}", sha256(self.release.folder / MANIFEST)),
        ]

    cell, limit_of, rules_note = staticmethod(brief), staticmethod(number), RULES_NOTE

    @staticmethod
    def meaning(limit: LimitResult) -> str:
        return MEANINGS[limit.name.partition("_")[2]]


def validation_of(
    benchmark: Benchmark, comparison: Comparison, runs: Mapping[str, Sequence[pd.DataFrame]], home: Home
) -> Validation | None:
    """`runs` are those of the user's own predictors."""
    release, judged = benchmark.release, {each.name: each for each in comparison.predictors if each.committee}
    assert release
    names = list(runs) or models_of(release)
    if not (standings := {name: judged[name] for name in names if name in judged}):
        return None
    entries = Journal(home, release.dataset).up_to(release.version)
    return Validation(release, benchmark, comparison, standings, runs, entries)


def _decision(name: str, limits: list[LimitResult]) -> Decision:
    if not limits:
        return Decision(name, None, f"No limits were set, so {name} neither passes nor fails.", "")
    passed, failed, undecided = (
        [_named(each) for each in limits if each.outcome == outcome]
        for outcome in ("pass", "fail", "undecided")
    )
    count = f"It passes {len(passed)} of {len(limits)} limit{'s' * (len(limits) > 1)}"
    still_open = f", and is undecided on {listed(undecided)}." if undecided else "."
    if failed:
        return Decision(name, "fail", f"{name} fails on {listed(failed)}.", count + still_open)
    if undecided:
        return Decision(name, "undecided", f"{name} cannot be approved yet.", count + still_open)
    return Decision(name, "pass", f"{name} meets every limit.", count + still_open)


def _named(limit: LimitResult) -> str:
    return limit.title.partition(",")[0].lower()


def _scored(run: pd.DataFrame) -> list[list[str]]:
    """What of a run enters a figure, so that the hash is the same whatever the file's form and order."""
    columns = ["case_id", "prediction", "status", "typology", "probability"]
    return run.reindex(columns=columns).astype("string").fillna("").to_numpy().T.tolist()
