from types import SimpleNamespace

import pandas as pd
import pytest

from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.diagnosis.lexical import lexical_checks
from aml_compact_pipeline.release.read import Release
from benchmarks.grounding import STYLES, grades, true_traces

TEXT = """Total listed: 31000.25 Euro
Repeated: A3>A1 4 more, -2d to -1d, total 777.70 Euro
Hub: A4 sent 1 to 1 accounts, received 250 from 90
Transfers not listed: A1 sent 35, received 4"""


@pytest.fixture(scope="module")
def grounder(tmp_path_factory):
    rows = [
        ("x", "A1", "A2", 12345.67, "Euro", True),
        ("x", "A3", "A1", 1400.00, "Euro", False),
        ("x", "A2", "A4", 8000.10, "Yen", False),
        ("x", "A2", "A4", 1000.10, "Yen", False),
        ("x", "A5", "A6", 21.00, "Euro", False),
        ("x", "A6", "A5", 22.00, "Euro", False),
        ("y", "A1", "A2", 55.00, "Euro", True),
    ]
    transfers = pd.DataFrame(rows, columns=["case_id", "source", "target", "amount", "currency", "is_target"])
    transfers = transfers.assign(
        amount_received=transfers["amount"], receiving_currency=transfers["currency"]
    )
    cases = pd.DataFrame({"case_id": ["x", "y"], "graph_text": [TEXT, ""]})
    folder = tmp_path_factory.mktemp("release")
    (folder / "data").mkdir()
    tables = {"data/test.parquet": cases, "data/transfers.parquet": transfers}
    for name, table in tables.items():
        table.to_parquet(folder / name)
    manifest = SimpleNamespace(files=tables, source=SimpleNamespace(currency=None))
    return Grounder(SimpleNamespace(folder=folder, split_name="test", manifest=manifest, setting={}.get))


@pytest.mark.parametrize(
    ("finding", "trace"),
    [
        *(
            ("supported", f"A1 sent {amount} to A2")
            for amount in (
                "12,345.67 Euro", "12345.67", "12,346", "12,345", "about 12,000", "12k", "12.3K", "€12,300",
                "roughly 12,500 euros", "$12 thousand",
            )
        ),
        *(
            ("contradicted", f"A1 sent {amount} to A2")
            for amount in ("12,345.76", "12,354", "13k", "about 15,000", "1.2M", "12,345.67 Yen", "1,400.00")
        ),
        ("supported", "A2 sent 8,000.10 JPY to A4"),
        ("contradicted", "A2 sent 8,000.10 EUR to A4"),
        ("contradicted", "A2 sent €8,000.10 to A4"),
        ("uncheckable", "A3 sent about 1k to A1"),
        ("contradicted", "A2 sent 12,345.67 to A1"),
        ("supported", "A2 sent 9,000.20 Yen to A4"),
        ("supported", "A3 sent a total of 777.70 to A1"),
        ("supported", "The listed transfers come to 31,000.25 Euro"),
        ("supported", "A1 handles a total of 13,788.67 Euro"),
        ("uncheckable", "The average is 4,444.44"),
        ("contradicted", "There is a payment of 4,444.44"),
        ("uncheckable", "It is just over the 10,000 threshold"),
        ("uncheckable", "A1 sent 35"),
        ("uncheckable", "The amount is 123"),
        ("uncheckable", "A1 paid A2 $12,3"),
        ("contradicted", "The amount is 123."),
        ("contradicted", "The amount is 124"),
        ("contradicted", "A3 paid A4"),
        ("uncheckable", "Funds go from A3 to A4 through others"),
        ("contradicted", "Funds go from A4 to A3 through others"),
        ("uncheckable", "A3 never paid A4, and A3 -> A4 is absent"),
        ("contradicted", "A9 is a mule"),
        ("supported", "Pattern: chain"),
        ("contradicted", "Pattern: fan-out"),
        ("supported", "A4 shows a fan-in"),
        ("supported", "A5 is in a cycle"),
        ("uncheckable", "Pattern: cycle"),
        ("uncheckable", "There is no fan-out"),
    ],
)  # fmt: skip
def test_the_last_claim_of_a_trace(grounder, finding, trace):
    assert grounder.check("x", trace)[1][-1][1] == finding


@pytest.mark.parametrize(
    ("trace", "grade"),
    [
        ("A1 paid A2, in a chain with A3.", "unspecific"),
        ("", "unspecific"),
        ("A3 paid A1.", "grounded"),
        ("A1 paid A2 12k.", "grounded"),
        ("A1 paid A2 12k. A2 paid A3.", "contradicted"),
    ],
)
def test_only_substance_grounds_a_trace(grounder, trace, grade):
    assert grounder.check("x", trace)[0] == grade


def test_summary_is_by_correctness_and_beside_chance(grounder):
    rows = [("x", True, "A1 paid A2 12k"), ("y", True, "A1 paid A2"), ("y", False, "A1 paid A2 12k")]
    right, wrong = grounder.summarise(pd.DataFrame(rows, columns=["case_id", "right", "trace"]))
    assert (right["traces"], right["grounded"], right["unspecific"], right["grounded_by_chance"]) == (
        2,
        0.5,
        0.5,
        0,
    )
    assert (wrong["contradicted"], wrong["grounded_by_chance"]) == (1, 1)
    assert right["claims"]["transfer"] == {"supported": 2, "contradicted": 0, "uncheckable": 0}
    assert wrong["claims"]["account"]["supported"] == 2


@pytest.mark.parametrize("style", STYLES)
def test_true_traces_pass_on_their_case_alone_and_lexical_checks_cannot_tell(release, style):
    traces = true_traces(release, style).head(120)
    own, other = grades(release, traces)
    assert "contradicted" not in own
    if style == "no amounts":
        assert (own == "grounded").mean() > 0.25
        assert (other == "grounded").mean() <= 0.05
    else:
        assert (own == "grounded").all()
        assert (other == "contradicted").all()
    assert all(all(lexical_checks(trace, release.manifest.typologies).values()) for trace in traces)


def test_a_value_in_dollars_is_as_good_as_the_amount(release):
    lines = release.transfers.query("is_target and currency != 'US Dollar' and value > 1000")
    line, grounder = lines.iloc[0], Grounder(release)
    for cited, finding in ((line["value"], "supported"), (1.5 * line["value"], "contradicted")):
        trace = f"{line['source']} paid {line['target']} {cited:,.0f} USD."
        assert grounder.check(line["case_id"], trace)[1][-1][1] == finding


def test_an_agent_is_held_to_what_its_tools_returned(release):
    case_id = release.cases["case_id"][0]
    seen = release.transfers.query("case_id == @case_id").head(1).assign(source="A1", target="A97")
    agent = Release(release.folder, release.manifest)
    vars(agent)["ledger"] = SimpleNamespace(what_was_shown=lambda _: (seen, "Most frequent: A98>A1 5 times"))
    for trace in ("A1 paid A97.", "A98 paid A1."):
        assert Grounder(agent).check(case_id, trace)[0] == "contradicted"
        assert {found for _, found in Grounder(agent).check(case_id, trace, "{}")[1]} == {"supported"}
