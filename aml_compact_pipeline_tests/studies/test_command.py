import json

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.studies.stages import STAGES, study_name

FEW = ("--dataset", "small", "--set", "studies.draws=10", "--set", "studies.held_out_ratios=[2]")


def study(cli, name, *arguments):
    code, out, err = cli("study", name, *FEW, "--json", *arguments)
    assert code == 0, err
    return json.loads(out)["studies"][name]


@pytest.mark.parametrize("name", [study_name(stage) for stage in STAGES])
def test_a_study_saves_its_table_and_plot_and_is_reused(small, cli, tmp_path, name):
    result = study(cli, name, "--out", tmp_path)
    table = pd.read_csv(tmp_path / f"{name}.csv")
    pd.testing.assert_frame_equal(table, pd.DataFrame(result["table"]))
    assert (table["rmse"] + 1e-12 >= table["mae"]).all()
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert study(cli, name)["reused"]
    assert "small (simulated)" in cli("study", name, *FEW)[1]
    if name == "samplers":
        assert len(table) == 9
        assert table["cases"].nunique() == 1


@pytest.mark.parametrize("name", ["samplers", "deviation", "predictors"])
def test_a_study_runs_with_no_ratio_given(small, cli, name):
    assert study(cli, name, "--set", "coreset.benign_ratio=null")["table"]


def test_own_scores_on_another_scale_leave_the_studies_that_need_only_ranks(small, cli, tmp_path):
    rows = len((small.raw / "small_Trans.csv").read_bytes().splitlines()) - 1
    points = np.random.default_rng(0).integers(-50, 50, rows)
    pd.DataFrame({"row": range(rows), "score": points}).to_csv(tmp_path / "mine.csv", index=False)
    own = ("--set", f"boosters.scores_file={tmp_path / 'mine.csv'}")
    assert {line["design"] for line in study(cli, "budget", *own)["table"]} == {"staged", "banded", "uniform"}
    code, _, err = cli("study", "held-out", *FEW, *own)
    assert code == 1
    assert "uses scores of its own" in err


def test_an_unknown_study_is_refused(cli):
    code, _, err = cli("study", "demo")
    assert code == 1
    assert "held-out" in err
    assert "--dataset" in err
