import numpy as np
import pytest

from aml_compact_pipeline.contexts.settings import PAPER
from aml_compact_pipeline.partitions.assignment import TEST, assign_partitions
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of


@pytest.mark.slow
def test_default_contexts_hold_more_evidence_in_a_tenth_of_the_text(shared_data):
    folder = shared_data / "amlworld"
    files = {"transactions": folder / "HI-Slice_Trans.csv", "patterns": folder / "HI-Slice_Patterns.txt"}
    ledger = read_dataset(files, SourceSettings())
    typed = ledger.transactions["typology"].is_valid().to_numpy()
    rows = np.flatnonzero(typed & (assign_partitions(ledger.transactions, "file") == TEST))
    ours, paper = (contexts_of(ledger, rows, **way).summary for way in ({}, PAPER))
    assert ours["evidence_recall"] >= max(0.85, paper["evidence_recall"])
    assert ours["characters"] <= paper["characters"] / 10
