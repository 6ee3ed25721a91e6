"""How much of an attempt each format shows at equal budgets, and how much of its text is hubs' clutter.

python -m benchmarks.formats DATASET --tokens 500 1000 1500

Clutter is a line of an account with 200 transfers or more that is neither between the target's two accounts
nor part of its attempt. It is measured on a sample of the rows of each label.
"""

import argparse

import numpy as np

from aml_compact_pipeline.contexts.compact import HUB_TRANSFERS
from aml_compact_pipeline.contexts.evidence import Attempts
from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.contexts.settings import ContextSettings
from aml_compact_pipeline.contexts.tokens import estimate_tokens
from aml_compact_pipeline.contexts.transfer_writer import TransferWriter
from aml_compact_pipeline.partitions.assignment import NAMES, TEST, VALIDATION, assign_partitions
from benchmarks.selector_weights import load_ledger

SAMPLE = 300


def clutter_in(ledger):
    """A function that gives the characters of clutter in a row's context."""
    table = ledger.transactions
    sender, receiver, attempt = (table[name].to_numpy() for name in ("source", "target", "attempt"))
    hub = np.bincount(np.append(sender, receiver)) >= HUB_TRANSFERS

    def clutter(row, context):
        rows, own = np.array(context.rows), [sender[row], receiver[row]]
        related = (attempt[rows] == attempt[row]) | (
            np.isin(sender[rows], own) & np.isin(receiver[rows], own)
        )
        lengths = np.array([len(line) + 1 for line in context.text.splitlines()[1 : 1 + len(rows)]])
        return lengths[(hub[sender[rows]] | hub[receiver[rows]]) & ~related].sum()

    return clutter


def measure(ledger, budgets, formats):
    whole, partition = Graph.of(ledger, seed=0), assign_partitions(ledger.transactions, "file")
    typed = ledger.transactions["attempt"].is_valid().to_numpy()
    label, clutter = ledger.transactions["label"].to_numpy(), clutter_in(ledger)
    for code in (VALIDATION, TEST):
        attempts = Attempts(ledger.transactions, among=partition <= code)
        rows = attempts.with_evidence(np.flatnonzero(typed & (partition == code)))
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(partition == code))
        sample = np.concatenate([shuffled[label[shuffled] == each][:SAMPLE] for each in (0, 1)])
        graph = whole if code == TEST else whole.only(partition <= code)
        for budget in budgets:
            for form in formats:
                settings = ContextSettings(format=form, token_budget=budget)
                writer = TransferWriter(ledger, settings, estimate_tokens, given_graph=graph)
                asked = np.union1d(rows, sample)
                written = dict(
                    zip(asked.tolist(), map(writer.write, graph.positions(asked).tolist()), strict=True)
                )
                recall = np.mean([attempts.recall(row, written[row].rows) for row in rows.tolist()])
                characters = np.mean([len(written[row].text) for row in rows.tolist()])
                hubs, length = np.array(
                    [(clutter(row, written[row]), len(written[row].text)) for row in sample]
                ).T
                print(
                    f"{NAMES[code]} {len(rows)} {form} {budget}: recall {recall:.4f} in {characters:,.0f} "
                    f"characters; clutter {hubs.sum() / length.sum():.1%} of all text, at most "
                    f"{(hubs / length).max():.0%}, over half in {np.mean(hubs > length / 2):.1%} of cases"
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("--tokens", type=int, nargs="+", default=[1500])
    parser.add_argument("--formats", nargs="+", default=["focused", "valued", "compact"])
    options = parser.parse_args()
    measure(load_ledger(options.dataset), options.tokens, options.formats)
