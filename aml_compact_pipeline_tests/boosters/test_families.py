"""The list of families. This file is also a fourth family: a logistic regression."""

import subprocess
import sys

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from aml_compact_pipeline.boosters import families, settings
from aml_compact_pipeline_tests.small import build, make_build, simulate_small

SUFFIX = ".npy"
WITHOUT_PYTORCH = """
import importlib.machinery as machinery
find = machinery.PathFinder.find_spec
machinery.PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)
from aml_compact_pipeline.cli import main
main()
"""


def open_data(data):
    return np.arcsinh(data.training.features) / 10


def train(data, opened, settings, seed):
    return LogisticRegression(tol=0.01).fit(opened, data.training.label, data.training.weight)


def save(model, path):
    np.save(path, np.append(model.coef_, model.intercept_))
    return {}


def scorer(path, prepared):
    weights = np.load(path)
    return lambda rows, features: expit(np.arcsinh(features) / 10 @ weights[:-1] + weights[-1])


def test_a_fourth_family_joins_the_ensemble_the_baselines_and_the_card(small, monkeypatch):
    listed = [*families.FAMILIES, families.Family("linear", "Linear", __name__, "scipy")]
    for module in (families, settings):
        monkeypatch.setattr(module, "FAMILIES", listed)
    chosen = "boosters.families=Linear, xgboost"
    release = build(small, chosen)[0]
    scores = pd.read_parquet(make_build(small, chosen).ensure("booster_scores").folder / "scores.parquet")
    assert np.allclose(
        scores["score"], scores[["xgboost_1", "xgboost_2", "linear_1", "linear_2"]].mean(axis=1)
    )
    names = [each.name for each in release.manifest.baselines if each.kind == "booster"]
    assert names == ["ensemble", "xgboost", "linear"]
    card = (release.folder / "README.md").read_text()
    assert "4 XGBoost and Linear models" in card and "depend on the device" not in card


def test_an_unknown_family_is_refused_with_the_choices(small, cli):
    code, _, err = cli("build", "small", "--set", "boosters.families=catboost")
    assert code == 1 and "lightgbm, xgboost, gcpal" in " ".join(err.split())


def test_without_pytorch_the_default_builds_and_gcpal_names_its_extra(home):
    simulate_small(home, rows=4000)

    def run(*options):
        command = [sys.executable, "-c", WITHOUT_PYTORCH, "build", "small", *options]
        return subprocess.run(command, capture_output=True, text=True)

    refused = run("--set", "boosters.families=gcpal")
    assert refused.returncode == 1 and "[gcpal]" in refused.stderr and "Traceback" not in refused.stderr
    assert not list(home.work.glob("small/*/*/stage.json"))
    assert run().returncode == 0
