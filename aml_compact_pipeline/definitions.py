"""The Dagster code location."""

from aml_compact_pipeline.orchestration import make_definitions

defs = make_definitions()
