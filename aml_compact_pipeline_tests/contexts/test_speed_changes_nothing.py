"""The search's pruning, and ranking fewer first, against the plain way."""

import heapq
import math
from collections import Counter
from itertools import product

import numpy as np
import pytest

from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.contexts.ranked import RankedSelector, Weights
from aml_compact_pipeline.contexts.transfer_writer import TransferWriter
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, ledger_of, pay


@pytest.fixture(scope="module")
def ledger():
    rng = np.random.default_rng(0)
    return ledger_of(
        pay(
            int(rng.integers(9000)), *rng.integers(40, size=2), float(rng.integers(1, 900)),
            payment_format=str(rng.choice(["Wire", "Cash"])),
            payment_currency=str(rng.choice(["Euro", "Yen"])),
        )
        for _ in range(600)
    )  # fmt: skip


def every_transfer_ranked(graph, target, horizon):
    """`Weights`, read out one by one, with nothing pruned."""
    w, transfers = Weights(), graph.transfers(np.arange(horizon))
    goal, queue, order, reached = transfers[target], [(0, target)], {}, set()
    while queue:
        paid, position = heapq.heappop(queue)
        if position in order:
            continue
        order[position] = link = transfers[position]
        for arrives, account in enumerate((link.sender, link.receiver)):
            if account in reached:
                continue
            reached.add(account)
            for leaves in (0, 1):
                near = {t: t.receiver if leaves else t.sender for t in transfers if t[3 - leaves] == account}
                repeats = Counter(near.values())
                for each, other in near.items():
                    gap = (each.time - link.time) / 86_400e6
                    cost = w.inherited * paid / 1000 + w.step + w.busy * math.log(len(near))
                    cost += w.repeats * math.log(repeats[other])
                    cost += w.days_from_link * math.log1p(abs(gap))
                    cost += w.days_from_target * math.log1p(abs(each.time - goal.time) / 86_400e6)
                    cost += w.fan if leaves != arrives else w.against_time * (gap < 0 if leaves else gap > 0)
                    cost += w.self_transfer if other == account else w.open_end * (other not in reached)
                    ratio = w.amount * min(abs(math.log((each.amount + 1e-9) / (link.amount + 1e-9))), 3)
                    cost += ratio if each.currency == link.currency else w.other_currency
                    cost += w.other_format * (each.payment_format != goal.payment_format)
                    heapq.heappush(queue, (int(cost * 1000), each.position))
    return list(order)


@pytest.mark.parametrize("past_only", [False, True])
def test_the_search_finds_the_head_of_the_whole_ranking(ledger, past_only):
    graph = Graph.of(ledger, 0)
    selector = RankedSelector(graph)
    for target in range(0, 600, 25):
        horizon = graph.horizon(target, past_only)
        whole = every_transfer_ranked(graph, target, horizon)
        for limit in (1, 2, 3, 7, 30, 200):
            assert selector.search(target, horizon, limit).tolist() == whole[:limit]


@pytest.mark.parametrize("form", ["valued", "focused"])
def test_ranking_fewer_first_gives_what_the_whole_limit_does(form, monkeypatch):
    # Account 0 is a hub, whose transfers are ranked and then mostly dropped.
    rng = np.random.default_rng(0)
    ends = rng.integers(90, size=(700, 2)) * (rng.random((700, 2)) < 0.6)
    ledger = ledger_of(
        pay(int(rng.integers(9000)), *each, payment_format=str(rng.integers(5))) for each in ends
    )

    def written():
        runs = product([120, 400, 1500], [False, True])
        each = (contexts_of(ledger, range(60), format=form, token_budget=n, past_only=p) for n, p in runs)
        return [(own.cases, own.transfers) for own in each]

    def recorded(writer, *given):
        writer._credit = 0
        outcomes.append(from_fewer(writer, *given))
        return outcomes[-1]

    outcomes, from_fewer = [], TransferWriter._from_fewer
    monkeypatch.setattr(TransferWriter, "_from_fewer", recorded)
    quick = written()
    assert any(outcomes) and not all(outcomes)
    monkeypatch.setattr(TransferWriter, "_from_fewer", lambda *given: None)
    assert written() == quick
