"""What shortcuts and readers score on the hard set, and how recall falls as its launderers hide better.

python -m benchmarks.hard shortcuts [--seeds 0 1 2]
python -m benchmarks.hard hiding docs/images/hiding.png

`shortcuts` scores the default cases, and then 40 benign cases for each illicit one, since a few hundred can
miss a reader's false alarms altogether. It fails if a limit is not kept.
"""

import argparse
import sys
import time
from pathlib import Path

from aml_compact_pipeline import build, estimate, evaluate
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.plots import new_figure, save_png
from aml_compact_pipeline.simulator import HIDING
from aml_compact_pipeline.sources.simulated import DEMO_ROWS, simulate
from aml_compact_pipeline_tests.simulator.local_booster import local_f1
from aml_compact_pipeline_tests.sources.simulated_files import read_simulated

LEVELS = (0, 0.25, 0.5, 0.75, 1)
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


def hiding(path):
    figure, panels = new_figure(7.6, 3.2, columns=2)
    results = []
    for level in LEVELS:
        start = time.perf_counter()
        release = build(simulated(0, level))
        found = baselines(release)
        found = {name: found[name] for name in ("reader", "ensemble")}
        results.append(found | {"stand-in/money": evaluate(release, "stand-in/money").score})
        scores = (f"{name} {each.recall.value:.1%}" for name, each in results[-1].items())
        print(f"hiding {level}, in {time.perf_counter() - start:.0f} s: recall of", *scores, flush=True)
    for panel, metric in zip(panels, ("recall", "precision"), strict=True):
        for name in results[0]:
            figures = [getattr(each[name], metric) for each in results]
            (line,) = panel.plot(LEVELS, [100 * each.value for each in figures], "o-", label=name)
            ends = ([100 * getattr(each, end) for each in figures] for end in ("low", "high"))
            panel.fill_between(LEVELS, *ends, color=line.get_color(), alpha=0.12, linewidth=0)
        panel.set(
            xlabel="--hiding", ylabel=f"{metric.capitalize()}, in percent", ylim=(0, 102), xticks=LEVELS
        )
    panels[0].legend(frameon=False)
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
