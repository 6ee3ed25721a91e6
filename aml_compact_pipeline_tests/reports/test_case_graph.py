import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.settings import PAPER
from aml_compact_pipeline.reports.case_graph import MOST_ACCOUNTS, case_svg
from aml_compact_pipeline_tests.contexts.ledgers import (
    contexts_of,
    ledger_of,
    node_ledger,
    pay,
)


def draw(ledger, **way):
    return ElementTree.fromstring(case_svg(contexts_of(ledger, [0], **way).transfers.to_pandas()))


def points_of(path):
    """Points all along a path of lines and Bézier curves."""
    found, t = [], np.linspace(0, 1, 40)
    for command, text in re.findall(r"([MHC])([^MHC]+)", path):
        numbers = list(map(float, re.split("[ ,]", text)))
        if command == "H":
            found += list(found[-1] + t * (numbers[0] - found[-1].real))
            continue
        corners = [complex(*xy) for xy in zip(numbers[::2], numbers[1::2], strict=True)]
        if command == "C":
            a, b, c, d = found[-1], *corners
            corners = (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t**2 * c + t**3 * d
        found += list(corners)
    return np.array(found)


def geometry(svg):
    circles = {
        each.get("data-account"): each.find("{*}circle") for each in svg.iterfind(".//*[@data-account]")
    }
    centres = {name: complex(int(each.get("cx")), int(each.get("cy"))) for name, each in circles.items()}
    arrows = {tuple(each.get("data-pair").split(">")): each for each in svg.iterfind(".//*[@data-pair]")}
    return centres, arrows


def table(pairs):
    frame = pd.DataFrame([(f"A{a}", f"A{b}") for a, b in pairs], columns=["source", "target"])
    paid = {"amount": 1234.5, "currency": "Euro", "payment_format": "Wire"}
    return frame.assign(seconds=60.0 * frame.index, is_target=frame.index == 0, **paid)


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 14), st.integers(1, 14)), min_size=1, max_size=45))
def test_every_arrow_joins_its_own_accounts_and_passes_through_no_other(pairs):
    svg = ElementTree.fromstring(case_svg(table(pairs)))
    centres, arrows = geometry(svg)
    assert set(arrows) == {(f"A{a}", f"A{b}") for a, b in pairs}
    assert all(abs(a - b) > 26 for a, b in combinations(centres.values(), 2))
    for (sender, receiver), arrow in arrows.items():
        if sender != receiver:
            points = points_of(arrow.find("{*}path").get("d"))
            assert abs(points[0] - centres[sender]) < 15 and abs(points[-1] - centres[receiver]) < 25
            others = [centre for name, centre in centres.items() if name not in (sender, receiver)]
            assert all(np.abs(points - centre).min() >= 13 for centre in others)
    (marked,) = svg.iterfind(".//{*}g[@fill='#d55e00']")
    assert "(target)" in marked.find("{*}title").text and "1.23k EUR" in "".join(marked.itertext())


def test_money_moves_from_left_to_right_and_the_last_transfer_of_a_cycle_runs_back():
    centres, _ = geometry(ElementTree.fromstring(case_svg(table([(3, 1), (1, 4), (4, 2), (2, 3)]))))
    assert sorted(centres, key=lambda name: centres[name].real) == ["A3", "A1", "A4", "A2"]


def labels(frame):
    _, arrows = geometry(ElementTree.fromstring(case_svg(frame)))
    return {pair: [text.text for text in arrow.iterfind("{*}text")] for pair, arrow in arrows.items()}


def test_a_pair_that_pays_several_times_shows_their_count_and_sum():
    frame = table([(1, 2), (1, 2), (1, 2), (3, 1), (3, 1), (3, 1), (2, 4), (2, 4), (4, 4), (4, 4), (5, 2)])
    frame["amount"] = [100.0, 20, 30, 1000, 2000, 4000, 7, 9, 1, 2, 8]
    frame.loc[7, "currency"] = "Yen"
    assert labels(frame) == {
        ("A1", "A2"): ["100 EUR", "target", "and 2 more:", "50 EUR"],
        ("A3", "A1"): ["7k EUR", "3 transfers", "+3m…+5m"],
        ("A2", "A4"): ["7 EUR", "+9 JPY", "2 transfers", "+6m…+7m"],
        ("A4", "A4"): ["3 EUR", "2 transfers", "+8m…+9m"],
        ("A5", "A2"): ["8 EUR", "+10m"],
    }
    # Where the prompt gave values in dollars, those add up.
    assert labels(frame.assign(value=2 * frame["amount"]))["A2", "A4"][:2] == ["32 USD", "2 transfers"]


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=30))
def test_no_two_lines_of_text_overlap(pairs):
    svg = ElementTree.fromstring(case_svg(table(pairs)))
    places = [(int(each.get("x")), int(each.get("y"))) for each in svg.iterfind("{*}g/{*}g/{*}text")]
    assert all(
        x != other_x or abs(y - other_y) >= 10 for (x, y), (other_x, other_y) in combinations(places, 2)
    )


def test_users_text_stays_text():
    svg = draw(ledger_of([pay(0, "<script>\0", "b", payment_format="</title><script>&")]), **PAPER)
    assert svg.find(".//{*}script") is None and "</title><script>&" in "".join(svg.itertext())


def test_a_large_graph_is_cut_and_says_so():
    svg = draw(ledger_of([pay(n, "hub", n) for n in range(100)]), token_budget=5000)
    assert len(svg.findall(".//{*}circle")) == MOST_ACCOUNTS
    assert "60 of 101 nearest" in "".join(svg.itertext())


def test_a_target_node_is_marked_without_a_loop():
    svg = draw(node_ledger(3, [(0, 1), (2, 0)]))
    assert len(svg.findall(".//{*}polygon")) == 2
    assert len(svg.findall(".//{*}circle[@stroke='#d55e00']")) == 1
