import numpy as np
import pytest
from sklearn.metrics import f1_score

from aml_compact_pipeline.diagnosis.hybrids import Hybrids, routes
from aml_compact_pipeline.diagnosis.outcomes import run_of
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring import Benchmark
from aml_compact_pipeline_tests.diagnosis.made_up import made_up_run


def test_each_hybrid_agrees_with_scikit_learn(release):
    cases, threshold, run = release.cases, release.manifest.threshold, made_up_run(release, 0)
    model, score = run["prediction"].fillna(0) == 1, cases["score"]
    booster, certain = score >= threshold, cases["ht_weight"] == 1
    expected = {
        "reference": booster,
        "gate": model & (cases["score_rank"] < round(release.gate.share * cases["ht_weight"].sum())),
        "or": booster | model,
        "and": booster & model,
        "gate_half": booster | (model & (score >= threshold / 2)),
        "gate_tenth": booster | (model & (score >= threshold / 10)),
        "gate_both_sides": (score >= (1 + threshold) / 2) | (model & (score >= threshold / 2)),
        "doubt_triage": booster | (model & certain),
        "doubt_triage_control": booster | certain,
    }
    found = Hybrids.of(Benchmark.of(release), [run]).to_dict()["hybrids"]
    assert [row["name"] for row in found] == list(expected)
    exact = next(each.exact["f1"] for each in release.manifest.baselines if each.name == "ensemble")
    assert found[0]["f1"] == {"value": exact, "low": exact, "high": exact}
    for row, flags in list(zip(found, expected.values(), strict=True))[1:]:
        f1 = f1_score(cases["label"], flags.to_numpy(int), sample_weight=cases["ht_weight"])
        assert row["f1"]["value"] == pytest.approx(f1)


def test_flagging_everything_equals_the_control_of_doubt_triage(release):
    cases = release.cases
    *_, triage, control = Hybrids.of(Benchmark.of(release), [run_of(cases, np.ones(len(cases)))]).hybrids
    assert triage.f1 == control.f1
    assert triage.uses_labels and control.uses_labels


def test_only_routes_so_marked_change_with_labels_and_weights(release):
    altered = Release(release.folder, release.manifest)
    altered.cases[["label", "ht_weight"]] = release.cases[["label", "ht_weight"]].to_numpy()[::-1]
    for route, other in zip(routes(release, release.cases), routes(release, altered.cases), strict=True):
        assert np.array_equal(route.asked, other.asked) != route.uses_labels
