"""Every stage, in the order in which data moves."""

import importlib

from aml_compact_pipeline.boosters.stages import BOOSTER_SCORES
from aml_compact_pipeline.features.stages import GRAPH_FEATURES
from aml_compact_pipeline.pipeline.stage import Stage
from aml_compact_pipeline.prompts.stages import CONTEXTS, PROMPTS
from aml_compact_pipeline.release.stages import RELEASE
from aml_compact_pipeline.sampling.stages import CORESET, PARTITIONS, STRATA
from aml_compact_pipeline.sources.stages import TRANSACTIONS

FLOW = (TRANSACTIONS, PARTITIONS, GRAPH_FEATURES, BOOSTER_SCORES, STRATA, CORESET, CONTEXTS, PROMPTS, RELEASE)


def find_stage(name: str) -> Stage:
    for stage in FLOW:
        if stage.name == name:
            return stage
    for module in ("golden.stages", "studies.stages", "prompts.study", "diagnosis.stages"):
        try:
            for stage in importlib.import_module(f"aml_compact_pipeline.{module}").STAGES:
                if stage.name == name:
                    return stage
        except ModuleNotFoundError:
            pass
    raise KeyError(name)
