"""Evidence recall of the valued and compact formats at equal budgets, on validation and on test rows.

python -m benchmarks.formats DATASET --tokens 500 1000 1500
"""

import argparse

import numpy as np

from aml_compact_pipeline.contexts.evidence import Attempts
from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.contexts.settings import ContextSettings
from aml_compact_pipeline.contexts.tokens import estimate_tokens
from aml_compact_pipeline.contexts.transfer_writer import TransferWriter
from aml_compact_pipeline.partitions.assignment import NAMES, TEST, VALIDATION, assign_partitions
from benchmarks.selector_weights import load_ledger


def measure(ledger, budgets):
    whole, partition = Graph.of(ledger, seed=0), assign_partitions(ledger.transactions, "file")
    typed = ledger.transactions["attempt"].is_valid().to_numpy()
    for code in (VALIDATION, TEST):
        attempts = Attempts(ledger.transactions, among=partition <= code)
        rows = attempts.with_evidence(np.flatnonzero(typed & (partition == code)))
        graph = whole if code == TEST else whole.only(partition <= code)
        cases = list(zip(rows.tolist(), graph.positions(rows).tolist(), strict=True))
        for budget in budgets:
            for form in ("valued", "compact"):
                settings = ContextSettings(format=form, token_budget=budget)
                writer = TransferWriter(ledger, settings, estimate_tokens, given_graph=graph)
                written = [(row, writer.write(position)) for row, position in cases]
                recall = np.mean([attempts.recall(row, context.rows) for row, context in written])
                characters = np.mean([len(context.text) for _, context in written])
                print(NAMES[code], len(rows), form, budget, f"{recall:.4f} in {characters:,.0f} characters")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("--tokens", type=int, nargs="+", default=[1500])
    options = parser.parse_args()
    measure(load_ledger(options.dataset), options.tokens)
