import pytest

from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.settings import UndeclaredSettingError
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.sampling.settings import CoresetSettings
from aml_compact_pipeline_tests.small import make_build


def reading(read, *declared):
    return Stage("probe", 1, "", lambda task: {"read": read(task.settings)}, settings=declared)


@pytest.mark.parametrize(
    "read",
    [
        lambda settings: settings[CoresetSettings].seed,
        lambda settings: getattr(settings[CoresetSettings], "seed", 0),
        lambda settings: settings[BoosterSettings].trees,
    ],
)
def test_a_stage_cannot_read_a_setting_that_its_key_leaves_out(home, read):
    with pytest.raises(UndeclaredSettingError):
        make_build(home, "coreset.seed=5").ensure(reading(read, "coreset.design"))


def test_a_declared_setting_is_read_and_keys_the_output(home):
    stage = reading(lambda settings: settings[CoresetSettings].seed, "coreset.seed")
    outputs = [make_build(home, f"coreset.seed={seed}").ensure(stage) for seed in (5, 6, 5)]
    assert [(each.summary["read"], each.reused) for each in outputs] == [(5, False), (6, False), (5, True)]


def test_a_dump_holds_only_what_is_declared(home):
    stage = reading(lambda settings: settings.as_json(), "coreset.design")
    assert make_build(home, "coreset.seed=5").ensure(stage).summary["read"] == {
        "coreset": {"design": "staged"}
    }
