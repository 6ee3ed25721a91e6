import pytest

from aml_compact_pipeline.orchestration.metadata import describe_stage
from aml_compact_pipeline.pipeline.flow import FLOW
from aml_compact_pipeline_tests.small import make_build
from aml_compact_pipeline_tests.sources.made_up import amlsim, traffic


@pytest.mark.parametrize("public", ["false", "true"])
def test_only_a_public_ledger_is_previewed(home, public):
    home.raw.mkdir(parents=True)
    amlsim(traffic(500)).to_csv(home.raw / "ours_Trans.csv", index=False)
    build = make_build(home, f"source.public={public}", name="ours")
    assert ["preview" in describe_stage(build, stage) for stage in FLOW[:2]] == [public == "true"] * 2
