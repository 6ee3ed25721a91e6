from xml.etree import ElementTree

from hypothesis import given, settings

from aml_compact_pipeline.contexts.settings import PAPER
from aml_compact_pipeline.reports.case_graph import MOST_ACCOUNTS, case_svg
from aml_compact_pipeline_tests.contexts.ledgers import (
    contexts_of,
    ledger_of,
    node_ledger,
    pay,
    small_ledgers,
)


def draw(ledger, **way):
    return ElementTree.fromstring(case_svg(contexts_of(ledger, [0], **way).transfers.to_pandas()))


@settings(max_examples=15)
@given(small_ledgers)
def test_accounts_stand_apart_on_the_page_and_one_arrow_is_the_target(payments):
    svg = draw(ledger_of(payments))
    centres = [(int(each.get("cx")), int(each.get("cy"))) for each in svg.iterfind(".//{*}circle")]
    assert len(set(centres)) == len(centres) and all(13 < x < 747 and 13 < y < 507 for x, y in centres)
    (marked,) = svg.iterfind("{*}g[@fill='#d55e00']")
    assert "(target)" in marked.find("{*}title").text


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
