"""Fit the ranked selector's weights on training and validation cases.

    python -m benchmarks.selector_weights DATASET...

A coordinate search raises the datasets' mean evidence recall among the first 20 and 40 transfers. The
attempt of a test row is never read, neither as a target nor as evidence.
"""

import argparse

import numpy as np

from aml_compact_pipeline.contexts.evidence import Attempts
from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.contexts.ranked import RankedSelector, Weights
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.partitions.assignment import TEST, assign_partitions
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.settings import load_settings

DEPTHS = (20, 40)
CASES = 700
STEPS = (1.0, 0.5, 0.2)


def recall_on(ledger):
    graph = Graph.of(ledger, seed=0)
    allowed = assign_partitions(ledger.transactions, "file") != TEST
    attempts = Attempts(ledger.transactions, among=allowed)
    rows = attempts.with_evidence(np.flatnonzero(ledger.transactions["attempt"].is_valid().to_numpy()))
    rows = np.random.default_rng(0).permutation(rows)[:CASES]
    cases = list(zip(rows.tolist(), graph.positions(rows).tolist(), strict=True))

    def recall(weights):
        select = RankedSelector(graph, weights)
        ranked = [(row, graph.row[select(at, len(graph.row), max(DEPTHS))].tolist()) for row, at in cases]
        return np.mean([attempts.recall(row, shown[:depth]) for row, shown in ranked for depth in DEPTHS])

    return recall


def search(recalls):
    def score(weights):
        return np.mean([recall(weights) for recall in recalls])

    best = Weights()
    highest = score(best)
    for step in STEPS:
        for name in Weights._fields:
            for sign in (1, -1):
                while True:
                    value = round(getattr(best, name) + sign * step * (0.25 if name == "inherited" else 1), 2)
                    if value < 0 or (name == "inherited" and value > 1):
                        break
                    trial = best._replace(**{name: value})
                    # Smaller gains are noise, and would push a weight to suit one simulator.
                    if (reached := score(trial)) < highest + 0.0005:
                        break
                    best, highest = trial, reached
        print(f"step {step}: {[round(float(recall(best)), 4) for recall in recalls]} {best}", flush=True)


def load_ledger(dataset):
    home = Home.default()
    return Ledger.load(Build(home, dataset, load_settings(home, dataset)).ensure("transactions").folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("datasets", nargs="+")
    search([recall_on(load_ledger(dataset)) for dataset in parser.parse_args().datasets])
