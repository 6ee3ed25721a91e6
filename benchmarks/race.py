"""What a race costs, and how often it errs. The tables of docs/leaderboard.md.

python -m benchmarks.race RELEASE [--trials 200] [--only FIELD]   simulates it
python -m benchmarks.race RELEASE --serve   writes a file of twelve models, and answers as them
"""

import argparse
import threading
import zlib

import numpy as np

from aml_compact_pipeline import load_release
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.estimation import describe_sample
from aml_compact_pipeline.release import question_of
from aml_compact_pipeline_tests.estimation.races import graded, is_wrong, race
from aml_compact_pipeline_tests.evaluation.stand_in import stand_in

FIELDS = {"graded": graded(), "equal": graded(best=(0.85, 0.15), worst=(0.85, 0.15))}


def simulate(release, trials, only):
    cases = release.cases
    question = question_of(release, cases, describe_sample(cases, release.design), release.gate)
    print(f"{release.title}: {len(cases):,} cases, and looks behind the gate at {question.looks}")
    print("| Twelve predictors | Requests, of all cases | The most | Of those behind the gate | Wrong |")
    for title, qualities in {only: FIELDS[only]}.items() if only else FIELDS.items():
        found = [race(question, qualities, seed) for seed in range(trials)]
        asked = np.array([sum(lengths.values()) for lengths, _ in found]) / len(qualities)
        wrong = sum(any(is_wrong(ranks, qualities) for ranks in seen) for _, seen in found)
        shares = (asked.mean() / len(cases), asked.max() / len(cases), asked.mean() / question.length)
        print(
            f"| {title} | {' | '.join(f'{each:.0%}' for each in shares)} | {wrong} of {trials} |", flush=True
        )


def serve(release):
    """The server knows the labels, so that each model can have the quality that it is meant to have."""
    labels = dict(zip(release.cases["prompt"], release.cases["label"], strict=True))

    def model(name, rates):
        def answer(prompt, attempt):
            luck = np.random.default_rng(zlib.crc32(f"{name}{prompt}".encode())).random()
            return f"Conclusion: {'' if luck < rates[1 - labels[prompt]] else 'Not '}Suspicious"

        return answer

    with stand_in() as server:
        server.by_model = {name: model(name, rates) for name, rates in graded().items()}
        tables = (f'\n[models.{name}]\nmodel = "openai-api/local/{name}"\n' for name in server.by_model)
        path = Home.default().raw / f"{release.dataset}_Models.toml"
        with path.open("x") as file:
            file.write(f'base_url = "{server.url}"\ninput_price = 0.1\noutput_price = 0.4\n{"".join(tables)}')
        print(f"Wrote {path}. Serving until Ctrl-C.", flush=True)
        try:
            threading.Event().wait()
        finally:
            path.unlink()
            print(f"{len(server.requests):,} requests")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--only", choices=FIELDS)
    parser.add_argument("--serve", action="store_true")
    given = parser.parse_args()
    opened = load_release(given.release)
    serve(opened) if given.serve else simulate(opened, given.trials, given.only)
