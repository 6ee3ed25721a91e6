"""The environment and its reward, as a trainer uses them."""

import inspect
import pickle
import re
from collections import Counter
from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from aml_compact_pipeline import UserError, environment, reward_function
from aml_compact_pipeline.contexts.investigation.arguments import TOOLS
from aml_compact_pipeline.contexts.investigation.scripted import follow_money
from aml_compact_pipeline.evaluation.reward import Reward
from benchmarks.environment import policies, state_of

VERDICTS = ["Conclusion: Not Suspicious", "Conclusion: Suspicious"]


@pytest.fixture
def train(release):
    return release.split("train").cases


def flagged(case, case_id, **row):
    case.reset(case_id=case_id, **row)
    case.submit("Suspicious")
    return case.get_reward()


def f1_of_policies(cases, groups):
    """Every policy that knows only a case's group, as flags by case, and the weighted F1 of each."""
    flags = np.array(list(product((0, 1), repeat=groups.max() + 1)))[:, groups]
    weight, label = cases["ht_weight"].to_numpy(), cases["label"].to_numpy()
    return flags, 2 * (flags @ (weight * label)) / (flags @ weight + weight @ label)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 1), st.floats(1, 5000)), max_size=11))
def test_of_all_policies_the_one_with_most_reward_has_the_highest_f1(rows):
    cases = pd.DataFrame([(0, 1, 1.0), *rows], columns=["group", "label", "ht_weight"])
    cases["case_id"] = cases.index.astype(str)
    flags, f1 = f1_of_policies(cases, cases["group"].to_numpy())
    population = SimpleNamespace(split_name="train", cases=cases, typologies=[])

    def best_under(target):
        reward, ids = Reward(population, min(target, 1)), list(cases["case_id"])
        return np.argmax([sum(reward([VERDICTS[flag] for flag in policy], ids)) for policy in flags])

    best = best_under(f1.max())
    assert f1_score(cases["label"], flags[best], sample_weight=cases["ht_weight"]) == pytest.approx(f1.max())
    # Any target that can be reached is reached.
    assert f1[best_under(f1.max() / 2)] >= f1.max() / 2


def test_through_the_tools_setting_the_target_to_the_f1_reached_finds_the_best_policy(release, train):
    groups = pd.qcut(train["score"].rank(method="first"), 12, labels=False).to_numpy()
    flags, f1 = f1_of_policies(train, groups)
    target, seen = 0.01, []
    while target not in seen:
        seen.append(target)
        case = environment(release, target_f1=target)()
        target = min(f1[np.argmax(flags @ [flagged(case, each) for each in train["case_id"]])], 1)
    assert target == f1.max() and len(seen) <= 5


def test_cases_are_drawn_so_that_a_reward_of_one_is_worth_the_weighted_reward(release, train):
    make = environment(release, seed=3)
    case, rows = make(), make.draw(40_000)
    weighted = np.array([flagged(case, each) for each in train["case_id"]])
    t = reward_function(release).target_f1
    assert weighted == pytest.approx(train["ht_weight"] * np.where(train["label"], 2 - t, -t))
    assert [flagged(case, each, drawn=True) for each in train["case_id"]] == list(np.sign(weighted))
    counts, expected = Counter(row["case_id"] for row in rows), 40_000 * abs(weighted) / abs(weighted).sum()
    assert np.all(abs(train["case_id"].map(counts) - expected) < 5 * np.sqrt(expected) + 1)
    assert rows[:50] == environment(release, seed=3).draw(50) != environment(release).draw(50)


@pytest.mark.parametrize("reader", [None, 0.01, 0.999])
def test_the_default_target_is_the_best_f1_known_on_validation(release, reader, monkeypatch):
    baselines = [each.model_copy(update={"validation_f1": reader}) for each in release.manifest.baselines]
    release = replace(release, manifest=release.manifest.model_copy(update={"baselines": baselines}))
    monkeypatch.setattr("aml_compact_pipeline.release.read.open_release", lambda folder: release)
    cases = release.split("validation").cases
    reached = max(
        f1_score(cases["label"], cases["score"] >= cut, sample_weight=cases["ht_weight"])
        for cut in cases["score"][cases["label"] == 1]
    )
    assert reward_function(release).target_f1 == pytest.approx(max(reached, reader or 0))


def test_it_has_the_shape_that_trl_takes(release):
    make = environment(release)
    case, [row] = make(), make.draw(1)
    public = {name for name, _ in inspect.getmembers(type(case), inspect.isfunction) if name[0] != "_"}
    assert public == {"reset", "get_reward", *TOOLS}
    for name, arguments in TOOLS.items():
        tool = getattr(case, name)
        described = re.findall(r"^    (\w+): .", tool.__doc__, re.MULTILINE)
        assert list(inspect.signature(tool).parameters) == described == list(arguments.model_fields)
        assert tool.__name__ == name
    # With no dataset, the rollouts of a group still get one case.
    assert case.reset(**row) == make().reset(prompt=[]) == pickle.loads(pickle.dumps(make))().reset()
    assert str(case.account("A1")).endswith("Calls left: 19.")
    assert not case.account(acount="A1").ok and not case.submit().ok and case.get_reward() == 0


def test_a_case_ends_once_and_only_a_flag_in_time_counts(release, train):
    case, illicit = environment(release, max_calls=2)(), train["case_id"][train["label"] == 1].iloc[0]
    assert flagged(case, illicit) > 0
    case.reset(illicit)
    assert case.get_reward() == 0 and case.submit("Not Suspicious").ok
    assert not case.submit("Suspicious").ok and case.get_reward() == 0
    case.reset(illicit)
    assert [case.account("A1").ok for _ in range(3)] == [True, True, False]
    assert not case.submit("Suspicious").ok and case.get_reward() == 0


def test_giving_no_verdict_can_be_made_to_cost(release, train):
    case, reward = environment(release, no_answer=0.5)(), reward_function(release, no_answer=0.5)
    for case_id in train.groupby("label")["case_id"].first():
        stake = abs(flagged(case, case_id))
        case.reset(case_id)
        assert [case.get_reward(), 0] == reward(["Hmm", VERDICTS[0]], [case_id] * 2) == [-stake / 2, 0]
        assert case.submit("Not Suspicious").ok and case.get_reward() == 0


def test_a_simple_learner_does_better_than_on_plain_accuracy(release):
    case, cases = environment(release, "test")(), release.cases
    states = [case.reset(case_id) and state_of(case) for case_id in cases["case_id"]]
    f1 = {
        name: f1_score(cases["label"], [each in flags for each in states], sample_weight=cases["ht_weight"])
        for name, flags in policies(release, episodes=3000, seed=0).items()
    }
    assert f1["environment"] > f1["accuracy"] > 0


def test_evidence_pays_only_for_choosing_it(release, train):
    case, targets = environment(release, evidence=0.5)(), release.split("train").ledger.targets
    paid = Counter()
    for case_id, label in zip(train["case_id"], train["label"], strict=True):
        plain, true = flagged(case, case_id), set(targets.at[case_id, "same_attempt"])

        def citing(choose, case_id=case_id):
            case.reset(case_id)
            case.transfers("A1", limit=50)
            case.submit("Suspicious", evidence=choose(case.transcript.ids))
            return case.get_reward()

        assert citing(list) == citing(lambda ids: [f"T{n}" for n in range(1, 500)]) == plain
        chosen = citing(lambda ids, true=true: [each for each, at in ids.items() if at in true])
        assert chosen == plain or (label and plain < chosen <= 1.5 * plain)
        paid[label] += chosen > plain
    assert paid[1] >= 5


def test_a_script_for_an_investigation_runs_on_it(release):
    case, case_id = environment(release, "test")(), release.cases["case_id"][0]
    case.reset(case_id)
    follow_money(case)
    follow_money(alone := release.investigate(case_id))
    assert case.transcript.as_text() == alone.transcript().as_text()


def test_a_thousand_open_cases_share_one_ledger(release):
    make = environment(release)
    cases = [make() for _ in range(1000)]
    for case, row in zip(cases, make.draw(1000), strict=True):
        case.reset(**row)
    assert len({id(case._case._view.ledger) for case in cases}) == 1


def test_the_plain_function_gives_the_same_reward(release, train):
    reward, case, ids = reward_function(release), environment(release)(), list(train["case_id"])
    expected = [flagged(case, each) for each in ids]
    for said in (
        "Conclusion: Suspicious",
        [{"role": "assistant", "content": '{"conclusion": "Suspicious"}'}],
    ):
        assert reward(prompts=ids, completions=[said] * len(ids), case_id=ids, trainer_state=None) == expected
    assert reward([VERDICTS[0], "", "Hmm", [{"role": "assistant"}]], ids[:4]) == [0] * 4
    rows = pd.DataFrame(reward.draw(20))
    prompts = release.prompts(split="train").set_index("case_id")["prompt"]
    assert [each[0]["content"] for each in rows["prompt"]] == list(prompts[rows["case_id"]])
    assert set(reward([VERDICTS[1]] * 20, **rows.to_dict("list"))) <= {1, -1}


def test_the_test_split_gives_no_reward(release):
    case, case_id = environment(release, "test")(), release.cases["case_id"][0]
    case.reset(case_id)
    for attempt in (case.get_reward, lambda: reward_function(release, "test")):
        with pytest.raises(UserError, match="test split gives no reward"):
            attempt()
    with pytest.raises(UserError, match="has no such case"):
        environment(release)().reset(case_id)
    with pytest.raises(UserError, match="has no case"):
        reward_function(release)([VERDICTS[1]], [case_id])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda release: environment(release, target_f1=70), "a fraction"),
        (lambda release: environment(release, evidence=-1), "a share"),
        (lambda release: environment(release, variant="zero-shot"), "has no tools"),
        (lambda release: environment(release).draw(0), "whole number"),
        (lambda release: environment(release)().account("A1"), "Call reset"),
        (lambda release: reward_function(release)(["Suspicious"]), "a column case_id"),
    ],
)
def test_mistakes_are_named(release, attempt, message):
    with pytest.raises(UserError, match=message):
        attempt(release)
