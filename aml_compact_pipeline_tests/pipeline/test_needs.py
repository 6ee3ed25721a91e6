import re
from types import SimpleNamespace

import numpy as np
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.pipeline import build as builds
from aml_compact_pipeline.pipeline import needs
from aml_compact_pipeline.pipeline.flow import stage_named
from aml_compact_pipeline.pipeline.needs import estimate_needs
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.sampling import Sampler
from aml_compact_pipeline.sources import Size
from aml_compact_pipeline_tests.small import contents, make_build, simulate_small

# What `benchmark build` measured on two cores: the size, the illicit rows of each partition where the
# estimate waits for them, and the peaks in gigabytes of memory and of its unmapped part.
MEASURED = [
    (Size(20_000), (234, 76, 78), 0.50, 0.32),
    (Size(36_595), (2204, 1191, 1782), 0.61, 0.43),
    (Size(294_112), (673, 228, 357), 0.77, 0.47),
    (Size(499_907), (5937, 1933, 2027), 1.16, 0.92),
    (Size(1_177_266), None, 1.17, 0.99),
    (Size(4_981_107), None, 1.33, 1.16),
    (Size(4_981_107), None, 1.43, 1.22),
    (Size(4_981_107), (109_189, 36_491, 36_727), 7.13, 7.08),
    (Size(31_222_885), None, 3.27, 2.27),
    (Size(4_062_072, by_party=True, bookings=True), None, 0.85, 0.62),
    (Size(43_061_790, by_party=True, bookings=True), None, 2.95, 2.46),
    (Size(42_707_845, by_party=True, bookings=True), None, 2.69, 2.35),
]
# The most gigabytes of disk that such builds held at once.
ON_DISK = [
    (Size(490_100), 0.38),
    (Size(4_981_107), 1.97),
    (Size(31_222_885), 5.87),
    (Size(4_062_072, True, True, (78_600_000,) * 6 + (23_600_000,)), 1.12),
    (Size(42_707_845, True, True, (786_000_000,) * 6 + (114_000_000, 121_000_000)), 4.98),
]


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(needs, "threads", lambda: 2)


def labelled(illicit):
    return {"partitions": {"partitions": [{"illicit": each} for each in illicit]}} if illicit else {}


def estimate(rows, first="transactions", **settings):
    return estimate_needs(Size(rows), Settings(**settings), first, {})


@pytest.mark.parametrize(("size", "illicit", "memory", "unmapped"), MEASURED)
def test_the_estimate_is_at_most_a_fifth_above_what_builds_took_and_refuses_none(
    size, illicit, memory, unmapped
):
    expected = estimate_needs(size, Settings(), "transactions", labelled(illicit))
    assert memory <= float(needs._gb(expected.memory).split()[0]) <= 1.2 * memory
    assert expected.least_memory < memory * 1e9
    assert illicit or expected.least_memory >= unmapped * 1e9


@pytest.mark.parametrize(("size", "disk"), ON_DISK)
def test_the_estimate_of_disk_allows_for_the_parts_and_the_audit_trail(size, disk):
    assert disk <= estimate_needs(size, Settings(), "transactions", {}).disk / 1e9 <= 1.25 * disk


def test_the_estimates_go_on_growing_past_what_was_measured():
    small, large = estimate(10**9), estimate(2 * 10**9)
    assert large.memory > 1.9 * small.memory and large.least_memory > 1.9 * small.least_memory


def test_the_estimate_is_told_again_only_when_the_cases_show_it_wrong(home, capsys):
    def told(*stages):
        notice = needs.NeedsNotice(Size(5_000_000), Settings(), home, 0)
        for stage, known in (("transactions", {}), *stages):
            notice.before(stage, known, 0)
        return [float(each) for each in re.findall(r"([\d.]+) GB of memory", capsys.readouterr().err)]

    home.work.mkdir(parents=True, exist_ok=True)
    assert len(told(("graph_features", labelled((3000, 1000, 1300))))) == 1
    many, short = labelled((60_000, 20_000, 20_000)), {"contexts": {"cases": 10, "rows_shown": 100}}
    first, higher, lower = told(("graph_features", many), ("prompts", many | short), ("splits", many))
    assert first <= lower < higher / 2


def test_texts_that_cannot_fit_are_refused_once_their_length_is_known(home, monkeypatch):
    def build(gigabytes, reached):
        monkeypatch.setattr(needs, "memory_limit", lambda: gigabytes * 1e9)
        notice = needs.NeedsNotice(Size(4_981_107), Settings(), home, 0)
        for stage, known in (("transactions", {}), ("contexts", many), ("prompts", written)):
            notice.before(stage, known, 0)
            reached.append(stage)
        return reached

    # The tables of this release take 3.7 GB, and its build took 7.1.
    many = labelled((109_189, 36_491, 36_727))
    written = {"contexts": {"cases": 162_152, "rows_shown": 11_930_400}}
    home.work.mkdir(parents=True, exist_ok=True)
    with pytest.raises(UserError, match="GB of memory, and may use"):
        build(3.7, reached := [])
    assert reached == ["transactions", "contexts"] and build(7.2, [])[-1] == "prompts"


def test_what_holds_every_row_needs_more_and_a_later_stage_less():
    plain = estimate(10**8)
    for boosters in ({"subsample": False}, {"families": ["gcpal"]}):
        every = estimate(10**8, boosters=boosters)
        assert every.least_memory > 10**8 * 130 * 4 > plain.memory and every.disk > 2 * plain.disk
        assert estimate(10**8, "coreset", boosters=boosters).memory == plain.memory
    # The ledger, of 54 bytes a row, is on disk by then, and so are the test partition's features.
    assert estimate(10**8, "coreset").disk < plain.disk - 10**8 * (54 + 0.2 * 290)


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
    monkeypatch.setattr(needs, "_require_room", lambda needs, *_: asked.append(needs.disk))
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
