"""What an unattended build says of a bank's release: each limit of the model in use, drift and groups."""

from dataclasses import dataclass
from typing import Literal

from aml_compact_pipeline.release import LimitSettings, Release
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.validation.cells import brief, number
from aml_compact_pipeline.scoring.validation.committee import sitting_of
from aml_compact_pipeline.scoring.validation.drift import Drift
from aml_compact_pipeline.scoring.validation.fairness import Fairness

NO_DRIFT, GROUPS_ALIKE = "no_drift", "groups_alike"
WATCHED = {
    **{name: f"The model in use passes limits.{name}." for name in LimitSettings.model_fields},
    NO_DRIFT: "No test period has shifted in scores, alert rates or the mix of segments.",
    GROUPS_ALIKE: "No difference is established between groups' false-positive rates, for the model in use.",
}


@dataclass(frozen=True)
class LimitReading:
    outcome: Literal["pass", "fail", "undecided", "found"]
    said: str


def models_of(release: Release) -> list[str]:
    """The bank's own, with that in use first. Failing those, the scores that the release was built on."""
    source = release.manifest.source
    return [each.name for each in source.models] or [source.scorer]


def readings(release: Release) -> dict[str, LimitReading]:
    """Those of `WATCHED` that apply."""
    if not release.is_validated:
        return {}
    benchmark, manifest, found = Benchmark.of(release, texts=False), release.manifest, {}
    subjects = [benchmark.baseline_subject(name, benchmark.interval(None)) for name in models_of(release)]
    if manifest.limits:
        judged = [sitting_of(manifest, each, None).overall().limits for each in subjects]
        for results in zip(*judged, strict=True):
            first = results[0]
            figures = " ".join(
                f"{subject.name}: {each.outcome}, with {brief(each.name, each.finding)}."
                for subject, each in zip(subjects, results, strict=True)
            )
            said = f"{first.title} {number(first.name, first.limit)}. {figures}"
            found[first.name] = LimitReading(first.outcome, said)
    if drifts := {each.name: own for each in subjects if (own := each.figure(Drift))}:
        shifted = any(each.first_shift for each in drifts.values())
        found[NO_DRIFT] = LimitReading("found" if shifted else "pass", " ".join(Drift.findings(drifts)))
    if groups := subjects[0].figure(Fairness):
        found[GROUPS_ALIKE] = LimitReading(
            "found" if groups.differs else "pass", " ".join(groups.sentences())
        )
    return found
