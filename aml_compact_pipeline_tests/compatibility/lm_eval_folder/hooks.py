# Written by `aml-compact export`.
from pathlib import Path

from aml_compact_pipeline.evaluation.harness_task import hooks

globals().update(hooks(Path(__file__).parent))
