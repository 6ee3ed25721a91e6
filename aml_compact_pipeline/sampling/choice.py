"""The design and the gate that are in force for a dataset. No test row's outcome enters either."""

from typing import Final, Literal, NamedTuple

import numpy as np

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.stage import Task
from aml_compact_pipeline.partitions import OPEN, TEST, UNLABELLED, count_partitions, partition_of
from aml_compact_pipeline.sampling.designs.design import Sampler
from aml_compact_pipeline.sampling.gates import USUAL_GATE, fitting_gate
from aml_compact_pipeline.sampling.settings import CoresetSettings
from aml_compact_pipeline.sources import ledger_of

ALERTS: Final = "alerts"
ChosenBy = Literal["default", "validation", "setting", "alerts"]
# What `choose` reads.
CHOICE = ("coreset.design", "coreset.gate", "coreset.illicit")


class Choice(NamedTuple):
    sampler: Sampler
    share: float
    """Of the test rows, those behind the gate."""
    chosen_by: ChosenBy


def choose(task: Task, grown: int = 0) -> Choice:
    settings, transactions = task.settings[CoresetSettings], ledger_of(task).transactions
    partition, scores = partition_of(task), task.inputs["booster_scores"]
    sampler, unlabelled = settings.sampler, (scores / UNLABELLED).exists()
    if settings.illicit or unlabelled or (scores / OPEN).exists():
        sampler = sampler.fallback()
    if grown and not sampler.has_gate:
        raise UserError(
            f"coreset.grown is for the staged design, and these cases are drawn by {sampler.name}. "
            "Leave it out, and raise coreset.benign_ratio for more cases."
        )
    if isinstance(settings.gate, float):
        return Choice(sampler.for_gate(settings.gate, grown), settings.gate, "setting")
    share = fitting_gate(count_partitions(transactions, partition))
    sampler = sampler.for_gate(share, grown)
    if settings.gate == ALERTS or unlabelled:
        if alerted := np.mean(transactions["alert"].fill_null(0).to_numpy()[partition == TEST] == 1):
            return Choice(sampler, float(alerted), ALERTS)
        if settings.gate:
            raise UserError(
                "coreset.gate is alerts, and no test row has an alert. Name the alert column in the mapping, "
                "or give a share of rows, such as coreset.gate=0.01."
            )
    return Choice(sampler, share, "default" if share == USUAL_GATE else "validation")
