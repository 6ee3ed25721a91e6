import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import TYPOLOGIES
from aml_compact_pipeline.simulator.shape import Shape, payments
from aml_compact_pipeline.simulator.text import Speller
from aml_compact_pipeline.sources import simulated as write
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.simulated import ensure_ready_made, simulate, simulated_paths
from aml_compact_pipeline_tests.sources.simulated_files import measure_shape, read_simulated

MONEY = r"(\d+\.\d\d,(?!Bitcoin)[A-Za-z ]+|\d+\.\d{6},Bitcoin)"
LINE = re.compile(rf"2022/09/\d\d \d\d:\d\d(,0\d+,[0-9A-F]{{9}}){{2}},{MONEY},{MONEY},[A-Za-z ]+,[01]")


def contents(home):
    return {path.name: path.read_bytes() for path in home.raw.iterdir()}


@pytest.fixture(scope="module")
def demo_home(tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("demo"))
    ensure_ready_made(home, "demo")
    return home


@pytest.fixture(scope="module")
def demo(demo_home):
    return read_simulated(demo_home, "demo")


def test_the_files_have_the_bytes_that_version_0_1_wrote(demo_home, home):
    simulate(home, "s", 5000, seed=3)
    paths = [*simulated_paths(demo_home, "demo")[:2], *simulated_paths(home, "s")[:2]]
    assert [sha256(path)[:12] for path in paths] == [
        "b6888524b48a", "cd80b5010dbc", "f7fcfbd8e9d3", "5a7b9442104c",
    ]  # fmt: skip


@settings(max_examples=20)
@given(rows=st.integers(1000, 6000), seed=st.integers(0, 2**64), hiding=st.none() | st.floats(0, 1))
def test_any_size_and_seed_gives_exactly_those_rows_in_the_kaggle_form(tmp_path_factory, rows, seed, hiding):
    home = Home(tmp_path_factory.mktemp("any"))
    simulate(home, "s", rows, seed, hiding)
    transactions, patterns, _ = simulated_paths(home, "s")
    header, *lines = transactions.read_text().splitlines()
    assert header.split(",").count("Account") == 2
    assert len(lines) == rows
    assert all(map(LINE.fullmatch, lines))
    assert {line for line in patterns.read_text().splitlines() if line[:1] == "2"} <= set(lines)
    illicit = np.array([line.endswith("1") for line in lines])
    assert illicit.sum() == Shape.of(rows).illicit
    in_time = illicit[np.argsort([line[:16] for line in lines], kind="stable")]
    for order in (illicit, in_time):
        assert all(part.any() for part in np.split(order, [int(0.6 * rows), int(0.8 * rows)]))


def test_the_seed_alone_decides_the_bytes(tmp_path):
    homes = [Home(tmp_path / name) for name in "abc"]
    for home, seed in zip(homes, (1, 1, 2), strict=True):
        simulate(home, "s", 2000, seed)
    assert contents(homes[0]) == contents(homes[1]) != contents(homes[2])


def test_the_reader_matches_every_pattern_row_and_knows_that_it_is_simulated(home):
    simulate(home, "s", 5000)
    info = read_dataset(raw_files(home, "s"), SourceSettings()).info
    assert info.simulated
    assert (info.pattern_rows, info.unmatched_pattern_rows) == (len(read_simulated(home, "s")[1]), 0)


def test_demo_has_hi_smalls_proportions(demo):
    rows, _ = demo
    shape = measure_shape(*demo)
    real_days = np.array([1115, 754, 207, 207, 483, 482, 483, 483, 654, 208])
    assert np.allclose(np.array(shape["rows a day"][:10]) / len(rows), real_days / real_days.sum(), rtol=0.03)
    real = {
        "self-loops": 0.116,
        "dollar share": 0.37,
        "steps back in time": 0.48,
        "first payments": 0.144,
        "pattern rows on a new pair": 0.93,
        "pattern rows with a conversion": 0.57,
        "sent by hubs": 449_859 / 5_078_345 * len(rows),
        "accounts": 515_088 / 5_078_345 * len(rows),
    }
    assert {name: shape[name] for name in real} == pytest.approx(real, rel=0.1)
    assert shape["duplicates"] > 0
    assert rows["time"][rows["format"] == "Reinvestment"].dt.day.unique().tolist() == [1]


def test_demo_tests_on_every_typology_and_on_untyped_rows(demo):
    rows, patterns = demo
    test = rows.iloc[int(0.8 * len(rows)) :].query("label == 1")
    typologies = test.merge(patterns, how="left", on=["time", "source", "target", "paid"])["typology"]
    assert len(test) > 200
    assert set(typologies.dropna()) == set(TYPOLOGIES)
    assert 0.25 < typologies.isna().mean() < 0.5


def test_pattern_rows_are_written_ahead_of_their_time_by_accounts_with_ordinary_traffic(demo):
    rows, patterns = demo
    ahead = rows["time"] - rows["time"].groupby(rows.index // 500).transform("median")
    assert (ahead[rows["label"] == 1].dt.days >= 1).mean() > 0.25
    ordinary = rows.query("label == 0 and source != target")
    assert patterns["source"].isin({*ordinary["source"], *ordinary["target"]}).mean() > 0.7


def test_each_attempt_has_its_typologys_graph(demo):
    def expected(typology, edges):
        half = range(edges // 2)
        return {
            "fan-out": [("hub", n) for n in range(edges)],
            "fan-in": [(n, "hub") for n in range(edges)],
            "cycle": [(n, (n + 1) % edges) for n in range(edges)],
            "random": [(n, n + 1) for n in range(edges)],
            "bipartite": [(n, -1 - n) for n in range(edges)],
            "stack": [((n, layer), (n, layer + 1)) for n in half for layer in (0, 1)],
            "scatter-gather": [edge for n in half for edge in (("from", n), (n, "to"))],
            "gather-scatter": [edge for n in half for edge in ((n, "hub"), ("hub", -1 - n))],
        }[typology]

    for (typology, _), rows in demo[1].groupby(["typology", "attempt"]):
        graph = nx.from_pandas_edgelist(rows, create_using=nx.DiGraph)
        assert nx.is_isomorphic(graph, nx.DiGraph(expected(typology, len(rows)))), typology
        if typology in ("cycle", "random", "gather-scatter"):
            assert rows["time"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("rows", "days", "accounts"),
    [(5_078_345, 10, 515_088), (31_898_238, 16, 2_077_023), (179_702_229, 97, 2_116_168)],
)
def test_the_period_and_accounts_follow_the_real_sets(rows, days, accounts):
    assert Shape.of(rows).days == days
    assert Shape.of(rows).accounts == pytest.approx(accounts, rel=0.1)


def test_rows_are_spelt_among_two_million_accounts():
    numbers = 0x800000000 + 16 * np.arange(2_200_000)
    accounts = SimpleNamespace(bank=np.full(len(numbers), 12), number=numbers)
    line = Speller(accounts, days=1).csv(payments([61], [0], [len(numbers) - 1], [5.5])).to_pybytes().decode()
    assert line == f"2022/09/01 01:01,012,800000000,012,{numbers[-1]:X},5.50,US Dollar,5.50,US Dollar,ACH,0\n"


@pytest.mark.parametrize("name", ["s_Trans.csv", "s_Patterns.txt", "s_Trans.csv.gz", "s_Mapping.toml"])
@pytest.mark.parametrize("simulated_before", [False, True])
def test_a_users_file_is_never_replaced(home, name, simulated_before):
    home.raw.mkdir(parents=True)
    if simulated_before:
        simulate(home, "s", 1000)
    (home.raw / name).write_text("mine")
    before = contents(home)
    with pytest.raises(UserError, match=re.escape(name)):
        simulate(home, "s", 1000, seed=1)
    assert contents(home) == before


def test_an_earlier_simulation_is_replaced_unless_it_was_added_to(home):
    simulate(home, "s", 1000)
    simulate(home, "s", 2000)
    assert len(read_simulated(home, "s")[0]) == 2000
    with simulated_paths(home, "s")[0].open("a") as file:
        file.write("a row of mine\n")
    with pytest.raises(UserError, match="changed since"):
        simulate(home, "s", 1000)


def test_a_stale_marker_does_not_make_a_real_file_simulated(home):
    simulate(home, "s", 1000)
    assert "simulated" in raw_files(home, "s")
    simulated_paths(home, "s")[0].write_text("mine")
    assert "simulated" not in raw_files(home, "s")


def test_an_interrupted_simulation_leaves_the_earlier_one(home, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    simulate(home, "s", 1000)
    before = contents(home)
    monkeypatch.setattr(write, "ordinary_rows", interrupt)
    with pytest.raises(KeyboardInterrupt):
        simulate(home, "s", 2000)
    assert contents(home) == before


def test_demo_is_simulated_once_for_callers_at_the_same_time(home, monkeypatch):
    calls, generate = [], write._generate
    monkeypatch.setattr(write, "DEMO_ROWS", 1000)
    monkeypatch.setattr(write, "_generate", lambda *arguments: calls.append(generate(*arguments)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(ensure_ready_made, [home] * 4, ["demo"] * 4))
    assert len(calls) == 1
    assert "simulated" in raw_files(home, "demo")


def test_the_command_says_that_a_small_set_has_more_illicit_rows(cli):
    code, out, _ = cli("simulate", "s", "--rows", 5000)
    assert code == 0
    assert "162 are illicit (3.24%; the real HI-Small has 0.10%)" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("s", "--rows", 10), "from 1,000"),
        (("s", "--rows", 10**10), "to 200,000,000"),
        (("s", "--rows", 1000, "--seed", -1), "from 0 up"),
        (("../s", "--rows", 1000), "cannot name a dataset"),
    ],
)
def test_the_command_refuses_a_mistake(cli, home, arguments, message):
    code, _, err = cli("simulate", *arguments)
    assert code == 1
    assert message in err
    assert not home.raw.exists()
