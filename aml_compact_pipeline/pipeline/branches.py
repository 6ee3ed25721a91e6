"""The stages that a build does not run: the studies, the diagnosis and the golden set."""

from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home
from aml_compact_pipeline.golden import stages as golden
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.run import install_release
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.reports import stages as diagnosis
from aml_compact_pipeline.studies import stages as studies

STUDIES = (*studies.STAGES, studies.EVIDENCE)
DIAGNOSIS = diagnosis.STAGES
GOLDEN = golden.STAGES


def build_golden(home: Home, settings: Settings) -> Release:
    return install_release(Build(home, GOLDEN_DATASET, settings), GOLDEN)
