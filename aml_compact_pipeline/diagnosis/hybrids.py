"""What the model and the reference score together, from answers already given."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.diagnosis.outcomes import Runs, flagged, illicit, reference_of, run_of
from aml_compact_pipeline.diagnosis.results import Estimated, Estimates, Hybrid
from aml_compact_pipeline.release import Release, labelling_of
from aml_compact_pipeline.scoring import FAILED, Score, failures_of, score_runs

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
    if certain[illicit(cases)].all() and not cases["stratum"].str.startswith("review").any():
        found.append(Route("doubt_triage", "Doubt Triage", certain & ~flags, uses_labels=True))
    return found


def hybrids(
    release: Release, runs: Runs, interval: str | None = None, cases: pd.DataFrame | None = None
) -> list[Hybrid]:
    """Weighted scores of the reference alone and of each route. Doubt Triage is followed by its control.

    `cases` are those of the runs, where they were stopped before the end of the release's.
    """
    cases = release.cases if cases is None else cases
    reference = reference_of(release, cases)
    everything, nothing = np.ones(len(cases), bool), np.zeros(len(cases), bool)

    def scored(route: Route, answers: list[tuple[np.ndarray, np.ndarray]]) -> Hybrid:
        joint = []
        for flags, failed in answers:
            run = run_of(cases, np.where(route.asked, flags, reference.flagged))
            run.loc[route.asked & failed, ["prediction", "status"]] = [pd.NA, FAILED]
            joint.append(run)
        return {
            "name": route.name,
            "description": route.description,
            "uses_labels": route.uses_labels,
            "routed_rows": float(cases["ht_weight"].to_numpy() @ route.asked),
            **estimates(score_runs(cases, joint, interval=interval, design=release.manifest.design)),
        }

    rows = [scored(Route("reference", f"The {reference.name} alone", nothing), [(everything, nothing)])]
    # Its figures on the whole partition are known, and the leaderboard shows the same ones.
    exact = next((each.exact for each in release.manifest.baselines if each.name == reference.name), None)
    if exact and not labelling_of(release.manifest).any_unknown:
        rows[0]["precision"], rows[0]["recall"], rows[0]["f1"] = (
            Estimated(value=exact[name], low=exact[name], high=exact[name])
            for name in ("precision", "recall", "f1")
        )
    answers = list(zip(map(flagged, runs), failures_of(runs), strict=True))
    for route in routes(release, cases):
        rows.append(scored(route, answers))
        if route.uses_labels:
            control = Route(f"{route.name}_control", "Its control: always illicit", route.asked, True)
            rows.append(scored(control, [(everything, nothing)]))
    return rows


def estimates(score: Score) -> Estimates:
    precision, recall, f1 = (
        Estimated(value=None if math.isnan(each.value) else each.value, low=each.low, high=each.high)
        for each in (score.precision, score.recall, score.f1)
    )
    return {"precision": precision, "recall": recall, "f1": f1}
