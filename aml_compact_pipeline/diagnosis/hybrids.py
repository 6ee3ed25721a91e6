"""What the model and the reference score together, from answers already given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aml_compact_pipeline.diagnosis.outcomes import Runs, flagged, reference_of, run_of
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.scores import score_runs

TRIAGE_CAVEAT = (
    "Doubt Triage uses labels: every illicit case has weight 1 because it is illicit. It cannot be "
    "deployed, and a model adds nothing to it unless it beats the control, which asks no model."
)


@dataclass(frozen=True)
class Route:
    """The model's verdict stands on the cases `asked`, and the reference's on all others."""

    name: str
    description: str
    asked: np.ndarray
    uses_labels: bool = False


def routes(release: Release) -> list[Route]:
    cases, threshold, flags = release.cases, release.manifest.threshold, reference_of(release).flagged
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
    found.append(Route("doubt_triage", "Doubt Triage", certain & ~flags, uses_labels=True))
    return found


def hybrids(release: Release, runs: Runs, interval: str | None = None) -> list[dict[str, Any]]:
    """Weighted scores of the reference alone and of each route. Doubt Triage is followed by its control."""
    cases, reference = release.cases, reference_of(release)

    def scored(route: Route, answers: list[np.ndarray]) -> dict[str, Any]:
        joint = [run_of(cases, np.where(route.asked, flags, reference.flagged)) for flags in answers]
        result = score_runs(cases, joint, interval=interval, design=release.manifest.design)
        return {
            "name": route.name,
            "description": route.description,
            "uses_labels": route.uses_labels,
            "routed_rows": float(cases["ht_weight"].to_numpy() @ route.asked),
            **{metric: result[metric] for metric in ("precision", "recall", "f1")},
        }

    everything = np.ones(len(cases), bool)
    rows = [scored(Route("reference", f"The {reference.name} alone", ~everything), [everything])]
    for route in routes(release):
        rows.append(scored(route, [flagged(run) for run in runs]))
        if route.uses_labels:
            control = Route(f"{route.name}_control", "Its control: always illicit", route.asked, True)
            rows.append(scored(control, [everything]))
    return rows
