import asyncio
import json
import math
import signal
import threading

import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline.scoring.api import score
from aml_compact_pipeline_tests.evaluation.small_release import f1_by_hand
from aml_compact_pipeline_tests.evaluation.stand_in import HANG, MODEL, by_checksum, flags
from aml_compact_pipeline_tests.evaluation.test_server import ask, rows


def test_it_works_inside_a_running_loop_and_shares_answers_with_the_command(small, serve, cli, capsys):
    server = serve()

    async def cell():
        return evaluate("small", model=MODEL, base_url=server.url, temperature=0)

    answers = asyncio.run(cell())
    assert capsys.readouterr().out == ""
    assert score(small, answers).f1.value == f1_by_hand(small, flags)
    assert answers.name in answers._repr_html_()
    out = cli("eval", "small", "--model", MODEL, "--base-url", server.url, "--temperature", 0, "--json")[1]
    again = evaluate(small, MODEL, base_url=server.url, temperature=0)
    assert json.loads(out) == again.to_dict() and len(server.requests) == 12


def test_its_inspect_log_scores_as_its_run_does(small, serve):
    answers = ask(small, serve(), seed=4)
    from_log = score(small, list(answers.folder.glob("logs/*.eval")))
    assert (from_log.f1, from_log.predictor) == (answers.score.f1, answers.predictor)


def test_an_interrupt_keeps_the_answers_so_far(small, serve, request):
    # A shell starts its background jobs with SIGINT ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))

    def behaviour(prompt, attempt):
        if len(server.asked) < 4:
            return by_checksum(prompt, attempt)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return HANG

    server = serve(behaviour)
    with pytest.raises(KeyboardInterrupt):
        ask(small, server, max_connections=1)
    server.behaviour = by_checksum
    assert ask(small, server).spending.reused == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "1 or more"),
        ({"retry": "emtpy"}, "statuses"),
        ({"confidence": "high"}, "logprobs or stated"),
        ({"input_price": 1}, "both"),
        ({"input_price": math.nan, "output_price": 1}, "finite"),
        ({"max_cost": 5}, "--input-price"),
        ({"until_width": 5}, "fraction"),
        ({"until_width": 0.05, "until_decided": "x"}, "not both"),
        ({"until_width": 0.05, "limit": 3}, "trial"),
    ],
)
def test_mistakes_get_a_remedy(small, serve, options, message):
    server = serve()
    with pytest.raises(UserError, match=message):
        ask(small, server, **options)
    assert not server.asked


def token(text, chance, **others):
    top = [{"token": each, "logprob": math.log(p)} for each, p in ({text: chance} | others).items()]
    return {"token": text, "logprob": math.log(chance), "top_logprobs": top}


@pytest.mark.parametrize(
    ("opening", "verdict", "rest", "expected"),
    [
        ("Conclusion:", token(" Susp", 0.5, susp=0.1, Not=0.2, The=0.1), "icious", 0.75),
        ('{"conclusion":', token(' "Not', 0.6, S=0.2), ' Suspicious"}', 0.25),
        (
            "<think>Conclusion: Suspicious</think>Conclusion: ",
            token("Not", 0.9, Susp=0.1),
            " Suspicious",
            0.1,
        ),
        ("Conclusion: ", token("Not", 0.8, The=0.01), " Suspicious", 0.01 / 0.81),
        ("Conclusion: ", token("Susp", 0.9, Not=0.1), "icious\nWait, it is not suspicious.", None),
        ("Conclusion: ", token("Uncertain", 0.5, Not=0.4), "", None),
    ],
)
def test_the_probability_is_read_at_the_verdict_s_first_token(small, serve, opening, verdict, rest, expected):
    tokens = [token(opening, 1.0), verdict, token(rest, 1.0)]
    reply = {"content": "".join(each["token"] for each in tokens), "logprobs": {"content": tokens}}
    server = serve(lambda prompt, attempt: reply)
    [row] = rows(ask(small, server, confidence="logprobs", limit=1))
    assert row["probability"] == pytest.approx(expected) and server.requests[0]["top_logprobs"] == 20
