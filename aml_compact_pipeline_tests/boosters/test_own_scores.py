import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.boosters.own_scores import own_scores, uses_own_scores
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.partitions.assignment import TEST, VALIDATION
from aml_compact_pipeline_tests.boosters.toy import make_toy

TOY = make_toy(500, intercept=-3)
POINTS = np.round(1000 * TOY.chance - 300)
TABLE = pd.DataFrame({"row": range(500), "score": POINTS})


def run(folder, table=None, toy=TOY, **settings):
    if table is not None:
        table.to_csv(folder / "mine.csv", index=False)
        settings["scores_file"] = folder / "mine.csv"
    own_scores(toy.ledger, toy.partition, BoosterSettings(**settings), folder)
    return pd.read_parquet(folder / "scores.parquet"), read_json(folder / "thresholds.json")["ensemble"]


def test_a_file_in_any_order_equals_the_column_and_keeps_its_scale(tmp_path):
    scores, threshold = run(tmp_path, TABLE.sample(frac=1, random_state=0).rename(columns=str.title))
    from_column, same_threshold = run(tmp_path, toy=TOY.changed(own_score=POINTS))
    assert scores.equals(from_column)
    assert threshold == same_threshold
    assert scores["row"].tolist() == list(range(400, 500))
    assert scores["score"].tolist() == POINTS[400:].tolist()


def test_the_threshold_is_the_best_on_validation_whatever_the_test_labels(tmp_path):
    label = np.where(TOY.partition == VALIDATION, POINTS > 100, 1 - TOY.label)
    _, threshold = run(tmp_path, TABLE, TOY.changed(label=label))
    assert ((POINTS[300:400] >= threshold) == label[300:400]).all()


def test_a_file_of_test_rows_needs_a_threshold(tmp_path):
    with pytest.raises(UserError, match=r"100 of the 100 labelled validation rows.*scores_threshold"):
        run(tmp_path, TABLE[400:])
    assert run(tmp_path, TABLE[400:], scores_threshold=0)[1] == 0


def test_validation_without_an_illicit_row_needs_a_threshold(tmp_path):
    with pytest.raises(UserError, match=r"both illicit and benign.*scores_threshold"):
        run(tmp_path, TABLE, TOY.changed(label=np.where(TOY.partition == TEST, TOY.label, 0)))


def test_without_an_illicit_validation_row_scores_flag_as_many_as_the_alerts(tmp_path):
    label, alert = np.where(TOY.partition == TEST, TOY.label, 0), (np.arange(500) % 10 == 0).astype(int)
    scores, threshold = run(tmp_path, toy=TOY.changed(label=label, alert=alert, own_score=TOY.chance))
    assert (scores["score"] >= threshold).sum() == 10


def test_unlabelled_rows_need_no_score(tmp_path):
    toy = TOY.changed(label=np.where(np.arange(500) == 450, -1, TOY.label))
    assert 450 not in run(tmp_path, TABLE.drop(450), toy)[0]["row"].tolist()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.drop(432), "no finite score for 1 of the 100 labelled test rows.*'432'"),
        (TABLE.assign(score=TABLE["score"].mask(TABLE["row"] == 433)), "'433'"),
        (TABLE.assign(row=TABLE["row"] + 1), "lacks: '500'.*from 0 to 499"),
        (TABLE.assign(row=TABLE["row"] + 0.5), "lacks: '0.5'"),
        (pd.concat([TABLE, TABLE[7:8]]), "more than one score for rows '7'"),
        (TABLE.rename(columns={"score": "risk"}), "no column 'score'; it has 'row', 'risk'"),
        (TABLE.assign(score="high"), "high"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, table, message):
    with pytest.raises(UserError, match=message):
        run(tmp_path, table)


def test_scores_that_run_the_wrong_way_are_warned_of(tmp_path):
    def warnings(points):
        toy = TOY.changed(own_score=points)
        return own_scores(toy.ledger, toy.partition, BoosterSettings(), tmp_path)["warnings"]

    assert not warnings(POINTS) and "reversed" in warnings(-POINTS)[0]


def test_when_own_scores_are_used(tmp_path):
    assert not uses_own_scores(TOY.ledger, BoosterSettings())
    assert uses_own_scores(TOY.ledger, BoosterSettings(scores_file=tmp_path / "mine.csv"))
    assert uses_own_scores(TOY.changed(own_score=POINTS).ledger, BoosterSettings())
    with pytest.raises(UserError, match="applies only to scores of your own"):
        uses_own_scores(TOY.ledger, BoosterSettings(scores_threshold=0.5))
