"""What the model and the reference score together, from answers already given."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import Drawn, Figure, TextTable, count, percent
from aml_compact_pipeline.diagnosis.outcomes import Runs, flagged, illicit, reference_of, run_of
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.release import Release, labelling_of
from aml_compact_pipeline.scoring import FAILED, ends, failures_of, score_runs


@dataclass(frozen=True)
class Route:
    """The model's verdict stands on the cases `asked`, and the reference's on all others."""

    name: str
    description: str
    asked: np.ndarray
    uses_labels: bool = False


def routes(release: Release, cases: pd.DataFrame) -> list[Route]:
    threshold, flags = release.manifest.threshold, reference_of(release, cases).flagged
    found = [Route("or", "Flagged by either", ~flags), Route("and", "Flagged by both", flags)]
    if threshold is None:
        return found
    score = cases["score"].to_numpy(float)
    gates = {"gate_half": (threshold / 2, threshold), "gate_tenth": (threshold / 10, threshold)}
    if score.max() <= 1:  # a user's own scores may be on any scale
        gates["gate_both_sides"] = (threshold / 2, (threshold + 1) / 2)
    for name, (low, high) in gates.items():
        if low < high:
            description = f"Model decides scores {low:.3g} to {high:.3g}"
            found.append(Route(name, description, (low <= score) & (score < high)))
    certain = cases["ht_weight"].to_numpy() == 1
    if certain[illicit(cases)].all() and not release.design.reviewed:
        found.append(Route("doubt_triage", "Doubt Triage", certain & ~flags, uses_labels=True))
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
    def of(cls, release: Release, cases: pd.DataFrame, runs: Runs, interval: str | None = None) -> Self:
        reference = reference_of(release, cases)
        always = [(np.ones(len(cases), bool), nothing := np.zeros(len(cases), bool))]

        def scored(route: Route, answers: list[tuple[np.ndarray, np.ndarray]]) -> Hybrid:
            joint = []
            for flags, failed in answers:
                run = run_of(cases, np.where(route.asked, flags, reference.flagged))
                run.loc[route.asked & failed, ["prediction", "status"]] = [pd.NA, FAILED]
                joint.append(run)
            score = score_runs(cases, joint, interval=interval, design=release.design)
            routed = float(cases["ht_weight"].to_numpy() @ route.asked)
            return Hybrid(
                route.name,
                route.description,
                route.uses_labels,
                routed,
                score.precision,
                score.recall,
                score.f1,
            )

        rows = [scored(Route("reference", f"The {reference.name} alone", nothing), always)]
        # Its figures on the whole partition are known, and the leaderboard shows the same ones.
        exact = next((each.exact for each in release.manifest.baselines if each.name == reference.name), None)
        if exact and not labelling_of(release.manifest).any_unknown:
            precision, recall, f1 = (Metric(*[exact[name]] * 3) for name in ("precision", "recall", "f1"))
            rows[0] = replace(rows[0], precision=precision, recall=recall, f1=f1)
        answers = list(zip(map(flagged, runs), failures_of(runs), strict=True))
        for route in routes(release, cases):
            rows.append(scored(route, answers))
            if route.uses_labels:
                control = Route(f"{route.name}_control", "Its control: always illicit", route.asked, True)
                rows.append(scored(control, always))
        return cls(rows, reference.name, bool(failures_of(runs).any()))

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
        yield f"The model decides the rows routed to it, and the {self.reference} all others."
        if any(row.uses_labels for row in self.hybrids):
            yield (
                "Doubt Triage uses labels: every illicit case has weight 1 because it is illicit. "
                "It cannot be deployed, and a model adds nothing to it unless it beats the control, "
                "which asks no model."
            )
