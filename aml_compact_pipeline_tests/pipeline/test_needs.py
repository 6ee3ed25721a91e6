from types import SimpleNamespace

import numpy as np
import pytest

from aml_compact_pipeline.pipeline import build as builds
from aml_compact_pipeline.pipeline import needs
from aml_compact_pipeline.pipeline.flow import stage_named
from aml_compact_pipeline.pipeline.needs import estimate_needs
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.sampling import Sampler
from aml_compact_pipeline_tests.small import contents, make_build, simulate_small

# Rows, and the gigabytes of disk and of memory that `benchmark build` measured at their peaks.
MEASURED = [(5_078_345, 1.19, 1.32), (31_898_238, 4.92, 3.23), (179_702_229, 25.32, 11.92)]


@pytest.mark.parametrize(("rows", "disk", "memory"), MEASURED)
def test_the_estimate_is_near_what_builds_took_and_refuses_none_of_them(rows, disk, memory):
    expected = estimate_needs(rows, Settings(), "transactions")
    assert expected.disk == pytest.approx(disk * 1e9, rel=0.15)
    assert expected.memory == pytest.approx(memory * 1e9, rel=0.25) and expected.least_memory < memory * 1e9


@pytest.mark.parametrize(
    ("rows", "unmapped"), [(500_000, 0.57), (5_078_345, 1.15), (31_898_238, 2.81), (179_702_229, 9.09)]
)
def test_the_least_memory_holds_the_measured_peak_and_goes_on_growing(rows, unmapped):
    least, more = (estimate_needs(n, Settings(), "transactions").least_memory for n in (rows, 2 * rows))
    assert more > least >= unmapped * 1e9


def test_what_holds_every_row_needs_more_and_a_later_stage_less():
    plain = estimate_needs(10**8, Settings(), "transactions")
    for boosters in ({"subsample": False}, {"families": ["gcpal"]}):
        every = estimate_needs(10**8, Settings(boosters=boosters), "transactions")
        assert every.least_memory > 10**8 * 130 * 4 > plain.memory and every.disk > 2 * plain.disk
        assert estimate_needs(10**8, Settings(boosters=boosters), "coreset").memory == plain.memory
    assert estimate_needs(10**8, Settings(), "coreset").disk < plain.disk / 4


@pytest.mark.parametrize("lacking", ["disk", "memory"])
def test_a_build_that_cannot_fit_is_refused_at_the_start(home, cli, monkeypatch, lacking):
    simulate_small(home)
    if lacking == "disk":
        monkeypatch.setattr(needs.shutil, "disk_usage", lambda path: SimpleNamespace(free=10**5))
    else:
        monkeypatch.setattr(needs, "memory_limit", lambda: 10**8)
    monkeypatch.setattr(builds, "remembered_sha256", lambda *_: pytest.fail("The refusal waited for a hash."))
    code, out, err = cli("build", "small", "--json")
    assert (code, out) == (1, "") and f"GB of {lacking}, and" in " ".join(err.split())
    assert needs.VARIABLE in err and not list(home.work.glob("small/*/*/stage.json"))


def test_the_refusal_loses_nothing_and_can_be_overruled(small, cli, monkeypatch):
    before = contents(small.releases)
    monkeypatch.setattr(needs, "memory_limit", lambda: 10**8)
    code, _, err = cli("build", "small")
    assert code == 0 and "expect" not in err
    assert cli("build", "small", "--set", "coreset.seed=5")[0] == 1 and contents(small.releases) == before
    monkeypatch.setenv(needs.VARIABLE, "1")
    code, _, err = cli("build", "small", "--set", "coreset.seed=5")
    assert code == 0 and err.count("rows: expect") == 1


def test_a_build_that_resumes_is_not_asked_for_the_room_of_its_finished_parts(home, monkeypatch):
    simulate_small(home)
    asked = []
    monkeypatch.setattr(builds, "announce", lambda needs, *_: asked.append(needs.disk))
    parts = make_build(home)._folder(stage_named("graph_features")).with_suffix(".parts")
    parts.mkdir(parents=True)
    for size in (0, 123_000):
        (parts / "slice").write_bytes(bytes(size))
        make_build(home)._announce(stage_named("graph_features"))
    assert asked[-2] - asked[-1] == 123_000


def test_running_out_of_memory_gives_a_message_and_loses_nothing(small, cli, monkeypatch):
    before = contents(small.releases)
    monkeypatch.setattr(Sampler, "draw", lambda *_, **__: np.empty(2**62, np.int8))
    code, _, err = cli("build", "small", "--set", "coreset.seed=5")
    assert code == 1 and "The memory ran out" in err and contents(small.releases) == before
