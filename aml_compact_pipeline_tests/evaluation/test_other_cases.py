"""Cases other than a release's test split."""

import json
from collections import Counter

import inspect_ai
import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline.scoring import saved_evaluations
from aml_compact_pipeline.scoring.api import score
from aml_compact_pipeline_tests.evaluation.small_release import f1_by_hand, sequential_release, small_release
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL, flags
from aml_compact_pipeline_tests.evaluation.test_server import ask

WEIGHTS = ["case_id", "label", "stratum", "ht_weight"]


def test_a_table_with_prompts_in_a_second_one_is_asked_resumed_and_scored(small, serve, cli):
    small.cases[WEIGHTS].assign(prompt="The target is not marked here.").to_csv("my cases.csv", index=False)
    prompts = small.cases[["case_id"]].assign(evaluation_prompt=small.cases["prompt"])
    prompts[::-1].to_parquet("prompts.parquet")
    server = serve()
    command = (
        "eval",
        "my cases.csv",
        "--prompts",
        "prompts.parquet",
        "--model",
        MODEL,
        "--base-url",
        server.url,
    )
    assert "PARTIAL: 5 of 12" in cli(*command, "--limit", 5)[1]
    result = json.loads(cli(*command, "--json")[1])
    assert (result["asked"], result["f1"]["value"]) == (7, f1_by_hand(small, flags))
    assert server.asked == Counter(small.cases["prompt"])
    assert score("my cases.csv", result["files"]).to_dict()["f1"] == result["f1"]


def test_a_table_stays_on_this_machine_unless_allowed(small, serve, monkeypatch):
    server, cases = serve(), small.cases[[*WEIGHTS, "prompt"]].assign(order=range(12))
    monkeypatch.setattr("aml_compact_pipeline.evaluation.local.on_loopback", lambda url: False)
    monkeypatch.setenv("LOCAL_API_KEY", "none")
    with pytest.raises(UserError, match=r"plain table.*allow_remote_models"):
        ask(cases, server)
    assert not server.asked
    assert ask(cases, server, allow_remote_models=True).score.f1.value == f1_by_hand(small, flags)


def test_a_faulty_table_is_refused_before_anything_is_asked(small):
    cases = small.cases[[*WEIGHTS, "prompt"]]
    for table, options, message in (
        (cases[WEIGHTS], {}, "--prompts FILE"),
        (cases[WEIGHTS], {"prompts": cases[1:]}, "1 missing"),
        (cases[WEIGHTS], {"prompts": pd.concat([cases, cases[:1]])}, "table of prompts"),
        (cases.assign(prompt=cases["prompt"].mask(cases.index == 3)), {}, "empty prompt for 1"),
        (cases.assign(ht_weight=-1), {}, "ht_weight"),
        (cases, {"variant": "few-shot"}, "needs a release"),
        (cases, {"split": "train"}, "no splits"),
        (small, {"prompts": cases}, "--variant"),
    ):
        with pytest.raises(UserError, match=message):
            evaluate(table, MODEL, dry_run=True, **options)


def test_a_split_s_answers_lie_apart_and_a_name_is_one_predictor_in_all(home, serve):
    release, server = small_release(home, splits=True), serve()
    validation = ask(release, server, split="validation", name="ours")
    assert validation.score.f1.value == f1_by_hand(release.split("validation"), flags)
    assert saved_evaluations(home, release) == {}
    with pytest.raises(UserError, match="another --name"):
        ask(release, server, name="ours", temperature=1)
    assert ask(release, server, name="ours").spending.asked == 12
    train = ask(release, server, split="train", name="ours")
    assert train.score.recall.value == validation.score.recall.value
    assert train.score.f1.low < validation.score.f1.value < train.score.f1.high
    assert "--split validation" in ask(release, server, name="ours", probe=True).run_warnings[0]


def test_the_inspect_task_takes_a_split(home, serve, monkeypatch):
    release, server = small_release(home, splits=True), serve()
    monkeypatch.setenv("LOCAL_API_KEY", "made-up")
    [log] = inspect_ai.eval(
        "aml_compact_pipeline/cases", model=MODEL, model_base_url=server.url,
        task_args={"release": "small", "split": "validation"}, display="none", ctl_server=False,
    )  # fmt: skip
    f1 = log.results.scores[0].metrics["f1"].value
    assert f1 == f1_by_hand(release.split("validation"), flags)
    assert score(release, log.location, split="validation").f1.value == f1
    with pytest.raises(UserError, match="validation"):
        score(release, log.location)
    with pytest.raises(UserError, match="scored only when whole"):
        ask(release, server, split="validation", until_width=0.1)


def test_a_sequential_table_is_asked_until_it_beats_a_saved_name(home, serve):
    cases = sequential_release(home).cases[[*WEIGHTS, "stratum_population", "order", "prompt"]]
    illicit = set(cases.query("label == 1")["prompt"])
    ask(cases, serve(lambda prompt, attempt: "Not Suspicious"), name="blind", max_cases=300)
    server = serve(lambda prompt, attempt: "Suspicious" if prompt in illicit else "Not Suspicious")
    goal = ask(cases, server, until_decided="blind", max_cases=300).goal
    assert goal.reached and goal.difference.low > 0
