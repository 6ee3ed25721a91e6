"""A case's place in what is handed out says nothing of its label."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from aml_compact_pipeline.evaluation.inspect_task import cases as inspect_task
from aml_compact_pipeline_tests.evaluation.test_server import ask
from aml_compact_pipeline_tests.scoring.made_up import Partition


def tells_nothing(release, ids):
    label = release.cases.set_index("case_id")["label"][list(ids)]
    return 0 < label.mean() < 0.5 and roc_auc_score(label, range(len(label))) == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("design", ["banded", "sequential"])
def test_cases_stored_with_the_illicit_first_are_handed_out_shuffled(home, cli, serve, tmp_path, design):
    release = Partition().release(home, design=design)
    assert not tells_nothing(release, release.cases["case_id"])
    cli("prompts", "made", "--out", tmp_path / "prompts.csv")
    cli("export", "made", "--out", tmp_path / "task")
    trial = ask(release, serve(), limit=80)
    for ids in (
        pd.read_csv(tmp_path / "prompts.csv")["case_id"],
        pd.read_parquet(tmp_path / "task" / "cases.parquet")["case_id"],
        [sample.id for sample in inspect_task("made").dataset],
        pd.read_json(trial.folder / "replies.jsonl", lines=True)["case_id"],
    ):
        assert tells_nothing(release, ids)


def test_the_inspect_task_shuffles_a_prefix(home):
    release = Partition().release(home, design="sequential")
    ids = [sample.id for sample in inspect_task("made", max_cases=400).dataset]
    assert set(ids) == set(release.cases.query("order < 400")["case_id"]) and tells_nothing(release, ids)
