"""`serve`, with the SDK's own client."""

import json
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import anyio
import httpx
import numpy as np
import pytest
from mcp import Client
from scipy.stats import spearmanr

from aml_compact_pipeline import UserError, build, environment, evaluate, score
from aml_compact_pipeline.contexts.investigation.transcript import Transcript
from aml_compact_pipeline.evaluation.desk import DONE, RESUMED, Desk
from aml_compact_pipeline.evaluation.mcp_server import mcp_server
from aml_compact_pipeline_tests.evaluation import outside_agent
from aml_compact_pipeline_tests.evaluation.agent_stand_in import Turn, agent_stand_in
from aml_compact_pipeline_tests.evaluation.outside_agent import STUCK, on_stdio, text_of, work
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL
from aml_compact_pipeline_tests.small import start

FLAG, CLEAR = {"conclusion": "Suspicious"}, {"conclusion": "Not Suspicious"}


@contextmanager
def killed_mid_case(cases, *where):
    command = [sys.executable, "-m", outside_agent.__name__, str(cases), *map(str, where)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as client:
        try:
            assert client.stdout.readline().strip() == STUCK
            yield
        finally:
            client.kill()
            # A server on stdio holds the client's stderr until it has ended, too.
            client.communicate()


def saved(home, name, file="run-1.jsonl"):
    [path] = home.evaluations.glob(f"*/*/{name}/**/{file}")
    return {row["case_id"]: row for row in map(json.loads, path.read_text().splitlines())}


def handed(desk, client="one"):
    """The id of each case that the desk opens, which an agent is never told."""
    while not desk.next_case(client).startswith(DONE):
        yield desk._held[client].case_id


def as_in_our_own_loop(release, home):
    with killed_mid_case(done := len(release.cases) // 3, release.folder, "--name", "mine"):
        pass
    read = anyio.run(work, on_stdio(release.folder, "--name", "mine"))
    assert len(read) == len(release.cases) - done

    with agent_stand_in() as server:
        ours = evaluate(release, MODEL, base_url=server.url, variant="investigate", name="ours")
    [resumed] = set(read) - {(turn.prompt, *turn.results) for turn in map(Turn, server.requests)}
    assert RESUMED in resumed[0]
    outside, inside = saved(home, "mine"), saved(home, "ours")
    assert outside.keys() == inside.keys() == set(release.cases["case_id"])
    for case_id, row in outside.items():
        transcript = inside[case_id]["transcript"].replace("I follow it.", "")
        assert (row["prediction"], row["transcript"]) == (inside[case_id]["prediction"], transcript)
    theirs = score(release, "mine")
    assert repr(theirs.f1) == repr(ours.score.f1) and theirs.recall.value > 0
    assert theirs.investigation.cited_recall == ours.score.investigation.cited_recall > 0
    assert theirs.to_dict()["gated"]["f1"] == ours.score.to_dict()["gated"]["f1"]
    return theirs


@pytest.mark.slow
def test_killed_and_restarted_on_demo_it_scores_as_in_our_own_loop(home):
    as_in_our_own_loop(build("demo"), home)


def test_it_reads_the_same_text_as_our_own_loop(release, home):
    read = anyio.run(work, mcp_server(Desk(release, "mine", limit=8)))
    with agent_stand_in() as server:
        evaluate(release, MODEL, base_url=server.url, variant="investigate", limit=8)
    assert set(read) == {(turn.prompt, *turn.results) for turn in map(Turn, server.requests) if turn.number}


def test_several_clients_share_a_port_and_take_over_from_a_dead_one(release, home):
    with start("serve", release.folder, "--name", "mine", "--port", 0, "--limit", 30) as server:
        try:
            url = next(line.split()[-1] for line in server.stderr if line.startswith("Listening"))
            assert url.startswith("http://127.0.0.1:")
            from_a_page = httpx.post(url, json={}, headers={"Origin": "http://example.invalid"})
            assert from_a_page.status_code == 403
            with killed_mid_case(2, url):
                pass

            async def together():
                async def one(**options):
                    read.append(await work(url, **options))

                async with anyio.create_task_group() as group:
                    group.start_soon(one)
                    group.start_soon(lambda: one(mode="legacy"))

            read = []
            anyio.run(together)
        finally:
            server.terminate()
        assert "30 of 30 cases are finished" in server.stderr.read() and server.wait() == 0
    assert all(read) and sum(map(len, read)) == 28
    assert [row["status"] for row in saved(home, "mine", "partial-run-1.jsonl").values()] == [None] * 30


def test_two_servers_under_one_name_never_give_out_the_same_case(release):
    desks = [Desk(release, "mine", limit=9) for _ in range(2)]
    seen = []
    for pair in zip(*map(handed, desks), strict=False):
        seen += pair
        assert all(desk.call("one", "submit", FLAG)[1] for desk in desks)
    assert len(set(seen)) == len(seen) == 8
    assert desks[1].next_case("one") == f"{DONE} Other clients are working on the last 1."
    desks[0].close()
    assert len(list(handed(desks[1]))) == 1
    with pytest.raises(UserError, match="Give another --name"):
        Desk(release, "mine", max_calls=3)


def test_a_case_is_answered_once(release, home):
    desk = Desk(release, "mine", limit=2, max_calls=1)
    first = next(cases := handed(desk))
    assert desk.call("one", "submit", FLAG) == ("Submitted.", True)
    assert desk.call("one", "submit", CLEAR) == ("You have no open case. Call next_case.", False)
    second = next(cases)
    assert [desk.call("one", "account", {"account": "A1"})[1] for _ in range(2)] == [True, False]
    assert not desk.call("one", "submit", FLAG)[1]
    desk.close()
    assert list(handed(Desk(release, "mine", limit=2, max_calls=1, retry=True))) == []
    rows = saved(home, "mine", "partial-run-1.jsonl")
    assert (rows[first]["prediction"], rows[second]["status"]) == (1, "overrun")


@pytest.mark.parametrize("way", ["reconnects", "kills the server", "skips"])
def test_opening_a_case_again_gives_no_fresh_calls(release, home, way):
    desk, sender, receiver = Desk(release, "mine", limit=1, max_calls=3), {"account": "A1"}, {"account": "A2"}
    prompt = desk.next_case("one")
    first, _ = desk.call("one", "transfers", sender)
    desk.call("one", "account", sender)
    if way == "reconnects":
        desk.lost("one")
    else:
        desk.next_case("one") if way == "skips" else desk._held["one"].lock.release()
        desk = Desk(release, "mine", limit=1, max_calls=3, retry=True)
    made = 'transfers(account="A1")\naccount(account="A1")\nCalls left: 1.'
    assert desk.next_case("two") == f"{prompt}\n\n{RESUMED}\n{made}"
    assert desk.call("two", "transfers", sender | {"page": None}) == (
        first.replace("left: 2", "left: 1"),
        True,
    )
    assert desk.call("two", "transfers", receiver)[0].endswith("Calls left: 0. Submit now.")
    assert not desk.call("two", "account", receiver)[1]
    [row] = saved(home, "mine", "partial-run-1.jsonl").values()
    assert row["status"] == "overrun" and len(Transcript.read(row["transcript"]).calls) == 3
    assert not list(home.evaluations.rglob("*.calls"))


@pytest.mark.parametrize("leaves", [False, True], ids=["asks for the next", "disconnects"])
def test_skipping_the_hard_cases_gains_nothing(release, leaves):
    """It flags everything, but dodges ten benign cases. The interval holds what it would have scored."""
    cases, desk = release.cases.set_index("case_id"), Desk(release, "mine")
    dodged = set(cases[cases["label"] == 0].nlargest(10, "ht_weight").index)
    for number in range(len(cases)):
        client = str(number * leaves)
        if next(handed(desk, client)) not in dodged:
            desk.call(client, "submit", FLAG)
    desk.next_case("0")
    desk.close()
    result, honest = score(release, "mine"), score(release, release.cases[["case_id"]].assign(prediction=1))
    assert result.precision.low <= honest.precision.value and result.failed == 10
    assert f"{len(cases) - 10} of {len(cases)} cases are finished" in desk.progress
    assert ("--retry" in desk.progress) != leaves

    again = Desk(release, "mine", retry=True)
    assert {case_id for case_id in handed(again) if again.call("one", "submit", FLAG)} == dodged
    assert score(release, "mine").f1 == honest.f1


@pytest.mark.parametrize("split", ["test", "validation"])
def test_neither_the_order_nor_a_reply_says_anything_of_a_case(release, split):
    """With every label, weight, stratum and place in the design changed, an agent reads just the same."""
    release = release.split(split)
    cases, other = release.cases, replace(release)
    seen = ["case_id", "prompt", "prompt_hash", "graph_text"]
    other.__dict__["cases"] = cases.assign(**{name: cases[name].to_numpy()[::-1] for name in seen})
    read = anyio.run(work, mcp_server(Desk(release, "mine")))
    assert anyio.run(work, mcp_server(Desk(other, "other", limit=40))) == read[:40]
    told = "".join(text for case in read for text in case)
    assert not any(each in told for each in cases["case_id"])

    order = cases.set_index("case_id").loc[list(handed(Desk(release, "third")))]
    assert read[0][0] == environment(release, split)().reset(order.index[0])
    for name in order.columns.intersection(["label", "ht_weight", "score", "row", "look"]):
        assert spearmanr(np.arange(len(order)), order[name]).pvalue > 0.001, name


def test_behind_a_gate_only_its_cases_are_offered(release, cli):
    desk, cases = Desk(release, "mine", gate="2%"), release.cases
    offered = [case_id for case_id in handed(desk) if desk.call("one", "submit", FLAG)]
    assert offered == list(cases["case_id"][cases["score_rank"] < 0.02 * round(cases["ht_weight"].sum())])
    printed = json.loads(cli(*desk.progress.partition("aml-compact ")[2].split(), "--json")[1])
    everything = score(release, cases[["case_id"]].assign(prediction=1), gate=0.02)
    assert printed["gated"]["f1"] == everything.to_dict()["gated"]["f1"]


def test_a_second_run_is_kept_beside_the_first(release, cli):
    with pytest.raises(UserError, match="Give --run 1 first"):
        Desk(release, "mine", run=2)
    for name, run, verdict in (("mine", 1, FLAG), ("mine", 2, CLEAR), ("other", 1, FLAG)):
        desk = Desk(release, name, gate=0.01, run=run)
        assert all(desk.call("one", "submit", verdict)[1] for _ in handed(desk))
    mine, other = (score(release, name, gate=0.01).to_dict()["gated"]["recall"] for name in ("mine", "other"))
    assert mine["value"] == pytest.approx(other["value"] / 2) and other["value"] > 0
    advice = cli("compare", release.folder, "mine", "other", "--gate", 0.01)[1]
    assert "Start serve again" in " ".join(advice.split()) and "aml-compact eval" not in advice


def test_the_tools_are_those_of_our_own_agent_and_bad_calls_are_corrected(release, home):
    async def look():
        async with Client(mcp_server(desk)) as client:
            tools = (await client.list_tools()).tools
            early = await client.call_tool("account", {"account": "A1"})
            await text_of(client, "next_case")
            asked = [
                ("label", {}),
                ("account", {}),
                ("submit", FLAG),
                ("submit", FLAG | {"confidence": 0.75}),
            ]
            return tools, [early] + [await client.call_tool(*each) for each in asked]

    desk = Desk(release, "mine", limit=1, confidence="stated")
    tools, results = anyio.run(look)
    assert [tool.name for tool in tools] == ["next_case", "account", "transfers", "paths", "submit"]
    assert [each.is_error for each in results] == [True] * 4 + [False]
    [row] = saved(home, "mine", "partial-run-1.jsonl").values()
    assert row["probability"] == 0.75 and len(Transcript.read(row["transcript"]).calls) == 4


def test_a_private_ledger_needs_the_permission_of_a_remote_model(release, cli, monkeypatch):
    monkeypatch.setattr(type(release), "private", True)
    monkeypatch.setattr("aml_compact_pipeline.evaluation.serve", lambda desk, port: None)
    code, out, error = cli("serve", release.folder, "--name", "mine")
    assert (code, out) == (1, "") and "private ledger" in error
    assert (
        cli("serve", release.folder, "--name", "mine", *re.search(r"(--set) (\S+)\.$", error).groups())[0]
        == 0
    )


def test_mistakes_are_named(release, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for options, message in (
            (["--name", "a/b"], "cannot name an evaluation"),
            (["--name", "mine", "--variant", "few-shot"], "has no tools"),
            (["--name", "mine", "--gate", "most"], "gate"),
            (["--name", "mine", "--split", "dev"], "no split 'dev'"),
            (["--name", "mine", "--port", taken.getsockname()[1]], "is in use"),
        ):
            code, out, error = cli("serve", release.folder, *options)
            assert (code, out) == (1, "") and message in error
