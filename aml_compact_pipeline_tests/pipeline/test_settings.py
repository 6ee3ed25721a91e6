import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.pipeline.settings import Settings, load_settings


def test_later_layers_win(home, tmp_path):
    home.raw.mkdir(parents=True)
    (home.raw / "d_Settings.toml").write_text('[coreset]\nseed = 1\nbenign_ratio = 4\ndesign = "banded"')
    (tmp_path / "mine.toml").write_text("[coreset]\nseed = 2\n[contexts]\nseed = 2")
    settings = load_settings(
        home, "d", preset="paper", file=tmp_path / "mine.toml", overrides=["coreset.seed=3"]
    )
    assert settings.coreset.model_dump(exclude_defaults=True) == {
        "design": "paper",
        "benign_ratio": 4,
        "seed": 3,
    }
    assert (settings.contexts.seed, settings.features.feature_set) == (2, "paper")


@pytest.mark.parametrize(
    "saved",
    [
        b"[coreset]\nbenign_ratio = 4\n",
        b"\xef\xbb\xbf# mine\r\n\r\n[Coreset]\r\nBenign-Ratio = '4'\r\n",
        b"coreset.benign_ratio=4.0",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_settings(home, tmp_path, saved):
    (tmp_path / "s.toml").write_bytes(saved)
    assert load_settings(home, "d", file=tmp_path / "s.toml") == Settings(coreset={"benign_ratio": 4})


def test_values_are_read_as_their_setting_s_type(home):
    overrides = ["boosters.seeds=[7, 8]", "contexts.token_budget=null", "hub.repo=1/2", "hub.public=True"]
    settings = load_settings(home, "d", overrides=overrides)
    assert (settings.boosters.seeds, settings.contexts.token_budget) == ((7, 8), None)
    assert (settings.hub.repo, settings.hub.public) == ("1/2", True)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("coreset.sed=5", "Did you mean coreset.seed"),
        ("corset.seed=5", "Did you mean coreset.seed"),
        ("seed=5", "section.key=value"),
        ("coreset.seed", "section.key=value"),
        ("coreset.seed=five", "coreset.seed cannot be 'five'"),
        ("coreset.benign_ratio=nan", "coreset.benign_ratio cannot be"),
        ("coreset.design=best", "'paper' or 'sequential'"),
        ("boosters.seeds=[1,", "Write a list"),
    ],
)
def test_a_mistake_is_named(home, override, message):
    with pytest.raises(UserError, match=message):
        load_settings(home, "d", overrides=[override])


def test_a_file_named_in_a_settings_file_is_found_beside_it_and_recorded_without_its_path(home, tmp_path):
    (tmp_path / "scores.csv").touch()
    (tmp_path / "s.toml").write_text('boosters.scores_file = "scores.csv"')
    settings = load_settings(home, "d", file=tmp_path / "s.toml")
    assert settings.boosters.scores_file == tmp_path / "scores.csv"
    assert Declared(settings, ["boosters.scores_file"]).as_json() == {
        "boosters": {"scores_file": "scores.csv"}
    }


def test_a_mapped_ledger_defaults_to_time_and_the_past_unless_told_otherwise():
    def resolved(settings, **info):
        filled = settings.for_source(SourceInfo(**{"layout": "any"} | info))
        return filled.partitions.method, filled.contexts.past_only

    assert resolved(Settings()) == resolved(Settings(), private=True) == ("file", False)
    assert resolved(Settings(), layout="own") == ("time", True)
    chosen = Settings(partitions={"method": "file"}, contexts={"past_only": False})
    assert resolved(chosen, layout="own") == ("file", False)
