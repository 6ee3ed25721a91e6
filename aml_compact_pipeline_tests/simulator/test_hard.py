import networkx as nx
import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import build, estimate, evaluate
from aml_compact_pipeline.core.currencies import UNITS_PER_DOLLAR
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import TYPOLOGIES
from aml_compact_pipeline.pipeline.arrivals import datasets_in_raw
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.settings import load_settings
from aml_compact_pipeline.simulator.circuits import CIRCUITS, move
from aml_compact_pipeline.sources import simulated
from aml_compact_pipeline.sources.simulated import simulate
from aml_compact_pipeline_tests.simulator.local_booster import local_f1
from aml_compact_pipeline_tests.sources.simulated_files import read_simulated

ROWS = 40_000


def written(home, hiding, rows=ROWS):
    simulate(home, "s", rows, hiding=hiding)
    tables = read_simulated(home, "s")
    for table in tables:
        table["dollars"] = table["paid"] / table["paid_in"].map(UNITS_PER_DOLLAR)
        table["hours"] = (table["time"] - pd.Timestamp("2022-09-01")) / pd.Timedelta(hours=1)
    return tables


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    return written(Home(tmp_path_factory.mktemp("hard")), 0.25)


def passing_twice(run, kept, hours):
    """The payments that touch an account which passes a sum on, next to or beside another that does."""
    came, went = (
        run.groupby(end).agg(dollars=("dollars", "sum"), hours=("hours", "max"))
        for end in ("target", "source")
    )
    share, wait = went["dollars"] / came["dollars"], went["hours"] - came["hours"]
    passes = set(share.index[share.between(1 - kept, 1) & wait.between(0, hours)])
    graph = nx.from_pandas_edgelist(run, create_using=nx.DiGraph)
    twice = {
        one
        for one in passes
        for other in passes - {one}
        if other in nx.all_neighbors(graph, one)
        or (set(graph.pred[one]) & set(graph.pred[other]) and set(graph[one]) & set(graph[other]))
    }
    return run["source"].isin(twice) | run["target"].isin(twice)


def test_every_illicit_row_is_part_of_a_sum_that_passes_on_twice(hard):
    rows, patterns = hard
    assert len(patterns) == rows["label"].sum() and set(patterns["typology"]) == set(TYPOLOGIES)
    for _, attempt in patterns.groupby("attempt"):
        assert passing_twice(attempt, kept=0.028, hours=4.5).all()
        assert nx.is_connected(nx.from_pandas_edgelist(attempt))


@pytest.mark.parametrize("name", CIRCUITS)
def test_no_honest_business_does_that(name):
    circuit, rng = CIRCUITS[name], np.random.default_rng(0)
    for steps in map(circuit.steps, circuit.widths):
        source, target = map(np.concatenate, zip(*steps, strict=True))
        for conduct in circuit.businesses.values():
            for dollars, hours in zip(
                *move(steps, conduct, np.ones(2), np.array([0, 0.5]), rng), strict=True
            ):
                run = pd.DataFrame({"source": source, "target": target, "dollars": dollars, "hours": hours})
                assert not passing_twice(run, kept=0.1, hours=24).any()


def test_launderers_pay_as_everyone_else_does(hard):
    rows = hard[0].query("source != target")
    first = rows["time"] == rows.groupby(["source", "target"])["time"].transform("min")
    signs = pd.get_dummies(rows["format"]).assign(
        dollars=rows["paid_in"] == "US Dollar",
        new_pair=first,
        at_night=rows["time"].dt.hour < 6,
        large=rows["dollars"] > rows["dollars"].median(),
        last_days=rows["hours"] > 8 * 24,
    )
    benign, illicit = signs.groupby(rows["label"]).mean().to_numpy()
    assert illicit == pytest.approx(benign, abs=0.12)
    assert 9.5 * 24 < rows["hours"][rows["label"] == 1].max() <= rows["hours"].max() < 10 * 24


def test_one_transfer_and_its_pair_tell_little_here_and_much_without_hard(hard, home):
    assert local_f1(hard[0]) <= 0.2
    assert local_f1(written(home, None, 10_000)[0]) > 0.6


def test_hiding_changes_only_what_the_attempts_keep_and_how_long_they_wait(home):
    (plain, seen), (other, hidden) = (written(home, hiding, 5000) for hiding in (0, 1))
    same = ["source", "target", "format", "paid_in", "attempt", "typology"]
    assert seen[same].equals(hidden[same])
    honest = [each.query("label == 0 and source != target").reset_index(drop=True) for each in (plain, other)]
    assert honest[0].equals(honest[1])
    for (_, quick), (_, slow) in zip(seen.groupby("attempt"), hidden.groupby("attempt"), strict=True):
        assert passing_twice(quick, 0.011, 2.1).all()
        assert passing_twice(slow, 0.501, 48.1).all() and not passing_twice(slow, 0.12, 48.1).any()


def test_hard_is_written_on_first_use_and_never_over_a_users_file(home, monkeypatch, cli):
    def read():
        return Build(home, "hard", load_settings(home, "hard")).ensure("transactions").summary

    monkeypatch.setattr(simulated, "DEMO_ROWS", 1000)
    assert datasets_in_raw(home) == [] and "aml-compact build hard" in cli("inspect", "hard")[2]
    assert read()["simulated"] and datasets_in_raw(home) == ["hard"]
    assert cli("simulate", "same", "--rows", 1000, "--hard")[0] == 0
    file = home.raw / "hard_Trans.csv"
    assert file.read_bytes() == (home.raw / "same_Trans.csv").read_bytes()
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:-10]))
    assert read()["rows"] == 990


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("s --rows 1000 --hiding 0.5", "Add --hard"),
        ("s --rows 1000 --hard --hiding 50", "from 0 to 1"),
        ("s --rows 1000 --hard --hiding nan", "from 0 to 1"),
        ("s --customers 300 --hard", "--rows"),
        ("hard --rows 1000", "Add --hard"),
        ("hard --customers 300", "Choose another"),
    ],
)
def test_a_mistaken_command_writes_nothing(home, cli, arguments, remedy):
    code, _, said = cli("simulate", *arguments.split())
    assert code and remedy in " ".join(said.split()) and not list(home.raw.glob("*"))


@pytest.mark.slow
def test_on_hard_only_those_that_follow_the_money_score():
    release = build("hard", {"release.ledger": True})
    f1 = {
        (each.kind, each.name): estimate(release.cases, release.baselines[each.name].to_numpy()).f1.value
        for each in release.manifest.baselines
    }
    assert max(value for (kind, _), value in f1.items() if kind in ("shortcut", "investigator")) <= 0.1
    assert f1["reader", "pair_reader"] <= 0.15 and f1["reader", "reader"] >= 0.5
    assert evaluate(release, "stand-in/money").score.recall.value > 0.7
