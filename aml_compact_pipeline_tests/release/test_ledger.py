"""The ledger in a release, the scores of an investigation, and its replay."""

import json
import re
import shutil
import xml.etree.ElementTree as ElementTree
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aml_compact_pipeline.contexts.investigation.index import LEDGER
from aml_compact_pipeline.contexts.settings import ContextSettings
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.pipeline.settings import combine
from aml_compact_pipeline.release.ledger_files import ledger_files
from aml_compact_pipeline.release.locate import load_release
from aml_compact_pipeline.reports.replay import replay, scripted_run
from aml_compact_pipeline.scoring.figures.investigation import score_investigation
from aml_compact_pipeline_tests.contexts.ledgers import ledger_of, pay
from aml_compact_pipeline_tests.release.with_ledger import released_with_ledger

DAY = 24 * 60


@pytest.fixture
def with_ledger(built):
    return released_with_ledger(built)


def files_of(payments, rows, validation_rows=(0,), past_only=False):
    cases = pd.DataFrame({"case_id": map(str, rows), "row": rows, "context_rows": [[row] for row in rows]})
    label = [payments[row].get("label", 0) for row in validation_rows]
    validation = pd.DataFrame({"row": validation_rows, "label": label, "ht_weight": 1.0})
    return ledger_files(ledger_of(payments), cases, validation, ContextSettings(past_only=past_only))


def test_the_ledger_changes_no_case_and_holds_every_transfer(release, with_ledger, built):
    assert with_ledger.manifest.files.keys() - release.manifest.files.keys() == {
        "data/investigations.parquet"
    }
    assert with_ledger.cases.equals(release.cases) and with_ledger.ledger.hash == release.ledger.hash
    ledger, raw = with_ledger.table("ledger"), pd.read_csv(built.raw / "small_Trans.csv")
    assert ledger.schema.names == LEDGER.names and ledger["microseconds"][0].as_py() == 0
    assert sorted(ledger["amount"].to_pylist()) == pytest.approx(sorted(raw["Amount Paid"]))


@pytest.mark.parametrize(
    ("setting", "source", "rows", "held"),
    [
        (None, {}, 1_000_000, True),
        (None, {}, 1_000_001, False),
        (None, {"private": True}, 10, False),
        (None, {"licence": None}, 10, False),
        (None, {"licence": None, "simulated": True}, 10, True),
        (True, {"licence": None}, 10, True),
        (None, {"unit": "node"}, 10, False),
        (False, {}, 10, False),
        (True, {"private": True}, 10**8, True),
    ],
)
def test_unasked_only_small_ledgers_that_may_be_copied_are_released(setting, source, rows, held):
    info = SourceInfo(**{"layout": "amlworld", "unit": "transfer", "licence": "cc-by-4.0"} | source)
    assert combine([{"release": {"ledger": setting}}]).release.holds_ledger(info, rows) == held


def test_a_copy_of_the_folder_is_enough_to_investigate(with_ledger, tmp_path):
    copy = load_release(shutil.copytree(with_ledger.folder, tmp_path / "published"))
    shown = copy.transfers.groupby("case_id")
    for case_id in copy.cases["case_id"][:20]:
        listed, case = shown.get_group(case_id), copy.investigate(case_id, from_graph=True)
        seen = sorted((each.sender, each.receiver, each.amount) for each in case.shown.values())
        assert seen == sorted(zip(listed["source"], listed["target"], listed["amount"], strict=True))
        assert case.shown["T1"].amount == listed["amount"][listed["is_target"]].item()


def test_shuffling_every_label_changes_no_byte_of_the_ledger_or_of_a_transcript():
    rng = np.random.default_rng(0)
    payments = [pay(*rng.integers(0, 9, 3).tolist(), label=int(n < 20), attempt=n // 5) for n in range(80)]
    shuffled = [
        each | {"label": other["label"], "attempt": other["attempt"]}
        for each, other in zip(payments, rng.permutation(payments), strict=True)
    ]
    before, after = (files_of(each, list(range(80))).tables for each in (payments, shuffled))
    assert before["ledger"].equals(after["ledger"]) and before["investigations"].equals(
        after["investigations"]
    )
    assert (
        before["targets"].drop_columns("same_attempt").equals(after["targets"].drop_columns("same_attempt"))
    )
    assert not before["targets"].equals(after["targets"])


def test_the_audit_finds_a_quiet_tail_through_the_tools():
    busy = [pay(DAY * day + n, n, n + 1) for day in range(5) for n in range(30)]
    tail = [pay(7 * DAY, 3, "mule", label=1), pay(8 * DAY, "new", "newer", label=1)]
    payments, rows = busy + tail, [10, 140, 150, 151]
    flags = {name: each.tolist() for name, each in files_of(payments, rows, [20, 50, 151]).answers.items()}
    assert (flags["late_target"], flags["old_account"]) == ([0, 0, 1, 1], [0, 0, 1, 0])
    assert flags["hours_left"] == [0, 1, 1, 1]
    assert "hours_left" not in files_of(payments, rows, [20, 151], past_only=True).answers
    assert not files_of(busy, [10, 140]).answers["late_target"].any()


def test_a_graph_of_nodes_is_refused_a_ledger():
    with pytest.raises(UserError, match="needs transfers between accounts"):
        combine([{"release": {"ledger": True}}]).for_source(SourceInfo(layout="elliptic", unit="node"))


@pytest.fixture
def investigated(release, tmp_path):
    """A chain of five laundering transfers and a benign one, investigated in a way that is easy to count."""
    chain = [pay(60 * n, n, n + 1, label=1, attempt=0) for n in range(5)]
    payments = [*chain, pay(30, 1, "shop"), pay(0, "x", "y")]
    (tmp_path / "data").mkdir()
    tables = files_of(payments, [1, 5, 6]).tables
    tables["test"] = pa.table(
        {
            "case_id": ["1", "5", "6"],
            "label": [1, 0, 0],
            "typology": ["random", None, None],
            "ht_weight": [1.0, 9.0, 30.0],
        }
    )
    for name, table in tables.items():
        pq.write_table(table, tmp_path / "data" / f"{name}.parquet")
    files = {f"data/{name}.parquet": "ab" * 32 for name in tables}
    made = replace(release, folder=tmp_path, manifest=release.manifest.model_copy(update={"files": files}))

    caught, alarm, cleared = cases = [made.ledger.open(case_id) for case_id in "156"]
    caught.transfers("A1")  # T2 is benign, and T3 comes before the target in the chain.
    caught.transfers("A2")  # T4 comes after it.
    caught.transfers("A2")
    caught.account("A99")
    caught.submit(
        "Suspicious", evidence=["T1", "T2", "T4", "T4", "T50"], explanation="<b>T4 and T60</b>\x1b[2J"
    )
    alarm.account("A1")
    alarm.submit("Suspicious", evidence=["T7"])
    cleared.submit("Not Suspicious")
    run = pd.DataFrame({"case_id": list("156"), "prediction": pd.array([1, 1, 0], "Int8"), "status": None})
    tokens = {"input_tokens": [900, 190, 90], "output_tokens": [100, 10, 10]}
    return made, run.assign(transcript=[case.transcript().as_text() for case in cases], **tokens)


def test_an_investigation_is_scored_as_counted_by_hand(investigated):
    release, run = investigated
    score = score_investigation(release, release.cases, [run, run])
    assert (score.evidence_cases, score.evidence_recall, score.context_recall) == (1, 2 / 4, 0)
    assert (score.cited_precision, score.cited_recall) == (1 / 3, 1 / 4)
    assert (score.made_up_ids, score.cases_with_made_up_ids) == (3, 2)
    assert (score.calls, score.repeated_calls, score.bad_calls) == (5, 1, 1)
    assert [(each.outcome, each.cases, each.calls, each.tokens) for each in score.by_outcome] == [
        ("true_positive", 1, 4, 1000), ("false_positive", 1, 1, 200), ("true_negative", 1, 0, 100),
    ]  # fmt: skip
    assert (score.overall.calls, score.overall.tokens) == pytest.approx(
        ((4 + 9) / 40, (1000 + 1800 + 3000) / 40)
    )
    assert score_investigation(release, release.cases, [run.drop(columns="transcript")]) is None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda texts: texts.str[:200],
        lambda texts: texts[::-1].to_numpy(),
        lambda texts: texts.str.replace("abab", "cd"),
    ],
)
def test_a_transcript_that_is_cut_or_from_elsewhere_is_refused(investigated, spoil):
    release, run = investigated
    with pytest.raises(UserError, match="leave the transcript column out"):
        score_investigation(release, release.cases, [run.assign(transcript=spoil(run["transcript"]))])


def test_a_replay_tells_what_was_cited_and_what_was_missed(investigated):
    release, run = investigated
    played = replay(release, run.iloc[0])
    assert {key: found for key, found in played.findings.items() if found} == {
        "cited": ["T4"], "cited_other": ["T2"], "passed_over": ["T3"], "missed": ["A5>X1", "X1>X2"],
    }  # fmt: skip
    arrows = ElementTree.fromstring(played.svg).iterfind(".//*[@data-pair]")
    assert {each.get("data-pair"): (each.get("data-step"), each.get("class")) for each in arrows} == {
        "A1>A2": ("0", None), "A1>A3": ("1", "cited_other"), "A4>A1": ("1", "passed_over"),
        "A2>A5": ("2", "cited"), "A5>X1": ("6", "missed"), "X1>X2": ("6", "missed"),
    }  # fmt: skip
    assert '3. transfers(account="A2") (repeated)' in str(played) and "Made up: T50 T60" in str(played)
    assert "\x1b" not in str(played)


def test_show_replays_a_script_or_a_file(with_ledger, release, cli, tmp_path):
    case_id, picture = with_ledger.cases["case_id"][3], tmp_path / "case.svg"
    code, out, _ = cli("show", with_ledger.folder, case_id, "--replay", "follow_money", "--out", picture)
    assert code == 0 and re.search(r'^1\. transfers\(account="A1"', out, re.MULTILINE) and "Verdict:" in out
    assert "data-step" in picture.read_text()

    scripted_run(with_ledger, "two_accounts")[2:5].to_csv(tmp_path / "trial.csv")
    shown = json.loads(
        cli("show", with_ledger.folder, case_id, "--replay", tmp_path / "trial.csv", "--json")[1]
    )
    assert (shown["case_id"], shown["steps"][1]["call"]) == (case_id, 'account(account="A1")')
    assert "[TARGET]" in cli("show", with_ledger.folder, "--variant", "investigate")[1]
    assert "'follow_money'" in cli("show", with_ledger.folder, "--replay", "nobody")[2]
    assert "release.ledger=true" in cli("show", release.folder, "--replay", "follow_money")[2]
