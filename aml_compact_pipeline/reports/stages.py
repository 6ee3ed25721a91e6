"""The diagnosis, the audit and the report of a release's saved evaluations."""

from pathlib import Path
from typing import TYPE_CHECKING

from aml_compact_pipeline.core.files import write_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Summary, Task

if TYPE_CHECKING:
    from aml_compact_pipeline.diagnosis.outcomes import Predictors
    from aml_compact_pipeline.release.read import Release

_NONE_SAVED = {"note": "This release has no complete evaluation yet. Run 'aml-compact eval'."}


def _run_files(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    """Those of every version, since the release's own is not known until it is built."""
    folder = home.evaluations / dataset
    return {path.relative_to(folder).as_posix(): path for path in folder.glob("*/*/run-*.jsonl")}


def _open(task: Task) -> tuple["Release", "Predictors"]:
    from aml_compact_pipeline.diagnosis.inputs import saved_predictors
    from aml_compact_pipeline.release.outputs import release_of

    release = release_of(task)
    return release, saved_predictors(task.home, release)


def _diagnosis(task: Task) -> Summary:
    from aml_compact_pipeline.diagnosis.diagnose import diagnose
    from aml_compact_pipeline.diagnosis.plot import plot_diagnosis

    release, predictors = _open(task)
    if not predictors:
        return _NONE_SAVED
    result = diagnose(release, predictors)
    write_json(task.out / "diagnosis.json", result)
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
    return {key: result[key] for key in ("simulated", "design", "interval")} | {"predictors": rows}


def _trace_audit(task: Task) -> Summary:
    from aml_compact_pipeline.diagnosis.audit import audit_result, audit_sample, lexical_rater
    from aml_compact_pipeline.diagnosis.sheets import export_sheet

    release, predictors = _open(task)
    if not predictors:
        return _NONE_SAVED
    sample = audit_sample(release.cases, predictors)
    result = audit_result(sample, [lexical_rater(sample, release.manifest.typologies)])
    write_json(task.out / "audit.json", result)
    export_sheet(sample, task.out / "sample.csv")
    rates = result["raters"][0]["pass_rates"]
    return {"traces": len(sample), "pass_rates": [{"group": group, **each} for group, each in rates.items()]}


def _report(task: Task) -> Summary:
    from aml_compact_pipeline.reports.page import write_report

    release, predictors = _open(task)
    write_report(release, predictors, task.out / "report.html")
    return {"file": "report.html", "predictors": len(predictors)} | ({} if predictors else _NONE_SAVED)


STAGES = tuple(
    Stage(name, 1, description, run, inputs=("release",), libraries=libraries, outside=_run_files)
    for name, description, run, libraries in (
        ("diagnosis", "Why each evaluated model fails.", _diagnosis, ("scipy", "matplotlib")),
        ("trace_audit", "Lexical checks on a sample of answers, and a sheet to rate.", _trace_audit, ()),
        ("report", "One HTML page of scores, diagnosis and errors.", _report, ("scipy", "networkx")),
    )
)
