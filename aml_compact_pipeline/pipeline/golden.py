"""Building the golden release."""

from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home
from aml_compact_pipeline.golden import STAGES
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.run import install_release
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.release import Release


def build_golden(home: Home, settings: Settings) -> Release:
    return install_release(Build(home, GOLDEN_DATASET, settings), STAGES)
