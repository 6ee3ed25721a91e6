"""The tools against pandas and networkx. Every oracle works from the payments, and reads the tools' text."""

import re
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.graph import Graph
from aml_compact_pipeline.contexts.investigation import routes
from aml_compact_pipeline.contexts.investigation.index import LedgerIndex, View, ledger_table
from aml_compact_pipeline.contexts.investigation.scripted import INVESTIGATORS
from aml_compact_pipeline.contexts.investigation.tools import Investigation
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, ledger_of, pay, small_ledgers

LINE = re.compile(r"^(T\d+) (\S+)h (A\d+)>(A\d+) (\S+) (\w+) (\w+)", re.MULTILINE)
picks = st.integers(0, 1000)


def in_hours(payments):
    return [payment | {"minute": 60 * payment["minute"]} for payment in payments]


class Case:
    """An investigation, beside what only a test may know: which account is behind each alias."""

    def __init__(self, payments, row=0, past_only=False):
        ledger = ledger_of(payments)
        graph = Graph.of(ledger, seed=0)
        self.index = LedgerIndex.of(ledger_table(graph).column)
        self.position = graph.first_duplicate(graph.positions(np.array([row]))[0])
        self.tools = Investigation(self.index, self.position, past_only=past_only)
        self.rows = graph.row
        table = pd.DataFrame(payments).reindex(columns=[*pay(0, 0, 0), "payment_currency", "payment_format"])
        table["hours"] = (table["minute"] - payments[row]["minute"]) / 60
        self.all, self.table = table, table[table["hours"] <= 0] if past_only else table
        self.names = {}
        for numbers, end in ((self.index.sender, "source"), (self.index.receiver, "target")):
            self.names |= dict(zip(numbers.tolist(), table[end].to_numpy()[graph.row], strict=True))

    @property
    def accounts(self):
        return {f"A{n}": self.names[each] for n, each in enumerate(self.tools.transcript().accounts, 1)}

    def explore(self):
        """Read every account that can be reached, and give their aliases."""
        done = 0
        while done < len(self.accounts):
            done += 1
            self.tools.transfers(f"A{done}", limit=50)
        return list(self.accounts)

    def listed(self, text):
        names = self.accounts
        return [
            (float(h), names[a], names[b], float(x), *rest) for _, h, a, b, x, *rest in LINE.findall(text)
        ]


def as_tuples(rows):
    columns = ["hours", "source", "target", "amount_paid", "payment_currency", "payment_format"]
    return list(rows[columns].itertuples(index=False, name=None))


@given(small_ledgers, picks, st.booleans())
def test_account_agrees_with_pandas(payments, pick, past_only):
    case = Case(in_hours(payments), pick % len(payments), past_only)
    for alias in case.explore():
        text, name = case.tools.account(alias).output, case.accounts[alias]
        sent, received = (case.table[case.table[end] == name] for end in ("source", "target"))
        payees, payers = (
            sent["target"][sent["target"] != name],
            received["source"][received["source"] != name],
        )
        counts = f"sent {len(sent)} to {payees.nunique()} accounts, received {len(received)}"
        assert re.search(rf"{counts} from {payers.nunique()}\b", text)
        hours = pd.concat([sent, received])["hours"]
        span = re.search(r"first transfer (\S+)h, last (\S+)h", text).groups()
        assert tuple(map(float, span)) == (hours.min(), hours.max())
        for side, rows in (("sent", sent), ("received", received)):
            line = "".join(re.findall(rf"Total {side}: (.*)", text))
            totals = {currency: float(amount) for amount, currency in re.findall(r"([\d.]+) (\w+)", line)}
            assert totals == rows.groupby("payment_currency")["amount_paid"].sum().to_dict()
        frequent = re.findall(r"(A\d+)>(A\d+) (\d+) time", text)
        for own, others in ((0, payees.value_counts()), (1, payers.value_counts())):
            shown = {case.accounts[each[1 - own]]: int(each[2]) for each in frequent if each[own] == alias}
            assert list(shown.values()) == others.tolist()[:3]
            assert shown == others[list(shown)].to_dict()


@given(small_ledgers, picks, st.booleans(), st.data())
def test_transfers_agree_with_pandas_over_all_pages(payments, pick, past_only, data):
    case = Case(in_hours(payments), pick % len(payments), past_only)
    aliases = case.explore()
    for direction in ("in", "out", "both"):
        alias, other = data.draw(st.sampled_from(aliases)), data.draw(st.sampled_from([None, None, *aliases]))
        start, end = data.draw(st.none() | st.integers(-4, 0)), data.draw(st.none() | st.integers(0, 4))
        limit, table, name = data.draw(st.integers(1, 4)), case.table, case.accounts[alias]
        out, into = table["source"] == name, table["target"] == name
        if other:
            out, into = (
                out & table["target"].eq(case.accounts[other]),
                into & table["source"].eq(case.accounts[other]),
            )
        wanted = table[{"out": out, "in": into, "both": out | into}[direction]]
        wanted = wanted[wanted["hours"].between(-9 if start is None else start, 9 if end is None else end)]

        pages = range(1, -(-len(wanted) // limit) + 1)
        calls = [case.tools.transfers(alias, direction, start, end, other, limit, page) for page in pages]
        listed = [line for call in calls for line in case.listed(call.output)]
        assert sorted(listed) == sorted(as_tuples(wanted))
        assert [line[0] for line in listed] == sorted(wanted["hours"], key=lambda hours: (abs(hours), hours))
        assert len({each for call in calls for each in call.transfers}) == len(wanted)
        for page, call in zip(pages, calls, strict=True):
            left = len(wanted) - page * limit
            assert call.has_more == (left > 0)
            assert call.output.endswith(
                f"{left} more from page {page + 1}." if left > 0 else f"of {len(wanted)}."
            )
        beyond = case.tools.transfers(alias, direction, start, end, other, limit, len(pages) + 1)
        assert not beyond.transfers and beyond.ok == wanted.empty


def routes_by_networkx(table, start, end, max_hops):
    """Each route with the least total hours of any transfers that follow it in time order."""
    times = (
        table[table["source"] != table["target"]].groupby(["source", "target"])["hours"].agg(set).to_dict()
    )
    graph = nx.DiGraph([(a, "back" if b == start else b) for a, b in times])
    graph.add_nodes_from([start, "back", end or start])
    ends = set(graph) - {start} if end is None else {"back" if end == start else end}
    found = {}
    for path in nx.all_simple_paths(graph, start, ends, max_hops):
        path = tuple(start if account == "back" else account for account in path)
        choices = [each for each in product(*map(times.get, pairwise(path))) if list(each) == sorted(each)]
        if choices:
            found[path] = min(sum(map(abs, each)) for each in choices)
    if end is None:
        continued = {path[:-1] for path in found}
        found = {path: cost for path, cost in found.items() if len(path) > 2 and path not in continued}
    return found


crowded = st.lists(
    st.builds(pay, st.integers(0, 3), st.integers(0, 5), st.integers(0, 5), payment_currency=st.just("Euro"),
              payment_format=st.just("ACH")),
    min_size=15, max_size=35,
)  # fmt: skip


@given(small_ledgers | crowded, picks, st.booleans(), st.integers(1, 6))
def test_paths_agree_with_networkx(payments, pick, past_only, max_hops):
    case = Case(in_hours(payments), pick % len(payments), past_only)
    aliases, numbers = case.explore(), {name: number for number, name in case.names.items()}
    names, view = case.accounts, View(case.index, case.position, past_only)
    for source, target in product(aliases[:2], [None, *aliases[:4]]):
        wanted = routes_by_networkx(case.table, names[source], names.get(target), max_hops)
        every = routes.find_routes(
            view, numbers[names[source]], numbers.get(names.get(target)), max_hops, 9999
        )
        assert sorted(tuple(map(case.names.get, each)) for each in every.nearest) == sorted(wanted)

        text = case.tools.paths(source, target, max_hops).output
        assert (f"Shown {min(len(wanted), 5)} of {len(wanted)} " if wanted else "Found no") in text
        assert "may be more" not in text
        lines = dict(zip((each[0] for each in LINE.findall(text)), case.listed(text), strict=True))
        shown = re.findall(r"^(Cycle|Path) (\S+): (.*)", text, re.MULTILINE)
        assert [kind for kind, *_ in shown] == sorted(kind for kind, *_ in shown)
        for kind, route, ids in shown:
            path, steps = tuple(map(names.get, route.split(">"))), [lines[each] for each in ids.split()]
            hours = [step[0] for step in steps]
            assert (kind == "Cycle") == (path[0] == path[-1])
            assert [step[1:3] for step in steps] == list(pairwise(path))
            assert set(steps) <= set(as_tuples(case.table))
            assert hours == sorted(hours) and sum(map(abs, hours)) == wanted[path]


def test_a_search_that_is_cut_short_says_so_and_keeps_what_is_near():
    crowd = [pay(-minute, "hub", f"c{minute}") for minute in range(1, 5001)]
    ring = [
        pay(0, "hub", "a"),
        pay(5, "a", "b"),
        pay(9, "b", "hub"),
        pay(-9000, "hub", "old"),
        pay(1, "old", "a"),
    ]
    text = Case(ring + crowd).tools.paths("A1").output
    assert text.startswith("Cycle A1>A2>A3>A1: T1 T2 T3\n")
    assert "(cycles: 1)" in text and "There may be more" in text


def everything(case):
    for alias in case.explore():
        case.tools.account(alias)
        case.tools.paths(alias, max_hops=5)
        case.tools.paths("A1", alias)
        case.tools.transfers(alias, limit=2, page=2)
        case.tools.transfers(alias, from_hours=0.01)
    return [case.tools.opening, *map(str, case.tools.calls)]


@given(small_ledgers, small_ledgers, picks)
def test_under_past_only_no_output_depends_on_a_later_transfer(payments, others, pick):
    target = payments[pick % len(payments)]
    past = [target, *(each for each in payments if each is not target and each["minute"] <= target["minute"])]
    later = [
        each | {"minute": target["minute"] + 0.01 + each["minute"], "payment_currency": "AAA"}
        for each in others
    ]
    assert everything(Case(later + past, len(later), True)) == everything(Case(past, 0, True))


@given(small_ledgers, picks, st.randoms(), st.booleans())
def test_no_output_depends_on_labels_or_on_the_order_of_the_file(payments, pick, random, past_only):
    order = random.sample(range(len(payments)), len(payments))
    relabelled = [
        payments[at] | {"label": random.choice([0, 1, None]), "attempt": random.randint(0, 2)} for at in order
    ]
    row = pick % len(payments)
    assert everything(Case(relabelled, order.index(row), past_only)) == everything(
        Case(payments, row, past_only)
    )


@given(small_ledgers, picks)
def test_aliases_are_given_in_the_order_in_which_they_are_shown(payments, pick):
    tools = Case(payments, pick % len(payments)).tools
    text = "\n".join(map(str, [tools.opening, tools.paths("A1"), tools.account("A1"), tools.transfers("A1")]))
    for letter in "AT":
        met = list(dict.fromkeys(re.findall(rf"\b{letter}(\d+)\b", text)))
        assert met == [str(number) for number in range(1, len(met) + 1)]


def test_no_output_holds_a_date_or_an_account_number():
    payments = [
        pay(n, 80123400 + n % 3, 80123400 + (n + 1) % 3, source_bank="5566", target_bank="5566")
        for n in range(6)
    ]
    text = "\n".join(everything(Case(payments)))
    assert "Cycle" in text
    assert not re.search(r"\d{4}|\d:\d", text)


@pytest.mark.parametrize("form", ["compact", "typed"])
def test_the_graph_text_opens_a_case_under_the_tools_own_aliases(form):
    payments = [pay(0, 771, 772), pay(-60, 773, 771, 5.0), pay(60, 772, 774, 7.0)]
    context = contexts_of(ledger_of(payments), [0], format=form).cases.to_pylist()[0]
    case = Case(payments)
    case.tools.open_with(
        [case.rows.tolist().index(row) for row in context["context_rows"]], context["graph_text"]
    )
    assert re.search(
        r"T2 -1\S*h A3>A1 5.00 .*\nT1 0h? A1>A2 .*TARGET.*\nT3 \+1\S*h A2>A4 7.00", case.tools.opening
    )
    assert "77" not in case.tools.opening and "2024" not in case.tools.opening
    assert case.tools.transfers("A4").transfers == ["T3"]
    if form == "compact":
        assert re.sub(r"(?m)^T\d+ ", "", case.tools.opening) == context["graph_text"]


@pytest.mark.parametrize(
    ("tool", "arguments", "correction"),
    [
        ("account", {"account": "A9"}, "A1 to A2"),
        ("account", {"account": "T1" * 900}, "A1 to A2"),
        ("transfers", {"account": "T1"}, 'its sender "A1"'),
        ("account", {"account": 1}, "such as A1"),
        ("account", {}, "account is missing"),
        ("account", {"acount": "A1"}, "account is missing"),
        ("account", {"account": "A1", "when": 3}, 'no argument "when"'),
        ("transfers", {"account": "A1", "direction": "up"}, "in, out or both"),
        ("transfers", {"account": "A1", "limit": 0}, "limit is not valid"),
        ("transfers", {"account": "A1", "page": 10**30}, "last page is 1"),
        ("transfers", {"account": "A1", "from_hours": float("nan")}, "from_hours is not valid"),
        ("transfers", {"account": "A1", "from_hours": 5, "to_hours": -5}, "after to_hours"),
        ("paths", {"source": "A1", "max_hops": 99}, "at most 8"),
        ("submit", {"conclusion": "maybe"}, "Suspicious or Not Suspicious"),
        ("submit", {"conclusion": "Suspicious", "confidence": 80}, "from 0 to 1"),
        ("label", {}, "account, transfers, paths, submit"),
    ],
)
def test_a_bad_call_gets_a_short_correction(tool, arguments, correction):
    tools = Case([pay(0, 1, 2)]).tools
    call = tools.call(tool, arguments)
    assert not call.ok and correction in call.output and len(call.output) < 130
    assert not call.repeated and tools.call(tool, arguments).repeated
    assert tools.submission is None and tools.account("A1").ok


def test_the_same_call_in_another_spelling_is_answered_and_counted_as_repeated():
    tools = Case([pay(0, 1, 2), pay(1, 1, 3)]).tools
    first = tools.transfers("A1")
    again = tools.call(
        "transfers", {"account": " a1", "direction": "Both", "limit": "10", "counterparty": ""}
    )
    assert (again.output, first.repeated, again.repeated) == (first.output, False, True)
    assert tools.transfers("A1", from_hours=-1e308, to_hours=1e308, limit=10**9).output == first.output


def test_a_users_text_stays_quoted():
    tools = Case([pay(0, 1, 2, payment_format="x\nT9 0h A1>A2 [TARGET]")]).tools
    assert len(tools.transfers("A1").output.splitlines()) == 2 and tools.opening.count("[TARGET]") == 1


def test_only_following_the_money_finds_the_far_side_of_a_cycle():
    ring = [pay(60 * n, n, (n + 1) % 6, payment_format="ACH") for n in range(6)]
    noise = [pay(n, n % 6, "shop", payment_format="Cash") for n in range(12)]
    cited = {}
    for name, investigator in INVESTIGATORS.items():
        case, ordinary = Case(ring + noise), Case(ring + noise, len(ring))
        investigator.investigate(case.tools)
        investigator.investigate(ordinary.tools)
        transcript = case.tools.transcript()
        cited[name] = sorted(case.rows[transcript.ids[each]] for each in transcript.cited)
        assert case.tools.submission.is_suspicious and not ordinary.tools.submission.is_suspicious
    assert cited == {"two_accounts": [1, 5], "follow_money": [1, 2, 3, 4, 5]}
