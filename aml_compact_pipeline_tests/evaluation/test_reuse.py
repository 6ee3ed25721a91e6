"""An answer is bought once for a prompt, whatever its case is called."""

import json
import random
from collections import Counter

import pandas as pd
import pytest

from aml_compact_pipeline.answers.replies import Reply
from aml_compact_pipeline.evaluation.agent import Agent
from aml_compact_pipeline.evaluation.prices import Budget, Prices
from aml_compact_pipeline_tests.evaluation.agent_stand_in import agent_stand_in
from aml_compact_pipeline_tests.evaluation.small_release import f1_by_hand, small_release
from aml_compact_pipeline_tests.evaluation.stand_in import flags
from aml_compact_pipeline_tests.evaluation.test_server import ask, rows
from aml_compact_pipeline_tests.release.with_ledger import released_with_ledger

# The keys of a line of replies.jsonl in version 0.1.0.
FIRST_KEYS = {
    "ending",
    "text",
    "sent",
    "input_tokens",
    "output_tokens",
    "reading",
    "run",
    "case_id",
    "sent_hash",
    "endpoint",
}


def rewrite(folder, change):
    path = folder / "replies.jsonl"
    records = [change(json.loads(line)) for line in path.read_text().splitlines()]
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))


def renamed(record):
    return record | {"case_id": f"old-{record['case_id']}"}


@pytest.mark.parametrize("split", ["", "validation"])
def test_answers_follow_their_prompts_to_other_ids_versions_and_splits(small, home, serve, split):
    server = serve()
    folder = ask(small, server, runs=2).folder
    rewrite(
        folder, lambda record: {key: value for key, value in renamed(record).items() if key in FIRST_KEYS}
    )
    if split:
        (folder / split).mkdir()
        for name in ("replies.jsonl", "predictor.json"):
            (folder / name).rename(folder / split / name)
    larger = small_release(home, benign_ratio=4)
    result = ask(larger, server, runs=2)
    assert (result.spending.reused, result.score.f1.value) == (24, pytest.approx(f1_by_hand(larger, flags)))
    assert server.asked == Counter(2 * larger.cases["prompt"].tolist())


def test_a_table_s_answers_follow_their_prompts_and_each_serves_one_case(home, serve):
    def table(ids, prompts):
        labels = {"label": [1, 0, 0, 0][: len(ids)], "stratum": ["illicit", *["benign"] * (len(ids) - 1)]}
        return pd.DataFrame({"case_id": ids, "prompt": prompts, "ht_weight": 1.0} | labels)

    server = serve(lambda prompt, attempt: "Suspicious" if prompt == "p" else "Not Suspicious")
    ask(table(["a", "b", "c"], ["p", "q", "r"]), server)
    result = ask(table(["b", "a", "d", "e"], ["q", "p", "r", "r"]), server)
    assert {row["case_id"]: row["prediction"] for row in rows(result)} == {"a": 1, "b": 0, "d": 0, "e": 0}
    assert server.asked == {"p": 1, "q": 1, "r": 2}
    assert ask(table(["a", "b"], ["p", "q"]), server, temperature=1).spending.reused == 0


def test_an_investigation_follows_its_transfer_and_not_a_like_opening(built, monkeypatch):
    monkeypatch.setattr(Agent, "sent_hash", lambda agent, case_id, prompt: "alike")
    release = released_with_ledger(built)
    with agent_stand_in() as server:
        first = ask(release, server, variant="investigate", limit=3)
        before = rows(first)
        lines = (first.folder / "replies.jsonl").read_text().splitlines()
        kept = [line for line in lines if json.loads(line)["case_id"] != before[0]["case_id"]]
        (first.folder / "replies.jsonl").write_text("\n".join(kept))
        rewrite(first.folder, renamed)
        again = ask(release, server, variant="investigate", limit=3)
    assert (again.spending.asked, rows(again)) == (1, before)


def test_with_a_limit_on_tokens_the_bill_stays_within_the_budget():
    draw, prices = random.Random(0), Prices(input=3, output=15)
    for _ in range(200):
        budget, flying, bill = Budget(draw.uniform(0.05, 0.2), prices, max_tokens=300), [], 0
        while not budget.spent_up:
            words = draw.randint(50, 3000)
            if len(flying) < 8 and budget.allows(len(flying), "word " * words):
                flying.append(words)
            elif flying:
                words, written = flying.pop(draw.randrange(len(flying))), draw.randint(1, 300)
                budget.add(Reply(input_tokens=words, output_tokens=written), "word " * words)
                bill += (3 * words + 15 * written) / 1e6
        assert budget.limit - 0.014 < bill <= budget.limit
