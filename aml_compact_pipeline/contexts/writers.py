"""The writer that suits a ledger's cases."""

from collections.abc import Mapping

import numpy as np

from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.contexts.node_writer import NodeWriter
from aml_compact_pipeline.contexts.period_writer import PeriodWriter
from aml_compact_pipeline.contexts.settings import ContextSettings, PromptSettings
from aml_compact_pipeline.contexts.tokens import token_counter
from aml_compact_pipeline.contexts.transfer_writer import TransferWriter
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.subjects import has_subjects

Writer = NodeWriter | PeriodWriter | TransferWriter


def open_writer(
    ledger: Ledger, settings: ContextSettings, prompts: PromptSettings, units_per_dollar: Mapping[str, float]
) -> Writer:
    if settings.past_only is None:
        settings = settings.model_copy(update={"past_only": ledger.info.mapped})
    count = token_counter(prompts.tokenizer)
    if ledger.info.unit == "node":
        return NodeWriter(ledger, settings, count)
    if has_subjects(ledger.info):
        return PeriodWriter(ledger, settings, count, units_per_dollar)
    graph = Graph.of(ledger, settings.seed)
    return TransferWriter(ledger, graph, settings, count, units_per_dollar=units_per_dollar)


def first_drawn(writer: Writer, rows: np.ndarray, count: int) -> np.ndarray:
    """`count` of the rows that a mask marks, in a seeded order that depends on their content."""
    if isinstance(writer, TransferWriter):
        return writer.graph.lowest_draws(rows, count)
    marked = np.flatnonzero(rows)
    return marked[np.argsort(writer.draws(marked), kind="stable")[:count]]
