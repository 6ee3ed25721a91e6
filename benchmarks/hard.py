"""What shortcuts and readers score on the hard set, and how recall falls as its launderers hide better.

python -m benchmarks.hard shortcuts [--seeds 0 1 2]
python -m benchmarks.hard hiding docs/images/hiding.png

`shortcuts` scores the default cases, and then 40 benign cases for each illicit one, since a few hundred can
miss a reader's false alarms altogether. It fails if a limit is not kept.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from aml_compact_pipeline import build, estimate
from aml_compact_pipeline.contexts import (
    ContextSettings,
    Follower,
    Tolerance,
    TransferWriter,
    estimate_tokens,
)
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.core.plots import new_figure, save_png
from aml_compact_pipeline.evaluation.stand_in_model import ALMOST_WHOLE_AND_SOON, TargetSigns
from aml_compact_pipeline.simulator import HIDING
from aml_compact_pipeline.sources.simulated import DEMO_ROWS, simulate
from aml_compact_pipeline_tests.simulator.local_booster import local_f1
from aml_compact_pipeline_tests.sources.simulated_files import read_simulated
from benchmarks.selector_weights import load_ledger

LEVELS, BENIGN = (0, 0.25, 0.375, 0.5, 0.75, 1), 4000
RULES = {
    "stand-in/money, which allows 3% and 6 hours": ALMOST_WHOLE_AND_SOON,
    "The same rule with 8% and 14 hours": Tolerance(0.08, 14, 2),
}
LIMITS = {"shortcut": (0, 0.1), "pair_reader": (0, 0.15), "local booster": (0, 0.2), "reader": (0.5, 1)}


def simulated(seed, hiding=HIDING):
    name = f"hard-{seed}-{round(100 * hiding)}"
    simulate(Home.default(), name, DEMO_ROWS, seed, hiding)
    return name


def baselines(release):
    return {name: estimate(release.cases, release.baselines[name].to_numpy()) for name in kinds(release)}


def kinds(release):
    return {each.name: each.kind for each in release.manifest.baselines}


def shortcuts(seeds):
    kept = True
    for seed in seeds:
        name = simulated(seed)
        local = local_f1(read_simulated(Home.default(), name)[0])
        print(f"seed {seed}: local booster {local:.1%}")
        for more in ({}, {"coreset.benign_ratio": 40}):
            release = build(name, {"release.ledger": True} | more)
            f1 = {name: each.f1 for name, each in baselines(release).items()}
            simple = [name for name, kind in kinds(release).items() if kind not in ("booster", "reader")]
            best = max(simple, key=lambda name: f1[name].value)
            print(
                f"  {len(release.cases):,} cases; the best of {len(simple)} shortcuts and scripts is {best}"
            )
            for each in (best, "pair_reader", "ensemble", "reader"):
                print(
                    f"    {each} {f1[each].value:.1%} ({f1[each].low:.1%} to {f1[each].high:.1%})", flush=True
                )
            found = {name: each.value for name, each in f1.items()}
            found |= {"shortcut": found[best], "local booster": local}
            kept &= all(low <= found[name] <= high for name, (low, high) in LIMITS.items())
    return kept


def flagged(name, label, count):
    """The share of some rows of one label that each rule flags, from the text of their default prompts."""
    ledger = load_ledger(name)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(labels(ledger.transactions) == label))[:count]
    writer = TransferWriter(ledger, ContextSettings(), estimate_tokens)
    cases = [TargetSigns.read(writer.write(at).text) for at in writer.locate(rows).tolist()]
    return [
        np.mean([Follower(case.lines).trail(case.target, tolerance).passes_twice for case in cases])
        for tolerance in RULES.values()
    ]


def hiding(path):
    """The honest payments are the same at every level, so false alarms are counted once."""
    recalls = np.array([flagged(simulated(0, level), 1, DEMO_ROWS) for level in LEVELS])
    false_alarms = flagged(simulated(0), 0, BENIGN)
    figure, axes = new_figure(6.8, 3.8)
    for name, recall, false in zip(RULES, recalls.T, false_alarms, strict=True):
        print(f"{name}: recall {recall.round(3)}, and {false:.2%} of {BENIGN:,} honest rows")
        axes.plot(LEVELS, 100 * recall, "o-", label=f"{name}: flags {false:.1%} of honest rows")
    axes.set(xlabel="How well launderers hide (--hiding)", ylabel="Recall, in percent", ylim=(0, 100))
    figure.legend(frameon=False, loc="outside upper left")
    save_png(figure, path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("shortcuts").add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    commands.add_parser("hiding").add_argument("picture", type=Path)
    options = parser.parse_args()
    if options.command == "hiding":
        hiding(options.picture)
    elif not shortcuts(options.seeds):
        sys.exit("A limit was not kept.")
