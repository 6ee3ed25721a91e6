import json
import tomllib

import pytest

from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.boosters.training_data import draw_training_data
from aml_compact_pipeline.boosters.tuning import tune
from aml_compact_pipeline.pipeline.settings import load_settings
from aml_compact_pipeline_tests.boosters.toy import make_toy

POOR = BoosterSettings(trees=8, lightgbm_leaves=2, xgboost_depth=1, lightgbm_rate=0.001, xgboost_rate=0.001)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    toy = make_toy(3000)
    return draw_training_data(
        toy.ledger, toy.partition, toy.write_features(tmp_path_factory.mktemp("f")), POOR
    )


def test_a_search_improves_on_poor_settings_and_repeats(data):
    tuned = tune(data, POOR, 600, trials=4)
    assert tuned.after > tuned.before
    assert tuned == tune(data, POOR, 600, trials=4)
    assert tune(data, POOR.model_copy(update=tuned.values), 600, trials=1).before == tuned.after


def test_a_spent_budget_leaves_the_settings_given(data):
    tuned = tune(data, POOR, 1e-9)
    assert tuned.trials == 1
    assert POOR.model_copy(update=tuned.values) == POOR


def test_the_command_saves_settings_that_a_build_takes(small, cli):
    arguments = ("--trials", 2, "--set", "coreset.seed=4", "--set", "privacy.allow_publishing=true", "--json")
    code, out, _ = cli("tune", "small", *arguments)
    result, path = json.loads(out), small.raw / "small_Tuned.toml"
    assert (code, result["trials"], result["settings"]) == (0, 2, str(path))
    settings = load_settings(small, "other", file=path)
    assert settings.boosters.model_dump().items() >= (result["boosters"] | {"trees": 12}).items()
    assert settings.coreset.seed == 4
    assert "privacy" not in tomllib.loads(path.read_text())
    assert f"build small --settings {path}" in cli("tune", "small", "--trials", 1)[1]


def test_a_users_own_file_is_not_overwritten(small, cli):
    path = small.raw / "small_Settings.toml"
    before = path.read_bytes()
    code, _, err = cli("tune", "small", "--out", path)
    assert (code, path.read_bytes()) == (1, before)
    assert "tune did not write it" in err
