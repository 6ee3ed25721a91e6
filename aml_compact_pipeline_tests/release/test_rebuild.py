import shlex

import pytest

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.pipeline.settings import load_settings
from aml_compact_pipeline.release.format import Manifest
from aml_compact_pipeline.release.rebuild import rebuild_command
from aml_compact_pipeline.release.stages import RELEASE

ODD = [
    "source.time_format=%d %b '%y $(date)",
    "source.header=null,Paid to,é",
    'features.units_per_dollar={"US Dollar" = 1, "it\'s" = 0.5}',
    "boosters.seeds=[1, 2]",
    "partitions.test_from=2024-03-01",
    "limits.min_recall=0.8",
]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("AML_COMPACT_HOME", str(tmp_path))
    Home.default().raw.mkdir()
    return Home.default()


def recorded(home, **options):
    return Declared(load_settings(home, "own", **options), RELEASE.settings).as_json()


def followed(home, settings, changes=None):
    words = shlex.split(rebuild_command(Manifest.model_construct(dataset="own", settings=settings), changes))
    assert words[:3] == ["aml-compact", "build", "own"] and set(words[3::2]) <= {"--set"}
    return recorded(home, overrides=words[4::2])


@pytest.mark.parametrize("options", [{}, {"preset": "paper"}, {"overrides": ODD}])
@pytest.mark.parametrize(
    "later", ["", 'preset = "paper"\n[coreset]\nseed = 4\n[limits]\nmin_precision = 0.5']
)
def test_the_command_gives_the_same_settings_whatever_the_settings_file_says_by_then(home, options, later):
    settings = recorded(home, **options)
    (home.raw / "own_Settings.toml").write_text(later)
    assert followed(home, settings) == settings
    changed = followed(home, settings, {"release.ledger": True})
    assert changed == settings | {"release": {"ledger": True}}


def test_a_file_of_scores_is_found_beside_the_raw_files(home):
    (home.raw / "my scores.csv").touch()
    settings = recorded(home, overrides=[f"boosters.scores_file={home.raw / 'my scores.csv'}"])
    assert followed(home, settings) == settings
    assert str(home.raw) in rebuild_command(Manifest.model_construct(dataset="own", settings=settings))
