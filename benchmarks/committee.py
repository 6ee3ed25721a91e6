"""How often the committee's long-run interval covers the long-run figure, over fresh simulated periods.

python -m benchmarks.committee --draws 1000
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.validation.findings import Cell, Measurer

RECALL, FALSE_ALERTS, BENIGN = 0.8, 20, 300


class World(NamedTuple):
    """An attempt has a geometric number of rows, all found or all missed. Every benign row is a case."""

    attempts: int
    size: float
    sampled: float = 1
    """The share of illicit rows that are cases."""
    party: int = 1
    """The benign rows of one party, which are flagged together."""


WORLDS = {
    "11 lone rows": World(11, 1),
    "60 lone rows": World(60, 1),
    "10 attempts of 8 rows": World(10, 8),
    "40 attempts of 8 rows": World(40, 8),
    "40 attempts of 30 rows, a tenth sampled": World(40, 30, 0.1),
    "60 lone rows, and false alerts by parties of 10": World(60, 1, party=10),
}


def period(world, random):
    sizes = random.geometric(1 / world.size, max(random.poisson(world.attempts), 1))
    rows = np.repeat(np.arange(len(sizes)), sizes)
    attempt = random.permutation(rows)[: max(round(world.sampled * len(rows)), 1)]
    party = np.arange(BENIGN) // world.party
    found, false = random.random(len(sizes)) < RECALL, (random.random(BENIGN) < FALSE_ALERTS / BENIGN)[party]
    counts = [len(attempt), BENIGN]
    cases = pd.DataFrame(
        {
            "case_id": np.arange(sum(counts)).astype(str),
            "label": np.repeat([1, 0], counts),
            "stratum": np.repeat(["illicit", "others"], counts),
            "stratum_population": np.repeat([len(rows), BENIGN], counts),
            "ht_weight": np.repeat([len(rows) / len(attempt), 1], counts),
            "party": np.r_[BENIGN + attempt, party],
        }
    )
    return Tally.of(cases, [cases[["case_id"]].assign(prediction=np.r_[found[attempt], false].astype(int))])


def coverage(world, draws):
    illicit, random = world.attempts * world.size, np.random.default_rng(0)
    alerts = RECALL * illicit + FALSE_ALERTS
    truth = {"alerts": alerts, "precision": RECALL * illicit / alerts, "recall": RECALL}
    truth["missed"] = (1 - RECALL) * illicit
    covered = dict.fromkeys(truth, 0)
    for _ in range(draws):
        tally = period(world, random)
        every = np.ones(len(tally.cases), bool)
        measurer, flagged = Measurer(tally, every), Cell(True, "all", every)
        found, missed = Cell(True, "illicit", every), Cell(False, "illicit", every)
        findings = (
            measurer.as_rate(measurer.rows(flagged), 1, flagged),
            measurer.share(found, Cell(True, "benign", every)),
            measurer.share(found, missed),
            measurer.as_rate(measurer.rows(missed), 1, missed),
        )
        for name, finding in zip(truth, findings, strict=True):
            covered[name] += finding.alike.low <= truth[name] <= finding.alike.high
    return {name: count / draws for name, count in covered.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--draws", type=int, default=400)
    draws = parser.parse_args().draws
    print("| Periods with | Alerts | Precision | Recall | Missed |\n|---|---:|---:|---:|---:|")
    for title, world in WORLDS.items():
        print(
            f"| {title} | {' | '.join(f'{each:.1%}' for each in coverage(world, draws).values())} |",
            flush=True,
        )
