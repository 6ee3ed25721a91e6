"""What users stored under format 1 must open for ever. Never regenerate these files: add a new folder.

They are a simulated release, its settings file, and the answers of the tests' stand-in for a model.
"""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from aml_compact_pipeline import load_release
from aml_compact_pipeline_tests.compatibility.stored_settings import as_read_and_as_stored

STORED = Path(__file__).with_name("format_1")


@pytest.fixture(autouse=True)
def stored(home):
    shutil.copytree(STORED, home.root)


def test_the_release_opens_whole_and_verifies(cli):
    release = load_release("tiny")
    assert cli("verify", "tiny")[0] == 0
    assert (len(release.cases), release.cases["ht_weight"].sum()) == (75, pytest.approx(800))
    for table in (release.features, release.transfers, release.baselines):
        assert set(table["case_id"]) == set(release.cases["case_id"])
    assert release.demonstrations["graph_text"][0] in cli("show", "tiny", "--variant", "few-shot")[1]


def test_every_stored_setting_keeps_its_meaning(home):
    for read, stored in as_read_and_as_stored(home, STORED / "settings.toml", ["tiny"]):
        assert read == stored


def test_saved_answers_score_and_are_not_asked_again(home, cli):
    run = next(home.evaluations.glob("tiny/*/stand-in/run-1.jsonl"))
    cases = load_release("tiny").cases.merge(pd.read_json(run, lines=True), on="case_id")
    flagged = cases[cases["prediction"] == 1]
    f1 = 2 * flagged["label"].sum() / (flagged["ht_weight"].sum() + cases["label"].sum())
    assert json.loads(cli("score", "tiny", run, "--json")[1])["f1"]["value"] == pytest.approx(f1)
    model = (
        "--model",
        "openai-api/local/stand-in",
        "--base-url",
        "http://127.0.0.1:1/v1",
        "--name",
        "stand-in",
    )
    assert json.loads(cli("eval", "tiny", *model, "--dry-run", "--json")[1])["requests"] == 0
