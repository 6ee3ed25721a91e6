import csv
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import TYPOLOGIES
from aml_compact_pipeline.diagnosis.audit import QUESTIONS, Audit, Rater, audit_sample, lexical_rater
from aml_compact_pipeline.diagnosis.judges import judge_prompt, judge_rater, read_rating
from aml_compact_pipeline.diagnosis.lexical import lexical_checks
from aml_compact_pipeline.diagnosis.outcomes import run_of
from aml_compact_pipeline.diagnosis.sheets import export_sheet, import_sheet
from aml_compact_pipeline_tests.diagnosis.made_up import made_up_run, saved
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL, stand_in

CASES = pd.DataFrame({"case_id": [f"c{i}" for i in range(200)], "label": [1] * 50 + [0] * 150})
# 45 true positives, 5 false negatives, 100 false positives and 50 true negatives.
RUN = run_of(CASES, [1] * 45 + [0] * 5 + [1] * 100 + [0] * 50).assign(
    answer=[f'=SUM({i}), "a"\nline' for i in range(200)]
)
ALL_YES = "parse: yes\nrecall: yes\nmatch: yes\nsuspicious: yes"


@pytest.fixture
def sample():
    return audit_sample(CASES, {"m": [RUN]}, size=65)


@pytest.mark.parametrize(
    ("text", "passed"),
    [
        ("Conclusion: Suspicious", []),
        ("The account paid a large amount.", ["parse"]),
        ("A FAN‑OUT, a fan out.", []),
        ("Either scatter_gather or bipartite.", ["recall"]),
        ("A hub that acts rapidly.", ["match"]),
        ("Recycled haystacks.", []),
    ],
)
def test_lexical_checks(text, passed):
    assert [check for check, ok in lexical_checks(text, TYPOLOGIES).items() if ok] == passed


def test_outcomes_share_the_sample_and_a_rare_one_is_taken_whole(sample):
    assert sorted(sample["outcome"].value_counts()) == [5, 20, 20, 20]
    assert set(sample.index) < set(audit_sample(CASES, {"renamed": [RUN]}, size=100).index)
    assert set(sample.index) != set(audit_sample(CASES, {"m": [RUN]}, size=65, seed=1).index)


def test_kappas_and_rates_use_the_traces_that_were_rated(sample):
    random = np.random.default_rng(0)
    tables = [pd.DataFrame(random.random((65, 4)) < 0.6, sample.index, list(QUESTIONS)) for _ in range(3)]
    raters = [Rater(name, "imported", table) for name, table in zip("abc", tables, strict=True)]
    raters[1] = Rater("b", "imported", tables[1].iloc[:9:-1])
    result = Audit.of(sample, raters).to_dict()
    a, b, c = (table.iloc[10:] for table in tables)
    expected = {"kappa": pytest.approx(cohen_kappa_score(a["match"], b["match"])), "traces": 55}
    assert result["cohen_kappa"][0]["match"] == expected
    right = np.transpose([each["suspicious"] == sample["label"].iloc[10:] for each in (a, b, c)])
    fleiss = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(right)[0])
    assert result["fleiss_kappa"]["conclude"]["kappa"] == pytest.approx(fleiss)
    wrong = b[~sample["right"].iloc[10:]]
    assert result["raters"][1]["pass_rates"]["wrong"]["first_three"] == wrong.iloc[:, :3].all(axis=1).mean()


def test_conclude_is_passed_by_right_verdicts_alone(sample):
    rates = Audit.of(sample, [lexical_rater(sample, TYPOLOGIES)]).to_dict()["raters"][0]["pass_rates"]
    assert (rates["right"]["conclude"], rates["wrong"]["conclude"]) == (1, 0)


def test_a_sheet_is_blind_and_safe_and_comes_back_as_a_spreadsheet_saves_it(sample, tmp_path):
    export_sheet(sample, path := tmp_path / "first.csv")
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["record_id", "trace", *QUESTIONS]
    assert all(row[1].startswith("'=") for row in rows)
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        filled = [[*row[:2], "Yes", "no", "", "TRUE"] for row in rows[:0:-1]]
        csv.writer(file, delimiter=";").writerows([[name.upper() for name in header], *filled])
    rater = Audit.of(sample, [import_sheet(sample, path)]).to_dict()["raters"][0]
    assert (rater["name"], rater["rated"]) == ("first", 64)
    assert list(rater["pass_rates"]["true_positive"].values()) == [1, 0, None, 1, None]
    with pytest.raises(UserError, match="may hold ratings"):
        export_sheet(sample, path)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["r0,1,1,1,1"], "same release, predictions, --size and --seed"),
        (["{id},1,1,1,1", "{id},0,0,0,0"], "more than once"),
        (["{id},1,perhaps,1,1"], "line 2"),
        (["{id},,,,"], "holds no rating"),
    ],
)
def test_a_wrong_sheet_is_refused(sample, tmp_path, lines, message):
    path = tmp_path / "sheet.csv"
    path.write_text("\n".join(["record_id," + ",".join(QUESTIONS), *lines, ""]).format(id=sample.index[0]))
    with pytest.raises(UserError, match=message):
        import_sheet(sample, path)


def test_a_judge_s_reply_is_read_as_it_is_written():
    assert read_rating('```json\n{"parse": true, "match": "No"}```') == {"parse": True, "match": False}
    assert read_rating("**Recall:** yes\nOn reflection, recall: no.") == {"recall": False}
    assert read_rating(judge_prompt("text", [])) == {}


def test_an_interrupted_judge_is_not_paid_twice(sample, tmp_path):
    asked, log = [], tmp_path / "judges.jsonl"

    def ask(prompts):
        if len(asked) == 40 and not log.read_text().endswith("torn"):
            log.write_text(log.read_text() + '\n{"key": "torn')
            raise KeyboardInterrupt
        asked.extend(prompts)
        return [ALL_YES] * len(prompts)

    with pytest.raises(KeyboardInterrupt):
        judge_rater("j", ask, sample, [], log)
    for _ in range(2):
        assert judge_rater("j", ask, sample, [], log).ratings.all(axis=None)
    assert len(asked) == len(set(asked)) == 65


def test_the_command_with_a_judge_and_a_sheet(release, cli, tmp_path):
    run, sheet = saved(made_up_run(release, 0), tmp_path / "m.jsonl"), tmp_path / "rater.csv"
    audit = ("audit", release.folder, run, "--size", 8)
    assert cli(*audit, "--export", sheet)[0] == 0
    pd.read_csv(sheet).assign(**dict.fromkeys(QUESTIONS, "no")).to_csv(sheet, index=False)
    with stand_in(lambda prompt, attempt: ALL_YES) as server:
        audit += ("--ratings", sheet, "--judge", MODEL, "--base-url", server.url)
        result, text = json.loads(cli(*audit, "--json")[1]), cli(*audit)[1]
    assert len(server.requests) == 8
    assert [rater["kind"] for rater in result["raters"]] == ["lexical", "imported", "model-labelled"]
    assert result["cohen_kappa"][2]["conclude"] == {"kappa": -1, "traces": 8}
    assert "Fleiss" in text and "simulated" in text


def test_predictions_without_text_cannot_be_audited(release, cli, tmp_path):
    run = saved(made_up_run(release, 0).drop(columns="answer"), tmp_path / "m.jsonl")
    code, _, message = cli("audit", release.folder, run)
    assert code == 1 and "'answer'" in message
