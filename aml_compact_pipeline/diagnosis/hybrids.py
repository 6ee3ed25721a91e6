"""What the model scores when it judges only some rows: behind the gate, or beside the reference."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import Drawn, Figure, TextTable, count, percent
from aml_compact_pipeline.diagnosis.outcomes import Runs, illicit, reference_of
from aml_compact_pipeline.estimation import Entrant, Metric, Question
from aml_compact_pipeline.release import Release, labelling_of
from aml_compact_pipeline.scoring import Benchmark, ends


@dataclass(frozen=True)
class Routing:
    """The model's verdict stands on the cases `asked`, and the reference's on all others."""

    name: str
    description: str
    asked: np.ndarray
    uses_labels: bool = False
    lowest: float = -np.inf
    """No row with a lower score is flagged."""


def routes(release: Release, cases: pd.DataFrame) -> list[Routing]:
    threshold, flags = release.manifest.threshold, reference_of(release, cases).flagged
    either, both = Routing("or", "Flagged by either", ~flags), Routing("and", "Flagged by both", flags)
    if threshold is None:
        return [either, both]
    found = [either, replace(both, lowest=threshold)]
    score = cases["score"].to_numpy(float)
    gates = {"gate_half": (threshold / 2, threshold), "gate_tenth": (threshold / 10, threshold)}
    if score.max() <= 1:  # a user's own scores may be on any scale
        gates["gate_both_sides"] = (threshold / 2, (threshold + 1) / 2)
    for name, (low, high) in gates.items():
        if low < high:
            description = f"Model decides scores {low:.3g} to {high:.3g}"
            found.append(Routing(name, description, (low <= score) & (score < high), lowest=low))
    certain = cases["ht_weight"].to_numpy() == 1
    if certain[illicit(cases)].all() and not release.design.reviewed:
        found.append(Routing("doubt_triage", "Doubt Triage", certain & ~flags, uses_labels=True))
    return found


@dataclass(frozen=True)
class Hybrid:
    name: str
    description: str
    uses_labels: bool
    routed_rows: float
    precision: Metric
    recall: Metric
    f1: Metric


@dataclass(frozen=True)
class Hybrids(Figure):
    """Weighted scores of the reference alone and of each route. Doubt Triage is followed by its control."""

    hybrids: list[Hybrid]
    reference: str = field(repr=False)
    failed: bool = field(repr=False)

    @classmethod
    def of(cls, benchmark: Benchmark, runs: Runs, interval: str | None = None) -> Self:
        """It leaves out a route whose cases the runs have not answered."""
        release, cases, gating = benchmark.release, benchmark.cases, benchmark.gating
        assert release
        reference, own = reference_of(release, cases), benchmark.entrant(runs)
        nothing = np.zeros((1, len(cases)), bool)
        always = Entrant(~nothing, nothing, ~nothing[0])

        def scored(
            route: Routing, model: Entrant, question: Question, others: np.ndarray
        ) -> Iterator[Hybrid]:
            if look := question.reached(model.answered) or question.reached(model.answered | ~route.asked):
                answers = look.answers(np.where(route.asked, model.flags, others), route.asked & model.failed)
                found = look.estimate(answers, interval).stated()
                routed = float(cases["ht_weight"].to_numpy() @ route.asked)
                told = route.name, route.description, route.uses_labels, routed
                yield Hybrid(*told, found.precision, found.recall, found.f1)

        def beside(route: Routing, model: Entrant = own) -> Iterator[Hybrid]:
            """A route that flags nothing outside the gate gets the gate's narrower intervals."""
            inside = gating and gating.passes_all_from(route.lowest)
            question = gating.question if gating and inside else benchmark.alone
            return scored(route, model, question, reference.flagged)

        rows = list(beside(Routing("reference", f"The {reference.name} alone", nothing[0]), always))
        # Its figures on the whole partition are known, and the leaderboard shows the same ones.
        exact = next((each.exact for each in release.manifest.baselines if each.name == reference.name), None)
        if exact and not labelling_of(release.manifest).any_unknown:
            precision, recall, f1 = (Metric(*[exact[name]] * 3) for name in ("precision", "recall", "f1"))
            rows[0] = replace(rows[0], precision=precision, recall=recall, f1=f1)
        if gating:
            route = Routing("gate", "Behind the gate; other rows get no flag", gating.question.needed)
            found = scored(route, own, gating.question, nothing)
            rows += [replace(each, routed_rows=gating.question.rows) for each in found]
        for route in routes(release, cases):
            rows += (hybrids := list(beside(route)))
            if hybrids and route.uses_labels:
                control = Routing(f"{route.name}_control", "Its control: always illicit", route.asked, True)
                rows += beside(control, always._replace(answered=own.answered))
        return cls(rows, reference.name, bool(own.failed.any()))

    def tables(self) -> Iterator[TextTable]:
        rows = (
            {
                "": row.description + " (uses labels)" * row.uses_labels,
                "F1": percent(row.f1.value),
                "95% interval": Drawn(ends(row.f1, self.failed and place > 0), **vars(row.f1)),
                "Precision": percent(row.precision.value),
                "Recall": percent(row.recall.value),
                "Rows routed": count(row.routed_rows),
            }
            for place, row in enumerate(self.hybrids)
        )
        yield TextTable.of(rows, "Hybrids")

    def sentences(self) -> Iterator[str]:
        yield (
            f"The model judges the rows routed to it, and the {self.reference} all others, unless a line "
            "says that they get no flag."
        )
        if any(row.uses_labels for row in self.hybrids):
            yield (
                "Doubt Triage uses labels: every illicit case has weight 1 because it is illicit. "
                "It cannot be deployed, and a model adds nothing to it unless it beats the control, "
                "which asks no model."
            )
