import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import evaluate, load_release, score
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.golden import choose_cases


def made_up(illicit=60, benign=60):
    """All but five of the illicit cases are of one attempt and typology."""
    ids = [f"c{number}" for number in range(illicit + benign)]
    attempts = [*"abcde", *"z" * (illicit - 5), *[None] * benign]
    labels = [1] * illicit + [0] * benign
    return pd.DataFrame(
        {"case_id": ids, "prompt_hash": ids, "label": labels, "attempt": attempts, "typology": attempts}
    ).assign(stratum="any")


def test_the_set_is_balanced_varied_and_graded():
    cases = made_up()
    wrong = pd.DataFrame({"a": [1.0] * 110 + [0.0] * 10, "b": np.tile([1.0, 0.0], 60)})
    wrong.loc[110:, "b"] = np.nan
    chosen = choose_cases(cases, wrong, 12)
    assert chosen["label"].sum() == 6 and set(chosen["attempt"].dropna()) == set("abcdez")
    assert chosen.index.max() < 110
    assert (chosen["difficulty"] == np.where(chosen.index % 2, "MEDIUM", "HARD")).all()
    assert set(choose_cases(cases[::-1], wrong[::-1], 12).index) == set(chosen.index)


@pytest.mark.parametrize("false_alarms", [0, 1])
@pytest.mark.parametrize(("misses", "size"), [(60, 20), (16, 100)])
def test_a_fifth_of_a_set_of_misses_is_benign(misses, size, false_alarms):
    cases = made_up()
    erred = (cases.index >= 60 - misses) & (cases.index < 60 + false_alarms)
    chosen = choose_cases(cases, pd.DataFrame({"a": 1.0 * erred}), size)
    assert (len(chosen), chosen["label"].sum()) == (20, 16)
    assert (chosen["difficulty"] == "EASY").sum() == 4 - false_alarms
    with pytest.raises(UserError, match="nothing to mine"):
        choose_cases(cases, pd.DataFrame({"a": 0.0 * cases["label"]}), 20)


def test_it_mines_validation_and_the_set_works_as_a_release(release, cli, tmp_path):
    evaluate(release, "stand-in/naive", name="m", limit=2)
    code, _, advice = cli("golden", "--from", release.folder, "m")
    assert code == 1 and cli(*shlex.split(advice.partition("aml-compact")[2]))[0] == 0
    result = json.loads(cli("golden", "--from", release.folder, "m", "--size", 10, "--json")[1])
    mined, source = load_release("small-golden"), release.split("validation").cases.set_index("case_id")
    assert (result["cases"], result["mined"]["split"], set(mined.cases["ht_weight"])) == (
        10,
        "validation",
        {1},
    )
    assert mined.cases["prompt"].tolist() == source["prompt"][mined.cases["case_id"]].tolist()
    assert not set(mined.cases["case_id"]) & set(release.cases["case_id"])
    assert json.loads(cli("golden", "--from", release.folder, "--size", 10, "--json")[1]) == result

    again = evaluate(mined, "stand-in/naive", name="m")
    right = (
        pd.read_json(again.paths[0], lines=True).merge(mined.cases, on="case_id").eval("prediction == label")
    )
    assert again.spending.asked == 0 and right.sum() == (mined.cases["difficulty"] == "EASY").sum() <= 2
    assert evaluate(mined, "stand-in/naive", name="m", stress=True).stress.repeat.cases == 10
    page = tmp_path / "page.html"
    for command in (("score", "small-golden", "m"), ("diagnose", "small-golden")):
        assert "were mined from errors" in " ".join(cli(*command)[1].split())
    assert cli("report", "small-golden", "m", "--out", page)[0] == cli("verify", "small-golden")[0] == 0
    assert "estimate no population" in page.read_text("utf-8")
    assert "estimate no population" in (mined.folder / "README.md").read_text("utf-8")
    for command in (("reproduce", "small-golden"), ("golden", "--from", "small-golden")):
        code, _, message = cli(*command)
        assert code == 1 and "Traceback" not in message
    refusal = cli("eval", "small-golden", "--model", "stand-in/naive", "--variant", "investigate")[2]
    assert f"small@{release.version}" in refusal and "build" not in refusal


def test_test_cases_are_mined_only_when_asked_and_no_dataset_is_replaced(small, release, cli, tmp_path):
    path = tmp_path / "all.csv"
    release.cases[["case_id"]].assign(prediction=1).to_csv(path, index=False)
    code, _, advice = cli("golden", "--from", "small", path)
    assert code == 1 and "--split test" in advice
    assert "voids a score" in " ".join(cli("golden", "--from", "small", path, "--split", "test")[1].split())
    assert "--name" in cli("golden", "--from", "small", path, "--split", "test", "--name", "small")[2]
    assert "--from" in cli("golden", path)[2]
    assert load_release("small").version == release.version


def test_a_set_mined_from_a_bank_stays_private_and_gets_no_figures_for_a_month(home, cli, tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "compatibility" / "format_2", home.root)
    flags = load_release("bank").cases[["case_id"]].assign(prediction=1)
    flags.to_csv(tmp_path / "all.csv", index=False)
    assert cli("golden", "--from", "bank", tmp_path / "all.csv", "--split", "test")[0] == 0
    mined = load_release("bank-golden")
    assert mined.private and score(mined, flags.merge(mined.cases[["case_id"]])).committee is None
