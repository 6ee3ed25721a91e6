import shutil

import pytest

from aml_compact_pipeline_tests.small import make_build


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "least"), [(None, 0.95), ("paper", 0.92)])
def test_average_precision_on_the_real_slice(shared_data, home, preset, least):
    shutil.copytree(shared_data / "amlworld", home.raw, copy_function=shutil.copyfile)
    summary = make_build(home, name="HI-Slice", preset=preset).ensure("booster_scores").summary
    assert len(summary["models"]) == 10
    assert summary["test_average_precision"] >= least
