from aml_compact_pipeline_tests.scoring.conftest import cases  # noqa: F401
