"""Both questions, against a partition whose every row is known."""

import json
import re

import numpy as np
import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline.diagnosis.diagnose import diagnose
from aml_compact_pipeline.scoring import Benchmark, compare, read_named, score
from aml_compact_pipeline_tests.scoring.made_up import Partition, answer, save_evaluation

GATE = 0.1
PARTITION = Partition(rows=8000, illicit=400)
BEHIND = (-PARTITION.score).argsort().argsort() < GATE * 8000


@pytest.fixture
def made(home):
    return PARTITION.release(home, design="staged", ratio=2, gate=GATE)


def behind(release, look=-1):
    question = Benchmark.of(release, gate=GATE).gating.question
    return release.cases.iloc[question.order[: question.looks[look]]]


def saved(home, release, name, recall, rate, seed=0, cases=None, **entry):
    run = answer(release.cases if cases is None else cases, PARTITION.flags(recall, rate, seed))
    folder = save_evaluation(home, release, name, run.assign(reasoning="a secret of the model"))
    (folder / "predictor.json").write_text(json.dumps({"model": name, "variant": "zero-shot"} | entry))


def test_a_gate_that_is_asked_whole_gives_the_true_figures_of_all_three(made):
    flags = PARTITION.flags(0.8, 0.1)
    gated = score(made, answer(made.cases, flags), gate="10%").gated
    truths = {"own": flags & BEHIND, "flag_all": BEHIND, "boosters": BEHIND & (PARTITION.score >= 0.5)}
    for name, flagged in truths.items():
        figures = gated if name == "own" else getattr(gated, name)
        for metric, truth in PARTITION.figures(flagged).items():
            assert list(vars(getattr(figures, metric)).values()) == pytest.approx([truth] * 3)
    assert gated.recall_given_up.value == pytest.approx((~BEHIND)[PARTITION.label].mean())


@pytest.mark.parametrize("look", [0, -1])
def test_a_run_behind_the_gate_scores_there_and_says_nothing_of_it_alone(cli, made, save, look):
    flags = PARTITION.flags(0.8, 0.1)
    file = save(answer(behind(made, look), flags), "run.csv")
    result = json.loads(cli("score", made.folder, file, "--gate", GATE, "--json")[1])
    gated, alone = (PARTITION.figures(each)["f1"] for each in (flags & BEHIND, flags))
    assert result["gated"]["f1"]["low"] - 1e-9 <= gated <= result["gated"]["f1"]["high"] + 1e-9
    assert result["f1"]["low"] <= alone <= result["f1"]["high"] and result["failed"] == 0
    assert not result["answered_alone"] and not result["bars"] and not result["per_run"]
    assert {result[key]["value"] for key in ("precision", "recall", "f1", "missed")} == {None}
    text = cli("score", made.folder, file, "--gate", GATE)[1]
    assert "how good it is alone is not known" in text and "failed" not in text


def test_a_gate_may_end_among_the_lowest_scores(home):
    tied = Partition(rows=8000, illicit=400)
    tied.score = 1.0 * (tied.score > 0.6)  # As a bank's rules give them.
    release, flags = tied.release(home, design="staged", ratio=2, gate=GATE), tied.flags(0.8, 0.1)
    asked, whole = (
        score(release, answer(each, flags), gate=GATE) for each in (behind(release), release.cases)
    )
    assert tied.score.mean() < GATE and asked.gated.f1 == whole.gated.f1 and not asked.answered_alone


def test_a_further_run_behind_the_gate_counts_there_and_leaves_the_score_alone(made):
    runs = [answer(made.cases, PARTITION.flags(0.8, 0.1)), answer(behind(made), PARTITION.flags(0.6, 0.1, 1))]
    both, each = score(made, runs, gate=GATE), [score(made, run, gate=GATE) for run in runs]
    assert (both.f1, both.runs, both.gated.runs) == (each[0].f1, 1, 2)
    assert both.gated.f1.value == pytest.approx(np.mean([one.gated.f1.value for one in each]))


def test_a_run_with_holes_or_behind_a_narrower_gate_is_refused(made):
    run = answer(made.cases, PARTITION.flags(0.8, 0.1))
    outside = made.cases[made.cases["score_rank"] >= GATE * 8000].sort_values("score_rank")
    for hole in (outside.index[0], behind(made).index[5]):
        with pytest.raises(UserError, match="1 missing"):
            score(made, run.drop(index=hole), gate=GATE)
    with pytest.raises(UserError, match="neither alone nor behind this gate"):
        score(made, run.loc[behind(made).index], gate=0.5)


def test_the_diagnosis_of_such_a_run_agrees_with_its_score(home, release):
    question = Benchmark.of(release).gating.question
    asked = release.cases.iloc[question.order]
    run = asked[["case_id"]].assign(prediction=np.arange(len(asked)) % 3 > 0)
    found, gated = (
        diagnose(release, read_named(release, {"a": run}))["predictors"]["a"],
        score(release, run).gated,
    )
    hybrids = {each["name"]: each["f1"] for each in found["hybrids"]}
    assert found["f1"] == hybrids["gate"] == vars(gated.f1) and "or" not in hybrids
    assert found["over_prediction"]["flagged_rows"] == pytest.approx(run["prediction"] @ asked["ht_weight"])


def test_predictors_that_stopped_at_different_lengths_share_the_tiers(cli, home, made):
    saved(home, made, "good", 0.95, 0.02)
    saved(home, made, "twin", 0.95, 0.02, 1, behind(made))
    saved(home, made, "poor", 0.3, 0.5, 2, behind(made, 0))
    result = json.loads(cli("compare", "made", "--all", "--gate", GATE, "--json")[1])
    assert [*map(sorted, result["tiers"])] == [["good", "twin"], ["poor"]] and result["ranked_by"] == "gated"
    assert sorted(each["established"] for each in result["gated"]["differences"]) == [False, True, True]
    assert result["gated"]["share"] == GATE and result["alone"]["tiers"] == [["good"]]
    text = cli("compare", "made", "--all", "--gate", GATE)[1]
    assert (
        len(re.findall(r"\w+ vs \w+", text)) == 3 and "poor and twin answered only the cases behind" in text
    )
    assert re.search(r"aml-compact eval made@\w+ --name good --runs 4 --gate 0.1", text)
    _, out, err = cli("compare", "made", "--all", "--gate", 0.5, "--json")
    assert json.loads(out)["tiers"] == [["good"]] and "another gate than this: 'poor', 'twin'" in err


def test_a_predictor_with_a_baselines_name_hides_no_reference_that_beats_it(home, made):
    for name, recall in (("ensemble", 0.6), ("poor", 0.2)):
        saved(home, made, name, recall, 0.3)
    result = compare(made, all_saved=True, gate=GATE)
    assert result.gated.line("the boosters").f1.value > result.gated.line("ensemble").f1.value
    assert "ensemble has the highest F1 of your predictors" in result.verdict[0]


def test_a_baseline_has_one_figure_wherever_a_predictor_stopped(made):
    flags = PARTITION.flags(0.8, 0.1)
    early, whole = (score(made, answer(behind(made, look), flags), gate=GATE).gated.bars for look in (0, -1))
    assert [each.title for each in early] == [each.title for each in whole]


def test_it_says_that_the_boosters_lack_the_hindsight_of_a_prompt(release):
    runs = {name: release.cases[["case_id", "prompt_hash"]].assign(prediction=1) for name in "ab"}
    for baselines, rival in (((), "the boosters"), ("ensemble", "ensemble")):
        (note,) = (each for each in compare(release, runs, baselines=baselines).caveats if "past" in each)
        assert f"a and b may see transfers after the target, and {rival} only the past" in note


def test_many_take_a_line_each_and_a_table_of_model_by_variant(cli, home, made):
    for at in range(12):
        entry = {"model": f"m_{at // 3}", "variant": ["few-shot", "zero-shot", "a&b"][at % 3]}
        saved(home, made, f"p{at}", 0.95 - 0.2 * (at // 3), 0.02 + 0.1 * (at // 3), at, **entry)
    result = compare(made, all_saved=True, gate=GATE)
    assert [sorted(int(name[1:]) // 3 for name in tier) for tier in result.tiers] == [
        [k] * 3 for k in range(4)
    ]
    tier = {each.name: each.tier for each in result.leaderboard.places}
    assert all(each.established for each in result.gated.differences if tier[each.first] < tier[each.second])
    (table,) = result.tables()
    assert len(table.rows) == 12 + 2 and "F1 alone" in table.header
    best = result.gated.line("p1")
    assert f"| m\\_0 | {100 * best.f1.value:.1f} \\[1–3\\] |" in result.to_markdown()
    assert result.to_latex().count(r"Model & zero-shot & a\&b & few-shot \\") == 2


def test_the_check_fails_only_for_a_predictor_that_is_established_to_be_worse(cli, home, made):
    saved(home, made, "before", 0.9, 0.05)
    saved(home, made, "again", 0.9, 0.05, 1, behind(made))
    saved(home, made, "broken", 0.6, 0.05, 2, behind(made))

    def check(pair):
        return cli("compare", "made", "--not-worse", pair, "--gate", GATE, "--json")

    assert check("again=before")[0] == check("before=broken")[0] == 0
    code, out, err = check("broken=before")
    (found,) = json.loads(out)["regressions"]
    assert code == 3 and found["worse"] and found["gated"]["high"] < 0 and found["sentence"] in err
    assert "against its own answers" in check("before=before")[2] and check("before")[0] == 1


def test_published_results_score_alike_from_the_hub_and_hold_no_text(cli, hub, small, release, monkeypatch):
    cases, question = release.cases, Benchmark.of(release).gating.question
    for name, asked in (("whole", cases), ("gated", cases.iloc[question.order])):
        flagged = (asked["label"] == 1) ^ (np.arange(len(asked)) % len(name * 2) == len(asked) % 3)
        run = asked[["case_id", "prompt_hash"]].assign(prediction=1 * flagged, answer="a secret", cost=0.25)
        folder = save_evaluation(small, release, name, run)
        entry = {"model": "hf//home/a secret/tuned", "variant": name, "base_url": "http://a secret"}
        (folder / "predictor.json").write_text(json.dumps(entry))
    here = json.loads(cli("compare", "small", "--all", "--json")[1])
    assert cli("publish", "small", "--repo", "team/cases")[0] == 0
    assert "holds no results" in cli("compare", "team/cases:small", "--all")[2]
    code, out, err = cli("publish", "small", "--repo", "team/cases", "--results")
    files = hub.repos["team/cases"].files
    assert code == 0 and not any(b"secret" in body for body in files.values()), err
    monkeypatch.setenv("AML_COMPACT_HOME", str(small.root.parent / "reader"))
    there = json.loads(cli(*out.partition("aml-compact ")[2].split(), "--json")[1])
    assert all(there[key] == here[key] for key in ("tiers", "predictors", "differences"))
    assert there["gated"]["differences"] == here["gated"]["differences"]
    assert {each["model"] for each in there["gated"]["places"]} == {"tuned"}
