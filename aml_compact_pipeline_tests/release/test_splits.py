import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import UserError, load_release
from aml_compact_pipeline.answers.parser import parse_answer
from aml_compact_pipeline.diagnosis.grounding import GROUNDED, Grounder
from aml_compact_pipeline.sampling.splits import SplitSettings, draw_split
from aml_compact_pipeline_tests.small import build

SHARES = {"train": (0, 0.6), "validation": (0.6, 0.8)}


@pytest.mark.parametrize("name", SHARES)
def test_a_split_stands_for_its_partition_and_shows_no_later_row(built, release, name):
    raw = pd.read_csv(built.raw / "small_Trans.csv")
    start, end = (int(share * len(raw)) for share in SHARES[name])
    label, split = raw["Is Laundering"], release.split(name)
    cases = split.cases
    assert list(cases.columns) == list(release.cases.columns.drop(list(release.design.columns)))
    assert cases["row"].between(start, end - 1).all()
    assert cases["label"].tolist() == label[cases["row"]].tolist()
    assert cases.groupby("label")["ht_weight"].sum().tolist() == pytest.approx(
        label[start:end].value_counts().tolist()
    )
    assert np.concatenate(cases["context_rows"]).max() == split.transfers["row"].max() < end
    assert not set(cases["case_id"]) & set(release.cases["case_id"])
    assert split.split("test").manifest == release.manifest
    assert release.prompts(split=name)["prompt"].tolist() == cases["prompt"].tolist()


def test_weighted_totals_are_unbiased_when_illicit_rows_are_sampled_too():
    rng = np.random.default_rng(0)
    rows, label, score = np.arange(600) * 2, (rng.random(600) < 0.2).astype(int), rng.random(600)
    totals = []
    for seed in range(150):
        cases = draw_split(rows, label, score, SplitSettings(illicit=30, seed=seed), capped=True)
        totals.append((cases["ht_weight"] * cases["score"]).groupby(cases["label"]).sum())
    assert cases["label"].sum() == 30
    assert np.mean(totals, axis=0) == pytest.approx(
        [score[label == 0].sum(), score[label == 1].sum()], rel=0.025
    )


def test_other_test_labels_change_no_byte_of_the_earlier_splits_and_no_answer_of_a_reader(small):
    path, patterns = small.raw / "small_Trans.csv", small.raw / "small_Patterns.txt"
    (small.raw / "small_Simulated.json").unlink()
    census = "coreset.benign_ratio=1000", "contexts.token_budget=200"
    before, _ = build(small, *census)
    header, *lines = path.read_text().splitlines()
    test = int(0.8 * len(lines))
    gone = set(lines[test:])
    flipped = [line[:-1] + str(1 - int(line[-1])) for line in lines[test:]]
    path.write_text("\n".join([header, *lines[:test], *flipped, ""]))
    patterns.write_text("\n".join(line for line in patterns.read_text().splitlines() if line not in gone))
    after, _ = build(small, *census)

    def earlier(release):
        return {
            name: value
            for name, value in release.manifest.files.items()
            if "train" in name or "valid" in name
        }

    assert len(earlier(before)) == 4
    assert earlier(before) == earlier(after)
    assert before.cases["label"].sum() + after.cases["label"].sum() == len(lines) - test
    old, new = (
        each.baselines.set_index("case_id").sort_index()[["reader", "pair_reader"]]
        for each in (before, after)
    )
    pd.testing.assert_frame_equal(old, new)
    assert old["reader"].nunique() == 2


def test_a_release_without_splits_says_why(small, cli, tmp_path):
    old = Path(__file__).parents[1] / "compatibility" / "format_1" / "releases" / "tiny"
    with pytest.raises(UserError, match="A format 1 release holds only test cases"):
        load_release(old).split("validation")
    release, _ = build(small, "splits.illicit=0")
    assert (release.splits, "reader" in release.baselines) == (["test"], False)
    code, _, err = cli("prompts", "small", "--split", "train", "--out", tmp_path / "train.jsonl")
    assert (code, "splits.illicit above 0" in err) == (1, True)
    with pytest.raises(UserError, match="There is no split 'dev'"):
        release.split("dev")


@pytest.mark.parametrize("variant", ["zero-shot", "typology-first", "json"])
def test_each_generated_answer_is_right_and_grounded(release, cli, tmp_path, variant):
    path, split = tmp_path / "chat.jsonl", release.split("train")
    options = ["--format", "chat", "--variant", variant, "--out", path]
    assert "explanations are generated" in cli("prompts", release.folder, "--split", "train", *options)[1]
    chats, grounder = [json.loads(line) for line in path.read_text().splitlines()], Grounder(split)
    prompts, ids = split.prompts(variant)["prompt"], split.cases["case_id"].tolist()
    chats.sort(key=lambda chat: ids.index(chat["case_id"]))
    for chat, case, prompt in zip(chats, split.cases.itertuples(), prompts, strict=True):
        question, answer = chat["messages"]
        assert question == {"role": "user", "content": prompt}
        assert (answer["role"], chat["explanation"], chat["case_id"]) == (
            "assistant",
            "generated",
            case.case_id,
        )
        parsed = parse_answer(answer["content"], release.manifest.typologies)
        assert (parsed.prediction, parsed.typology or "none") == (
            case.label,
            "none" if pd.isna(case.typology) else case.typology,
        )
        explanation = json.loads(answer["content"])["explanation"] if variant == "json" else answer["content"]
        assert grounder.check(case.case_id, explanation)[0] == GROUNDED
    assert any("It belongs with" in chat["messages"][1]["content"] for chat in chats)
    code, _, err = cli("prompts", release.folder, *options)
    assert (code, "Add --split train" in err) == (1, True)


def test_a_probe_of_test_cases_says_what_it_costs(release, cli, tmp_path):
    probe = ["prompts", release.folder, "--probe", "--out", tmp_path / "probe.csv"]
    assert "voids the interval. Probe with --split validation" in cli(*probe)[1]
    assert "voids" not in cli(*probe, "--split", "Validation")[1]
    assert set(pd.read_csv(probe[-1])["case_id"]) <= set(release.split("validation").cases["case_id"])


def test_the_prompts_say_how_rare_laundering_was_in_training(built, release):
    label = pd.read_csv(built.raw / "small_Trans.csv")["Is Laundering"][:4800]
    sentence = f"about 1 in {round(1 / label.mean(), -1):.0f} transfers"
    for prompts in (release.prompts(), release.prompts("few-shot"), release.prompts(split="train")):
        assert prompts["prompt"].str.contains(sentence).all()
