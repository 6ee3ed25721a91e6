"""`score` and `compare` on releases, where the manifest has more to say than a table of cases."""

import json
from dataclasses import replace

import pytest

from aml_compact_pipeline import load_release
from aml_compact_pipeline.core.display import print_blocks
from aml_compact_pipeline.scoring.benchmark import Benchmark


def test_a_baseline_has_its_exact_figure_which_its_file_would_only_estimate(cli, release, save):
    baseline = next(each for each in release.manifest.baselines if each.exact)
    file = save(release.baselines.rename(columns={baseline.name: "prediction"})[::-1], "run.csv")
    named, filed = (
        json.loads(cli("score", release.folder, *arguments, "--json")[1])
        for arguments in (("--baseline", baseline.name), (file,))
    )
    assert (filed["version"], filed["simulated"]) == (release.version, True)
    assert set(named["f1"].values()) == {baseline.exact["f1"]} and named["exact"] == baseline.exact
    assert filed["f1"]["low"] < baseline.exact["f1"] <= filed["f1"]["high"]
    assert named["recall"]["value"] == pytest.approx(baseline.exact["recall"])
    assert "The data is simulated" in cli("score", release.folder, file)[1]
    assert repr(baseline.name) in cli("score", release.folder, "--baseline", "nobody")[2]
    compared = json.loads(cli("compare", release.folder, file, "--baseline", baseline.name, "--json")[1])
    assert not compared["differences"][0]["established"]
    assert named["f1"] in [each["f1"] for each in compared["predictors"]]


def test_an_institutions_alerts_stand_beside_every_score(release, capsys):
    first, second = release.manifest.baselines[:2]
    alert = first.model_copy(update={"kind": "alert"})
    benchmark = Benchmark.of(
        replace(release, manifest=release.manifest.model_copy(update={"baselines": [alert, second]}))
    )
    result = benchmark.score(benchmark.baseline(second.name))
    assert [each.f1 for each in result.alerts] == [benchmark.score_baseline(alert.name).f1]
    print_blocks(result.blocks())
    assert f"Alerts: {alert.name}" in capsys.readouterr().out


def test_a_release_of_the_papers_design_keeps_its_envelope(home, partition):
    paper, banded = (Benchmark.of(partition.release(home, design=each)) for each in ("paper", "banded"))
    runs = paper.baseline("ensemble")
    named = [paper.score(runs), paper.score(runs, "guaranteed"), banded.score(banded.baseline("ensemble"))]
    assert [each.interval for each in named] == ["envelope", "guaranteed", "guaranteed"]


def test_the_golden_set_is_a_census_with_results_by_tier(cli, save):
    golden = load_release(json.loads(cli("golden", "--json")[1])["release"])
    perfect = save(golden.cases[["case_id"]].assign(prediction=golden.cases["label"]), "perfect.csv")
    result = json.loads(cli("score", golden.folder, perfect, "--json")[1])
    assert result["f1"] == {"value": 1, "low": 1, "high": 1} and result["golden"]["accuracy"] == 1
    text = cli("score", golden.folder, perfect)[1]
    assert "estimate no population" in text and "HARD" in text
    rules = golden.manifest.baselines[0].name
    (difference,) = json.loads(cli("compare", golden.folder, perfect, "--baseline", rules, "--json")[1])[
        "differences"
    ]
    # A census has no sampling error, so the noise of the answers is all of the interval.
    lead, margin = difference["f1"], difference["answer_margin"]
    assert [lead["low"], lead["high"]] == pytest.approx([lead["value"] - margin, lead["value"] + margin])
    assert lead["low"] > 0
    assert "no budget to change" in cli("plan", golden.folder, "--flag-rate", 0.1, "--width", 0.1)[2]
