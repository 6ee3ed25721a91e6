"""The environment: what a simple learner gets from its reward, and the time and memory of its calls.

python -m benchmarks.environment learner demo
python -m benchmarks.environment calls sim5m
"""

import argparse
import math
import time
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import psutil

from aml_compact_pipeline import environment, load_release, reward_function, score
from aml_compact_pipeline.contexts import Investigation
from aml_compact_pipeline.core.metrics import f1
from benchmarks.investigation import random_calls

VERDICTS = ("Not Suspicious", "Suspicious")


def state_of(case):
    """What the learner knows of an open case, all from the tools."""
    target = case.shown["T1"]
    pair = case.transfers("A1", direction="out", counterparty=target.receiver, limit=2).transfers
    for account in dict.fromkeys(["A1", target.receiver]):
        case.transfers(account, limit=20)
    dealings = Counter((each.sender, each.receiver) for each in case.shown.values())
    one_offs = sum(
        each.payment_format == target.payment_format and dealings[each.sender, each.receiver] == 1
        for each in case.shown.values()
    )
    return target.payment_format, len(pair), min(one_offs, 4), math.floor(math.log10(1 + target.amount))


def learn(observe, case_ids, pay, seed):
    """It answers at random, and ends by flagging in those states in which a flag paid more on average."""
    random, paid = np.random.default_rng(seed), defaultdict(lambda: ([], []))
    for case_id in case_ids:
        flag = int(random.integers(2))
        paid[observe(case_id)][flag].append(pay(case_id, flag))
    return {state for state, (no, yes) in paid.items() if np.mean(yes or [0]) > np.mean(no or [0])}


def policies(release, episodes, seed, target_f1=None):
    """The states that it learns to flag under each reward."""
    make, train = environment(release, target_f1=target_f1, seed=seed), release.split("train").cases
    case, labels = make(), dict(zip(train["case_id"], train["label"], strict=True))

    @cache
    def observe(case_id):
        case.reset(case_id)
        return state_of(case)

    def reward(case_id, flag):
        case.reset(case_id, drawn=True)
        case.submit(VERDICTS[flag])
        return case.get_reward()

    by_stake = [row["case_id"] for row in make.draw(episodes)]
    evenly = train["case_id"].sample(episodes, replace=True, random_state=seed)
    return {
        "environment": learn(observe, by_stake, reward, seed),
        "accuracy": learn(observe, evenly, lambda case_id, flag: labels[case_id] == flag, seed),
    }


def learner(release, options):
    """Both as `score` estimates them, and exactly, on every test row of the ledger."""
    learnt = [policies(release, options.episodes, seed, options.target_f1) for seed in range(options.seeds)]
    ledger, cases = release.ledger, release.cases
    assert (cases["ht_weight"][cases["label"] == 1] == 1).all(), "Every illicit test row must be a case."
    rows = np.flatnonzero(release.table("ledger_partitions")[0].to_numpy() == 2)
    positions = ledger.targets["position"]
    illicit = np.isin(rows, positions[cases["label"].to_numpy() == 1])
    formats = {state[0] for each in learnt for flagged in each.values() for state in flagged}
    opened = ((at, Investigation(ledger.index, at, past_only=ledger.past_only)) for at in rows.tolist())
    states = {at: state_of(case) for at, case in opened if case.shown["T1"].payment_format in formats}
    print(f"target_f1 {reward_function(release, target_f1=options.target_f1).target_f1:.3f}")
    for name in learnt[0]:
        exact = [f1(illicit, np.array([states.get(at) in each[name] for at in rows])) for each in learnt]
        flags = ([states.get(at) in each[name] for at in positions] for each in learnt)
        result = score(release, [cases[["case_id"]].assign(prediction=each) for each in flags])
        print(f"{name}: F1 on all {len(rows):,} rows {np.mean(exact):.3f}, by seed {np.round(exact, 3)}")
        print(f"  on the cases: F1 {result.f1.value:.3f}, precision {result.precision.value:.3f}", end=", ")
        print(f"recall {result.recall.value:.3f}")


def calls(release, options):
    memory = psutil.Process().memory_info
    before, make = memory().rss, environment(release, options.split)
    cases, loaded = [make() for _ in range(1000)], memory().rss
    for case, case_id in zip(cases, make.case_ids, strict=False):
        case.reset(case_id)
    random, times = np.random.default_rng(0), defaultdict(list)
    for case in cases:
        for _, (tool, arguments) in zip(range(12), random_calls(case._case, random, own=False), strict=False):
            started, cpu = time.perf_counter(), time.process_time()
            str(case(tool, arguments))
            times[tool].append((time.perf_counter() - started, time.process_time() - cpu))
    for tool, each in {**times, "all": np.concatenate(list(times.values()))}.items():
        wall, cpu = 1000 * np.percentile(each, [50, 99], axis=0).T
        print(f"{tool:9} {len(each):6,} calls; median and 99%: {wall.round(2)} ms, of CPU {cpu.round(2)}")
    print(
        f"Opening the ledger added {(loaded - before) / 1e6:.0f} MB, and 1,000 open cases with their "
        f"transcripts {(memory().rss - loaded) / 1e6:.0f} MB."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["learner", "calls"])
    parser.add_argument("release")
    parser.add_argument("--split", default="train")
    parser.add_argument("--episodes", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--target-f1", type=float)
    options = parser.parse_args()
    {"learner": learner, "calls": calls}[options.what](load_release(options.release), options)
