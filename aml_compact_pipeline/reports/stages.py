"""The diagnosis, the audit and the report of a release's saved evaluations."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aml_compact_pipeline.core.files import write_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Summary, Task
from aml_compact_pipeline.release import MANIFEST, Release, open_release, release_of

if TYPE_CHECKING:
    from aml_compact_pipeline.diagnosis.outcomes import Predictors


def about(stage: Stage, release: Release) -> Stage:
    """The stage for a release that is already installed, whatever settings made it."""

    def files(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
        return {MANIFEST: release.folder / MANIFEST, **_run_files(home, dataset, settings)}

    return replace(stage, inputs=(), outside=files)


def _run_files(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    """Those of every version, since answers to a smaller release still count once it has grown."""
    folder = home.evaluations / dataset
    paths = (*folder.glob("*/*/run-*.jsonl"), *folder.glob("*/*/stress/twins.jsonl"))
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _open(task: Task) -> tuple[Release, "Predictors", dict[str, Any]]:
    from aml_compact_pipeline.scoring import Benchmark, read_named, saved_in, scorable

    release = open_release(task.files[MANIFEST].parent) if MANIFEST in task.files else release_of(task)
    saved = read_named(release, saved_in(task.home, release, quietly=True))
    predictors = {name: saved[name] for name in scorable(Benchmark.of(release, texts=False), saved)}
    facts = {"release_version": release.version}
    if not predictors:
        name = f"{release.dataset}@{release.version}"
        facts["note"] = f"This release has no complete evaluation yet. Run 'aml-compact eval {name}'."
    return release, predictors, facts


def _diagnosis(task: Task) -> Summary:
    from aml_compact_pipeline.diagnosis import plot_diagnosis
    from aml_compact_pipeline.diagnosis.diagnose import diagnose

    release, predictors, facts = _open(task)
    if not predictors:
        return facts
    result = diagnose(release, predictors, home=task.home)
    write_json(task.out / "diagnosis.json", result.to_dict())
    plot_diagnosis(result, task.out / "diagnosis.png")
    rows = [
        {
            "predictor": name,
            "f1": one["f1"]["value"],
            "f1_low": one["f1"]["low"],
            "f1_high": one["f1"]["high"],
            "unweighted_f1": one["unweighted_f1"],
            "flags_per_illicit_row": one["over_prediction"]["ratio"],
        }
        for name, one in result["predictors"].items()
    ]
    return facts | {key: result[key] for key in ("simulated", "design", "interval")} | {"predictors": rows}


def _trace_audit(task: Task) -> Summary:
    from aml_compact_pipeline.diagnosis import Audit, audit_sample, export_sheet, lexical_rater

    release, predictors, facts = _open(task)
    if not predictors:
        return facts
    sample = audit_sample(release.cases, predictors)
    result = Audit.of(sample, [lexical_rater(sample, release.manifest.typologies)])
    write_json(task.out / "audit.json", result.to_dict())
    export_sheet(sample, task.out / "sample.csv")
    rates = result.raters[0]["pass_rates"]
    return facts | {"traces": len(sample), "pass_rates": [{"group": key, **of} for key, of in rates.items()]}


def _report(task: Task) -> Summary:
    from aml_compact_pipeline.reports.api import usual_cases
    from aml_compact_pipeline.reports.page import write_report

    release, predictors, facts = _open(task)
    write_report(
        release, predictors, task.out / "report.html", max_cases=usual_cases(release), home=task.home
    )
    return {**facts, "file": "report.html", "predictors": len(predictors)}


STAGES = tuple(
    Stage(name, 6, description, run, inputs=("release",), libraries=libraries, outside=_run_files)
    for name, description, run, libraries in (
        ("diagnosis", "Why each evaluated model fails.", _diagnosis, ("matplotlib", "networkx")),
        ("trace_audit", "Lexical checks on a sample of answers, and a sheet to rate.", _trace_audit, ()),
        ("report", "One HTML page of scores, diagnosis and errors.", _report, ("networkx",)),
    )
)
