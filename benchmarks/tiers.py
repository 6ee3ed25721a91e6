"""How often twelve models are put in a wrong order, and how much the verdict says.

python -m benchmarks.tiers RELEASE [--trials 100]
"""

import argparse

import numpy as np

from aml_compact_pipeline.estimation import Contest, Entrant, Ranks
from aml_compact_pipeline.scoring import Benchmark
from aml_compact_pipeline_tests.estimation.races import graded, is_wrong

FIELDS = {
    "Twelve copies of one model": [(0.85, 0.15)] * 12,
    "Six grades of two copies": [*graded(6).values()] * 2,
}


def trial(question, rates, seed):
    """Whether the verdict was wrong at any look, and at the last its tiers and those that could be best."""
    random, illicit = np.random.default_rng(seed), question.whole.illicit
    qualities, shape = {str(at): each for at, each in enumerate(rates)}, (1, len(illicit))
    answers = {
        name: (random.random(shape) < np.where(illicit, *each), np.zeros(shape, bool))
        for name, each in qualities.items()
    }
    seen = []
    for length in question.looks:
        answered = np.isin(np.arange(len(illicit)), question.order[:length])
        seen.append(
            Ranks.of(Contest.on(question, {name: Entrant(*own, answered) for name, own in answers.items()}))
        )
    contenders = sum(seen[-1].span(name)[0] == 1 for name in answers)
    return any(is_wrong(ranks, qualities) for ranks in seen), len(seen[-1].tiers), contenders


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("release")
    parser.add_argument("--trials", type=int, default=100)
    given = parser.parse_args()
    behind = Benchmark.open(given.release, texts=False).gating.question
    print("| Models | Wrong at some look | Tiers | Could be best |\n| --- | ---: | ---: | ---: |")
    for title, field in FIELDS.items():
        wrong, tiers, best = np.mean([trial(behind, field, seed) for seed in range(given.trials)], axis=0)
        print(f"| {title} | {wrong:.0%} | {tiers:.1f} | {best:.1f} |", flush=True)
