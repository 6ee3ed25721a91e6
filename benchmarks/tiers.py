"""How often twelve raced models are put in a wrong order, and how much the verdict says.

python -m benchmarks.tiers [--trials 100]
"""

import argparse

import numpy as np

from aml_compact_pipeline_tests.estimation.races import race, staged
from aml_compact_pipeline_tests.estimation.trials import Model


def graded(steps, failing=0.0):
    return [Model(0.97 - 0.055 * step, 0.01 + 0.03 * step, failing=failing) for step in steps]


FIELDS = {
    "Twelve copies of one model": graded([3] * 12),
    "Twelve grades, five points apart": graded(range(12)),
    "Four grades of three copies, 0.5% of requests failed": graded([0, 4, 8, 12] * 3, 0.005),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=100)
    trials, question = parser.parse_args().trials, staged(60_000, 357, 0.01)
    print(f"Looks at {question.looks} of {len(question.cases):,} cases")
    print("| Models | Wrong at some look | Tiers | Could be best | Share of the gate's cases asked |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for title, models in FIELDS.items():
        wrong, tiers, contenders, asked = np.mean([race(question, models, seed) for seed in range(trials)], 0)
        print(f"| {title} | {wrong:.0%} | {tiers:.1f} | {contenders:.1f} | {asked:.0%} |", flush=True)
