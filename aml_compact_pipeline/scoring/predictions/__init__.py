"""Reading predictions, from files, DataFrames and saved evaluations."""

from aml_compact_pipeline.scoring.predictions.runs import read_predictors, read_runs

__all__ = ["read_predictors", "read_runs"]
