"""`lm_eval_folder/` is as 38be512 exported it, from the dozen cases of the tests' small release."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from aml_compact_pipeline_tests.evaluation.stand_in import flags, stand_in

FOLDER = Path(__file__).parent / "lm_eval_folder"


def test_the_harness_still_runs_it(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shutil.copytree(FOLDER, tmp_path / "task")
    with stand_in() as server:
        script = f"""
import json
from lm_eval import simple_evaluate
from lm_eval.tasks import TaskManager

results = simple_evaluate(
    "local-chat-completions", "model=stand-in,base_url={server.url}/chat/completions", ["aml_compact_small"],
    task_manager=TaskManager(include_path="task", include_defaults=False),
    apply_chat_template=True, torch_random_seed=None,
)
json.dump(results["results"]["aml_compact_small"], open("figures.json", "w"))
"""
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    figures = json.loads((tmp_path / "figures.json").read_text())
    cases = pd.read_parquet(FOLDER / "cases.parquet")
    flagged = cases[cases["prompt"].map(flags) == 1]
    hits = flagged["ht_weight"] @ flagged["label"]
    f1 = 2 * hits / (flagged["ht_weight"].sum() + cases["label"].sum())
    assert figures["recall,none"] == pytest.approx(hits / cases["label"].sum())
    # Eight sampled cases are too few for an estimate of F1, so only its interval is given.
    assert 0 < figures["f1_low,none"] < f1 < figures["f1_high,none"] and pd.isna(figures["f1,none"])
    assert figures["non_answers,none"] == 0
