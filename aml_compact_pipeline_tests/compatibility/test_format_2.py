"""What users stored under format 2 must open for ever. Never regenerate these files: add a new folder.

`tiny` is a simulated sequential release with splits and a ledger, and the answers of two stand-ins. `bank`
is part of a simulated export, with its mapping, one round of review, and the release that they gave.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from aml_compact_pipeline import build, load_release, score
from aml_compact_pipeline.release.trace import trace
from aml_compact_pipeline_tests.compatibility.stored_settings import as_read_and_as_stored

STORED = Path(__file__).with_name("format_2")


@pytest.fixture(autouse=True)
def stored(home):
    shutil.copytree(STORED, home.root)


@pytest.mark.parametrize(("name", "cases", "rows"), [("tiny", 90, 800), ("bank", 27, 41)])
def test_a_release_opens_whole_and_verifies(cli, name, cases, rows):
    release = load_release(name)
    assert cli("verify", name)[0] == 0
    assert (len(release.cases), release.cases["ht_weight"].sum()) == (cases, pytest.approx(rows))
    for table in (release.features, release.transfers, release.baselines):
        assert set(table["case_id"]) == set(release.cases["case_id"])
    for split in ("train", "validation", "test"):
        assert (
            release.prompts(split=split)["prompt"].tolist() == release.split(split).cases["prompt"].tolist()
        )


def test_every_stored_setting_keeps_its_meaning(home):
    for read, stored in as_read_and_as_stored(home, STORED / "settings.toml", ["tiny", "bank"]):
        assert read == stored


def test_stopped_runs_keep_their_recall_and_interval():
    own, agent = (score("tiny", name) for name in ("own", "agent"))
    assert (own.recall.value, agent.recall.value) == pytest.approx((22 / 30, 27 / 30))
    # They stopped after 21 sampled cases and after one, which are too few for an estimate of F1.
    assert not own.steady and not agent.steady
    assert (own.f1.high, agent.f1.high) == pytest.approx((11 / 15, 9 / 11))
    assert own.to_dict()["cost"] and agent.to_dict()["investigation"]["calls"] == 80
    assert score("tiny", "own", threshold="f1").to_dict()["threshold"]


def test_saved_answers_are_not_asked_again(home, cli):
    template = next(home.evaluations.glob("tiny/*/own/template.jinja"))
    own = ("--name", "own", "--model", "stand-in/rules", "--variant", template, "--confidence", "stated")
    agent = ("--name", "agent", "--model", "openai-api/local/stand-in", "--variant", "investigate")
    left = [
        json.loads(cli("eval", "tiny", *options, "--dry-run", "--json")[1])["requests"]
        for options in (own, (*own, "--split", "validation"), (*agent, "--base-url", "http://127.0.0.1:1/v1"))
    ]
    assert left == [90 - 60, 0, 90 - 40]


def test_the_ledger_gives_the_tools_what_the_saved_transcript_read(home, cli):
    first = pd.read_json(next(home.evaluations.glob("tiny/*/agent/run-1.jsonl")), lines=True).iloc[0]
    read = load_release("tiny").investigate(first["case_id"]).transfers("A1")
    assert json.dumps(str(read))[1:-1] in first["transcript"]
    code, out, _ = cli("show", "tiny", first["case_id"], "--replay", "agent", "--out", home.root / "case.svg")
    assert code == 0 and "I follow it." in out


def test_the_mapping_and_the_review_give_the_same_cases_again(cli):
    columns = ["prompt", "label", "ht_weight", "period"]
    then, now = load_release("bank"), build("bank")
    old, new = (each.cases.sort_values("prompt", ignore_index=True) for each in (then, now))
    pd.testing.assert_frame_equal(old[columns], new[columns])
    for release, cases in ((then, old), (now, new)):
        named = (trace(release, each).ids["customer"] for each in cases["case_id"])
        cases["customer"] = list(named)
    sheet = pd.read_csv(next(STORED.glob("raw/bank_Reviews/*")))
    assert len(old.merge(sheet, on=["case_id", "customer"])) == 20 and old["customer"].equals(new["customer"])
    assert json.loads(cli("diff", then.folder, now.folder, "--json")[1])["answers"]["to_ask"] == 0
    answers = old[["case_id", "prompt_hash"]].assign(prediction=old["label"])
    assert score(then, answers).f1.value == score(now, answers).f1.value == 1
    assert any("reviewed 20 of the 34" in caveat for caveat in score("bank", baseline="alert").caveats)


def test_settings_that_a_release_never_knew_are_read_as_what_its_build_did(cli):
    then = load_release("bank")
    now = build("bank", settings={**then.manifest.settings, "partitions.pool_rows": 0})
    assert json.loads(cli("diff", then.folder, now.folder, "--json")[1])["settings"] == {}
    found = json.loads(cli("reproduce", then.folder, "--json")[1])
    assert [each for each in found["environment"] if each.startswith("The setting")] == []
