import pytest

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.pipeline import build_golden
from aml_compact_pipeline.pipeline.settings import Settings


@pytest.fixture(scope="session")
def golden(tmp_path_factory):
    return build_golden(Home(tmp_path_factory.mktemp("golden")), Settings())
