import json
import re
import shlex

import pytest

from aml_compact_pipeline.core.stage import Task
from aml_compact_pipeline.diagnosis.diagnose import diagnose
from aml_compact_pipeline.diagnosis.hybrids import Hybrids
from aml_compact_pipeline.diagnosis.measures import ErrorOverlap, OverPrediction
from aml_compact_pipeline.diagnosis.outcomes import Reference, run_of
from aml_compact_pipeline.diagnosis.typologies import Typologies
from aml_compact_pipeline.reports.stages import STAGES
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline_tests.diagnosis.made_up import made_up_run, saved
from aml_compact_pipeline_tests.small import build


def evaluate(home, release, name, seed, run=1, prefix=""):
    folder = home.evaluations / release.dataset / release.version / name
    return saved(made_up_run(release, seed, false_alarms=0.1 * seed), folder / f"{prefix}run-{run}.jsonl")


def test_the_command_agrees_with_score_and_ranks_three_predictors(release, cli, home):
    paths = [evaluate(home, release, name, seed) for seed, name in enumerate("abc")]
    evaluate(home, release, "unfinished", 4, prefix="partial-")
    result = json.loads(cli("diagnose", release.folder, "--json")[1])
    assert list(result["predictors"]) == ["a", "b", "c"]
    assert result["simulated"] and -1 <= result["rank_correlation"]["kendall"] <= 1
    one, score = result["predictors"]["b"], json.loads(cli("score", release.folder, paths[1], "--json")[1])
    assert one["f1"] == score["f1"]
    assert one["over_prediction"]["ratio"] == pytest.approx(
        one["recall"]["value"] / one["precision"]["value"]
    )
    rows = sum(group["illicit_rows"] + group["benign_rows"] for group in one["error_overlap"])
    assert rows == pytest.approx(score["population"])
    traces = sum(each["traces"] for each in one["grounding"])
    assert traces + one["non_answer_cases"]["overrun"] == score["cases"]


def test_text_shows_doubt_triage_beside_its_control(release, cli, home):
    files = ",".join(str(evaluate(home, release, "a", run, run)) for run in (1, 2))
    code, text, _ = cli("diagnose", release.folder, f"[red]mine={files}")
    assert code == 0 and "[red]mine (means over 2 runs)" in text and "simulated data" in text
    marked = [line for line in text.splitlines() if "(uses labels)" in line]
    assert len(marked) == 2 and "Doubt Triage" in marked[0] and "always illicit" in marked[1]


def test_a_report_of_no_predictions_says_how_to_add_the_saved_ones(release, cli, home, tmp_path):
    evaluate(home, release, "my-model", 1)
    command = ("report", release.folder, "--out", tmp_path / "r.html", "--max-cases", 0)
    arguments = shlex.split(cli(*command)[2].rpartition(" add ")[2].rstrip(".\n"))
    assert "my-model" not in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "leaves out" not in cli(*command, *arguments)[2]
    assert "my-model" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_with_nothing_to_diagnose_the_command_says_what_to_do(release, cli):
    code, _, message = cli("diagnose", release.folder)
    assert code == 1 and "aml-compact eval" in message


@pytest.mark.parametrize(("stage", "made"), [(STAGES[0], "diagnosis.png"), (STAGES[1], "sample.csv")])
def test_a_stage_waits_for_evaluations_and_is_keyed_by_them(release, home, tmp_path, stage, made):
    (tmp_path / "release").symlink_to(release.folder)
    task = Task(home, release.dataset, None, {"release": tmp_path}, tmp_path / "out")
    assert "no complete evaluation" in stage.run(task)["note"]
    path = evaluate(home, release, "a", 1)
    assert list(stage.outside(home, release.dataset, None).values()) == [path]
    assert "note" not in json.loads(json.dumps(stage.run(task), allow_nan=False))
    assert (task.out / made).stat().st_size > 1000


def test_the_paper_s_design_keeps_its_envelope_here_too(small):
    release = build(small, "coreset.design=paper")[0]
    benchmark = Benchmark.of(release)
    runs = benchmark.baseline("ensemble")
    result = diagnose(release, {"a": runs})
    assert result["interval"] == "envelope"
    assert result["predictors"]["a"]["f1"] == vars(benchmark.score(runs, "envelope").f1)


def with_failures(run, failed):
    return run.assign(prediction=run["prediction"].mask(failed), status=run["status"].mask(failed, "error"))


def test_failed_requests_are_missing_data_and_no_misses(release):
    cases = release.cases
    failed = (cases.groupby("stratum").cumcount() % 3 == 1).to_numpy()
    one = diagnose(release, {"m": [with_failures(run_of(cases, cases["label"]), failed)]})["predictors"]["m"]
    assert {row["recall"] for row in one["recall_by_typology"]} <= {1, None}
    assert one["over_prediction"]["ratio"] == pytest.approx(1)
    overlap = {row["group"]: row["illicit_rows"] + row["benign_rows"] for row in one["error_overlap"]}
    assert overlap["both_wrong"] == overlap["only_reference_right"] == 0
    assert sum(overlap.values()) == pytest.approx(cases["ht_weight"].sum())
    assert f"{failed.sum()} of {len(cases)} requests failed" in one["caveats"][0]
    # Whatever the failed requests would have said, each hybrid's interval holds its score.
    for said in (cases["label"], 1 - cases["label"]):
        whole = Hybrids.of(
            Benchmark.of(release), [run_of(cases, cases["label"].mask(failed, said))]
        ).to_dict()["hybrids"]
        for partial, full in zip(one["hybrids"], whole, strict=True):
            assert partial["f1"]["low"] - 1e-9 <= full["f1"]["value"] <= partial["f1"]["high"] + 1e-9


def test_the_range_of_each_rate_is_what_the_failed_requests_could_make_it(release):
    cases = release.cases
    failed = (cases.groupby("stratum").cumcount() % 3 == 1).to_numpy()
    run = with_failures(run_of(cases, cases["label"]), failed)
    over, by_typology = (
        OverPrediction.of(cases, [run]).over_prediction,
        Typologies.of(cases, [run]).recall_by_typology,
    )
    assert len(over["either_way"]) == 5 and any(row["either_way"] for row in by_typology)
    for end in (0, 1):
        whole = [run_of(cases, cases["label"].mask(failed, end))]
        found = OverPrediction.of(cases, whole).over_prediction
        assert found.pop("either_way") == {}
        assert found == pytest.approx({key: ends[end] for key, ends in over["either_way"].items()})
        for row, full in zip(by_typology, Typologies.of(cases, whole).recall_by_typology, strict=True):
            assert row["either_way"].get("recall", [1, 1])[end] == pytest.approx(full["recall"])
    lost = ErrorOverlap.of(cases, [run], Reference("other", cases["label"].to_numpy() == 1)).error_overlap[-1]
    assert lost["group"] == "failed" and lost["illicit_cases"] + lost["benign_cases"] == failed.sum()
    confusion = Typologies.of(cases, [run]).typology_confusion
    assert (
        sum(map(sum, confusion["illicit_cases"])) == (cases["typology"].notna() & (cases["label"] == 1)).sum()
    )


def test_runs_of_different_lengths_are_diagnosed_and_reported(small, cli, tmp_path):
    release = build(small, "coreset.design=sequential", "coreset.benign_ratio=6")[0]
    cases, length = release.cases, len(release.cases) - 40
    long = saved(made_up_run(release, 0), tmp_path / "long.jsonl")
    short = saved(made_up_run(release, 1)[cases["order"] < length], tmp_path / "short.jsonl")
    result = json.loads(cli("diagnose", release.folder, long, short, "--json")[1])["predictors"]
    one, score = result["short"], json.loads(cli("score", release.folder, short, "--json")[1])
    assert (one["cases"], result["long"]["cases"], one["f1"]) == (length, len(cases), score["f1"])
    rows = sum(group["illicit_rows"] + group["benign_rows"] for group in one["error_overlap"])
    assert rows == pytest.approx(score["population"])
    assert cli("audit", release.folder, long, short, "--size", 8)[0] == 0
    assert cli("report", release.folder, long, short, "--out", tmp_path / "r.html", "--max-cases", 5)[0] == 0
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert re.search(rf"Cases\W[^\d]{{0,40}}{length}\b", page)
