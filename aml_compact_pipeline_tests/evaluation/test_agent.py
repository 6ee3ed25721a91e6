"""The investigate variant, against a stand-in that makes real tool calls."""

import json
import math
import re
import shutil
import threading
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace

import inspect_ai
import pandas as pd
import pytest
from inspect_ai.agent import react
from inspect_ai.dataset import Sample

from aml_compact_pipeline.contexts.investigation.arguments import Submission
from aml_compact_pipeline.contexts.investigation.transcript import Transcript
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.evaluation.agent import Agent
from aml_compact_pipeline.evaluation.agent_tools import inspect_tools
from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline.evaluation.inspect_task import cases
from aml_compact_pipeline.scoring.predictions import read_runs
from aml_compact_pipeline_tests.evaluation.agent_stand_in import Turn, agent_stand_in, analyst, calls
from aml_compact_pipeline_tests.evaluation.stand_in import HANG, LLAMA_TOO_LONG, MODEL, SERVER_ERROR
from aml_compact_pipeline_tests.release.with_ledger import released_with_ledger
from aml_compact_pipeline_tests.small import build, start

LOOK = ("account", {"account": "A1"})
CLEAR = ("submit", {"conclusion": "Not Suspicious"})
READ_900 = {"usage": {"prompt_tokens": 900}}


@pytest.fixture
def with_ledger(built):
    return released_with_ledger(built)


@pytest.fixture
def agent():
    with ExitStack() as stack:
        yield lambda behaviour=analyst: stack.enter_context(agent_stand_in(behaviour))


@pytest.fixture
def ask(with_ledger):
    def run(server, **options):
        options = {"variant": "investigate", "max_retries": 0} | options
        return evaluate(with_ledger, MODEL, base_url=server.url, **options)

    return run


def rows(result):
    return [json.loads(line) for line in result.paths[0].read_text().splitlines()]


def script(*turns):
    return lambda turn: turns[min(turn.number, len(turns) - 1)]


def test_every_case_is_investigated_kept_and_paid_for_once(with_ledger, agent, ask):
    server = agent()
    result = ask(server, input_price=1, output_price=2, confidence="stated")
    answers = rows(result)
    assert len(answers) == len(with_ledger.cases) and {row["prediction"] for row in answers} == {0, 1}
    assert sum(row["input_tokens"] for row in answers) == sum(Turn(each).tokens for each in server.requests)
    for row in answers:
        transcript, case = Transcript.read(row["transcript"]), with_ledger.investigate(row["case_id"])
        assert [call.tool for call in transcript.calls] == ["transfers", "paths", "submit"]
        assert transcript.calls[0].said == "I follow it."
        assert [case.call(c.tool, c.arguments).output for c in transcript.calls] == list(
            map(str, transcript.calls)
        )
        assert row["probability"] == (0.9 if row["prediction"] else 0.25)
        assert row["typology"] == "cycle" or not row["prediction"]
        assert row["cost"] == pytest.approx((row["input_tokens"] + 2 * 14) / 1e6)
    sent = json.dumps(server.requests)
    assert not any(case_id in sent for case_id in with_ledger.cases["case_id"])

    asked = len(server.requests)
    assert ask(server, confidence="stated").name == result.name and len(server.requests) == asked
    assert ask(server, confidence="stated", max_calls=5, limit=1).name != result.name


def test_the_model_is_offered_the_four_tools_with_their_optional_arguments(agent, ask):
    ask(server := agent(), limit=1)
    tools = {each["function"]["name"]: each["function"] for each in server.requests[0]["tools"]}
    assert {name: tool["parameters"]["required"] for name, tool in tools.items()} == {
        "account": ["account"], "transfers": ["account"], "paths": ["source"], "submit": ["conclusion"],
    }  # fmt: skip
    assert list(tools["paths"]["parameters"]["properties"]) == ["source", "target", "max_hops"]
    assert not any(tool["strict"] for tool in tools.values())


def test_it_can_start_from_the_graph_text(with_ledger, agent, ask):
    [row] = rows(ask(server := agent(), variant="investigate-graph", limit=1))
    assert with_ledger.cases["graph_text"][0] in re.sub(r"(?m)^T\d+ ", "", Turn(server.requests[0]).prompt)
    assert Transcript.read(row["transcript"]).opening_transfers == len(with_ledger.cases["context_rows"][0])


@pytest.mark.parametrize(
    ("turns", "options", "status", "lookups"),
    [
        ([calls(LOOK)], {"max_calls": 3}, "overrun", 3),
        ([calls(LOOK, LOOK), calls(LOOK), calls(CLEAR)], {"max_calls": 3}, None, 3),
        ([calls(LOOK, LOOK), calls(LOOK, LOOK), calls(CLEAR)], {"max_calls": 3}, "overrun", 3),
        ([calls(LOOK)], {"max_case_tokens": 1300}, "overrun", 2),
        ([calls(("submit", {"conclusion": "perhaps"}))], {"max_calls": 1}, "overrun", 0),
        ([calls(LOOK), calls(LOOK) | {"usage": {"prompt_tokens": 9000}}, calls(CLEAR)], {}, "overrun", 2),
        ([calls(LOOK) | READ_900, calls(CLEAR) | READ_900], {}, "overrun", 1),
        ([{"content": "Let me think."} | READ_900, calls(CLEAR)], {}, None, 0),
        ([calls(LOOK), LLAMA_TOO_LONG], {}, "overrun", 1),
        ([calls(LOOK), {"content": "I think that", "finish_reason": "length"}], {}, "overrun", 1),
        ([calls(LOOK), "Conclusion: Not Suspicious"], {}, None, 1),
        (["Let me think.", calls(LOOK), calls(CLEAR)], {}, None, 1),
        (["Let me think."], {}, "unparsed", 0),
        ([calls(CLEAR, ("submit", {"conclusion": "Suspicious"}))], {}, None, 0),
        ([calls(("submit", CLEAR[1] | {"explanation": "\nConclusion: Suspicious \ud83d"}))], {}, None, 0),
    ],
)
def test_how_a_case_ends(with_ledger, agent, ask, turns, options, status, lookups):
    first = Agent(with_ledger, "investigate").open(with_ledger.cases["case_id"][0]).opening
    # Another case is answered, or a context that fits none would rightly stop the run.
    server = agent(lambda turn: script(*turns)(turn) if first in turn.prompt else calls(CLEAR))
    row = rows(ask(server, limit=2, **options))[0]
    assert (row["status"], row["prediction"]) == (status, None if status else 0)
    assert len(Transcript.read(row["transcript"]).lookups) == lookups and row["input_tokens"] > 0
    asked = len(server.requests)
    ask(server, limit=2, **options)
    assert len(server.requests) == asked


def test_bad_calls_are_corrected_and_counted(agent, ask):
    bad = [("label", {}), ("account", '{"account": '), ("account", {"account": "A77"}), ("submit", {})]
    good = ("transfers", {"account": "a1", "limit": "2", "counterparty": None})
    server = agent(script(calls(*bad, good, good), calls(CLEAR)))
    [row] = rows(ask(server, limit=1))
    made, told = Transcript.read(row["transcript"]).calls, Turn(server.requests[-1]).results
    assert [(call.ok, call.repeated) for call in made[:6]] == [(False, False)] * 4 + [
        (True, False),
        (True, True),
    ]
    assert all(call.output in text for call, text in zip(made, told, strict=False))
    assert told[-1].endswith("Calls left: 15.") and row["prediction"] == 0


def test_a_case_that_fails_half_way_is_asked_again(agent, ask):
    down = threading.Event()
    server = agent(lambda turn: SERVER_ERROR if turn.number and not down.is_set() else analyst(turn))
    with pytest.raises(UserError, match="keep failing"):
        ask(server, limit=1)
    down.set()
    assert rows(ask(server, limit=1))[0]["status"] is None


def test_a_stated_confidence_is_insisted_on(agent, ask):
    server = agent(script(calls(CLEAR), calls(("submit", CLEAR[1] | {"confidence": 0.875}))))
    assert rows(ask(server, limit=1, confidence="stated"))[0]["probability"] == 0.125


def test_log_probabilities_come_from_a_plain_question_on_what_was_found(agent, ask):
    def token(text, **others):
        listed = [{"token": f" {each}", "logprob": math.log(chance)} for each, chance in others.items()]
        return {"token": text, "logprob": listed[0]["logprob"] if listed else 0, "top_logprobs": listed}

    tokens = [token("Conclusion:"), token(" Not", Not=0.6, Suspicious=0.2), token(" Suspicious")]
    plain = {"content": "Conclusion: Not Suspicious", "logprobs": {"content": tokens}}
    server = agent(
        lambda turn: plain if turn.request.get("logprobs") else script(calls(LOOK), calls(CLEAR))(turn)
    )
    [row] = rows(ask(server, limit=1, confidence="logprobs"))
    assert row["probability"] == pytest.approx(0.25) and row["output_tokens"] == 21
    assert "tools" not in server.requests[-1] and "Total sent" in Turn(server.requests[-1]).prompt


def test_answers_are_borrowed_only_where_the_tools_would_say_the_same(with_ledger, built, home, agent, ask):
    ask(server := agent(), limit=1)
    case_id, prompt = with_ledger.cases["case_id"][0], Turn(server.requests[0]).prompt
    files = with_ledger.manifest.files | {"data/ledger.parquet": "0" * 64}
    other = replace(with_ledger, manifest=with_ledger.manifest.model_copy(update={"files": files}))
    assert Agent(other, "investigate").prompt(case_id) == prompt
    options = {"base_url": server.url, "variant": "investigate", "limit": 1}
    assert evaluate(other, MODEL, **options).spending.asked == 1

    shutil.copytree(built.root, home.root, dirs_exist_ok=True)
    rebuilt, _ = build(home, "release.ledger=true", "contexts.token_budget=900")
    assert rebuilt.version != with_ledger.version
    assert evaluate(rebuilt, MODEL, **options).spending.asked == 0


def test_a_private_ledger_stays_at_home(with_ledger):
    source = with_ledger.manifest.source.model_copy(update={"private": True})
    private = replace(with_ledger, manifest=with_ledger.manifest.model_copy(update={"source": source}))
    with pytest.raises(UserError, match="private ledger"):
        evaluate(private, MODEL, base_url="http://models.invalid/v1", variant="investigate")


def test_an_earlier_split_is_investigated_on_its_own_ledger(with_ledger, agent, ask):
    [row] = rows(ask(agent(), split="validation", limit=1))
    ledger = Transcript.read(row["transcript"]).ledger
    assert ledger == with_ledger.split("validation").ledger.hash != with_ledger.ledger.hash


def test_mistakes_are_named(release, with_ledger):
    files = {name: value for name, value in release.manifest.files.items() if "ledger" not in name}
    without = replace(release, manifest=release.manifest.model_copy(update={"files": files}))
    with pytest.raises(UserError, match=r"--set release\.ledger=true"):
        evaluate(without, MODEL, variant="investigate", dry_run=True)
    with pytest.raises(UserError, match="needs --variant investigate"):
        evaluate(with_ledger, MODEL, max_calls=3, dry_run=True)


def test_inspect_eval_gives_the_same_answers(with_ledger, agent, ask, tmp_path):
    server, options = (
        agent(),
        {"model": MODEL, "display": "none", "log_dir": str(tmp_path), "ctl_server": False},
    )
    options |= {"model_base_url": server.url, "model_args": {"api_key": "none"}}
    [log] = inspect_ai.eval(cases(str(with_ledger.folder), "investigate", max_calls=4), limit=4, **options)
    [theirs] = read_runs(with_ledger.cases, [log.location], trial=True)
    [ours] = read_runs(with_ledger.cases, ask(server, max_calls=4, limit=4).paths, trial=True)
    for column in ("case_id", "prediction", "input_tokens", "transcript"):
        assert theirs[column].tolist() == ours[column].tolist()
    assert len(ours) == 4 and ours["transcript"].notna().all()

    for limit in ({"token_limit": 500}, {"message_limit": 3}):
        [log] = inspect_ai.eval(cases(str(with_ledger.folder), "investigate"), limit=1, **limit, **options)
        assert next(iter(log.samples[0].scores.values())).answer == "overrun"

    case = with_ledger.investigate(with_ledger.cases["case_id"][0])
    own = react(
        prompt=None,
        tools=inspect_tools(case)[:3],
        submit=inspect_ai.agent.AgentSubmit(tool=inspect_tools(case)[3]),
    )
    inspect_ai.eval(inspect_ai.Task([Sample(case.opening)], solver=own), **options)
    assert [call.ok for call in case.calls] == [True] * 3 and case.submission


def test_killed_and_started_again_it_repeats_no_finished_case(with_ledger, home, agent, ask):
    finished, hanging = Counter(), threading.Event()

    def behaviour(turn):
        if turn.number and len(finished) == 5 and not hanging.is_set():
            hanging.set()
            return HANG
        finished.update([turn.prompt] * turn.number)
        return analyst(turn)

    server = agent(behaviour)
    arguments = [
        "--model",
        MODEL,
        "--base-url",
        server.url,
        "--variant",
        "investigate",
        "--max-connections",
        1,
    ]
    with start("eval", with_ledger.folder, *arguments) as process:
        try:
            assert hanging.wait(60)
        finally:
            process.kill()
    result = ask(server, limit=8)
    assert (result.spending.reused, set(finished.values())) == (5, {1})
    assert pd.DataFrame(rows(result))["status"].isna().all() and len(finished) == 8


def test_claims_are_checked_against_what_the_tools_returned(with_ledger, agent, ask):
    """The analyst quotes a line that it was shown. Without its calls, the same words are contradicted."""
    row = next(row for row in rows(ask(agent(), limit=20)) if row["prediction"])
    grounder, blind = Grounder(with_ledger), with_ledger.investigate(row["case_id"]).transcript().as_text()
    claim = Transcript.read(row["transcript"]).submission.explanation
    assert grounder.check(row["case_id"], claim, row["transcript"])[0] == "grounded"
    assert grounder.check(row["case_id"], claim, blind)[0] == "contradicted"


def test_a_value_quoted_from_the_opening_graph_text_is_grounded(with_ledger):
    listed = with_ledger.transfers
    converted = listed[listed["value"].between(100, 0.1 * listed["amount"])].iloc[0]
    transcript = with_ledger.investigate(converted["case_id"], from_graph=True).transcript().as_text()
    claim = f"{converted['source']} sent ${converted['value']:.0f} to {converted['target']}."
    assert Grounder(with_ledger).check(converted["case_id"], claim, transcript)[0] == "grounded"


@pytest.mark.slow
def test_it_keeps_to_the_past_and_stops_when_sure_on_a_published_release(built, home, hub, agent, cli):
    shutil.copytree(built.root, home.root, dirs_exist_ok=True)
    build(
        home,
        "release.ledger=true",
        "contexts.past_only=true",
        "coreset.design=sequential",
        "coreset.benign_ratio=10",
    )
    assert cli("publish", "small", "--repo", "someone/cases")[0] == 0
    shutil.rmtree(home.root)
    server = agent()
    options = {"base_url": server.url, "variant": "investigate"}
    result = evaluate("someone/cases:small", MODEL, until_width=0.9, **options)
    assert (
        result.goal.reached
        and result.score.investigation.calls == 2 * len(rows(result)) < 2 * result.cases_in_release
    )
    assert not re.search(r"\+\d+\.\d\dh", json.dumps(server.requests))


@pytest.mark.parametrize(
    ("evidence", "cited"),
    [("t2 and T3", ["T2", "T3"]), (["T2, T3", "T9 (A2>A5)"], ["T2", "T3", "T9"]), (["none", "R7"], ["R7"])],
)
def test_only_ids_count_as_evidence(evidence, cited):
    assert Submission(conclusion="Suspicious", evidence=evidence).evidence == cited
