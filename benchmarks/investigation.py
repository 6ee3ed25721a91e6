"""The time and memory of the tools, and what the scripted investigators find beside the fixed context.

aml-compact build DATASET --set release.ledger=true
python -m benchmarks.investigation DATASET [--evidence]
"""

import argparse
import resource
import time
from collections import defaultdict

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts.investigation.arguments import MOST_HOPS, MOST_TRANSFERS
from aml_compact_pipeline.contexts.investigation.scripted import INVESTIGATORS
from aml_compact_pipeline.contexts.investigation.tools import Investigation
from aml_compact_pipeline.contexts.tokens import estimate_tokens
from aml_compact_pipeline.core.metrics import f1
from aml_compact_pipeline.release.locate import load_release
from aml_compact_pipeline.scoring.figures.investigation import score_investigation


def random_calls(case, rng, own):
    """Every tool with every kind of argument. `own` keeps each call on the target's sender."""
    for _ in range(4):
        known = len(case.transcript().accounts)
        account, other = (f"A{rng.integers(known) + 1}" for _ in range(2))
        account = "A1" if own else account
        start, hops = rng.uniform(-240, 0), int(rng.integers(1, MOST_HOPS + 1))
        yield "account", {"account": account}
        yield (
            "transfers",
            {"account": account, "limit": MOST_TRANSFERS, "page": int(rng.choice([1, 2, 2000]))},
        )
        yield (
            "transfers",
            {"account": account, "from_hours": start, "to_hours": start + 200, "direction": "out"},
        )
        yield "transfers", {"account": account, "counterparty": other}
        yield "paths", {"source": account, "max_hops": hops}
        yield (
            "paths",
            dict(zip(rng.permutation(["source", "target"]), (account, other), strict=True), max_hops=hops),
        )


def time_calls(index, targets, own):
    rng, times = np.random.default_rng(0), defaultdict(list)
    for number, target in enumerate(targets):
        case = Investigation(index, int(target), past_only=number % 4 == 0)
        for tool, arguments in random_calls(case, rng, own):
            started, cpu = time.perf_counter(), time.process_time()
            case.call(tool, arguments)
            times[tool].append((time.perf_counter() - started, time.process_time() - cpu))
    for tool, each in {**times, "all": np.concatenate(list(times.values()))}.items():
        wall, cpu = 1000 * np.percentile(each, [50, 99, 100], axis=0).T
        print(
            f"  {tool:9} {len(each):6,} calls; median, 99%, most: {wall.round(1)} ms, of CPU {cpu.round(1)}"
        )


def measure(name):
    started, cpu = time.perf_counter(), time.process_time()
    release = load_release(name)
    first = release.investigate(release.ledger.targets.index[0])
    first.account("A1")
    index, seconds, cpu = release.ledger.index, time.perf_counter() - started, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(index):,} rows verified and opened in {seconds:.2f} s, {cpu:.2f} s of CPU, at {peak:.2f} GB")

    print("On the cases:")
    time_calls(index, release.ledger.targets["position"][:300], own=False)
    sent = index.sent.before(np.diff(index.sent.starts).argmax(), len(index))
    print(f"At the hub that sends {len(sent):,}:")
    time_calls(index, np.random.default_rng(0).choice(sent, 60), own=True)


def compare_evidence(release):
    cases = release.cases
    weight, illicit = cases["ht_weight"].to_numpy(), cases["label"].to_numpy() == 1

    def means(tokens):
        overall = np.average(tokens, weights=weight)
        return f"{np.mean(tokens, where=illicit):,.0f} if illicit, {overall:,.0f} in all"

    for name, investigator in INVESTIGATORS.items():
        answers, shown, resent = [], [], []
        for case in map(release.ledger.open, cases["case_id"]):
            investigator.investigate(case)
            transcript = case.transcript()
            answers.append((int(case.submission.is_suspicious), None, transcript.as_text()))
            shown.append(estimate_tokens(transcript.shown))
            resent.append(
                np.cumsum([estimate_tokens(str(each)) for each in (case.opening, *transcript.lookups)]).sum()
            )
        run = pd.DataFrame(answers, columns=["prediction", "status", "transcript"])
        score = score_investigation(release, cases, [run])
        print(
            f"{name}: evidence recall {score.evidence_recall:.3f}, {score.overall.calls:.1f} calls, "
            f"F1 {f1(illicit, run['prediction'].to_numpy() == 1, weight):.3f}\n"
            f"  tokens shown: {means(shown)}; with each turn resending the earlier ones: {means(resent)}"
        )
    print(f"fixed context: evidence recall {score.context_recall:.3f}, on {score.evidence_cases:,} cases")
    print(f"  tokens shown: {means(list(map(estimate_tokens, cases['graph_text'])))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("release")
    parser.add_argument(
        "--evidence", action="store_true", help="compare the evidence found, and time nothing"
    )
    options = parser.parse_args()
    if options.evidence:
        compare_evidence(load_release(options.release))
    else:
        measure(options.release)
