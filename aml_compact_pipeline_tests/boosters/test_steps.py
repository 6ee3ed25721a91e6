import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.metrics import average_precision_score

from aml_compact_pipeline.boosters import steps, xgboost_model
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import read_json, sha256
from aml_compact_pipeline.partitions.assignment import TEST, TRAIN, VALIDATION
from aml_compact_pipeline_tests.boosters.toy import SMALL, make_toy, run_steps

MODELS = ["lightgbm_1", "lightgbm_2", "xgboost_1", "xgboost_2"]
THINNED = {"min_benign_rows": 800, "benign_per_illicit": 1}
TOY = make_toy()


def scores_in(folder):
    return pd.read_parquet(folder / "scores.parquet")


def hashes(folder, but=None):
    return {path.name: sha256(path) for path in folder.iterdir() if path.name != but}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return run_steps(TOY, tmp_path_factory.mktemp("scored"), **THINNED)


def test_every_test_row_is_scored_nearly_as_well_as_its_true_chance(scored):
    folder, summary = scored
    scores, tested = scores_in(folder), TOY.partition == TEST
    assert list(scores) == ["row", "label", "score", *MODELS, "predicted_typology"]
    assert scores["row"].tolist() == np.flatnonzero(tested).tolist()
    assert scores["label"].tolist() == TOY.label[tested].tolist()
    assert np.allclose(scores["score"], scores[MODELS].mean(axis=1))
    assert len(scores[MODELS].T.drop_duplicates()) == len(MODELS)
    precision = average_precision_score(scores["label"], scores["score"])
    assert summary["test_average_precision"] == pytest.approx(precision)
    assert precision > average_precision_score(scores["label"], TOY.chance[tested]) - 0.06
    assert list(read_json(folder / "thresholds.json")) == ["ensemble", "lightgbm", "xgboost", *MODELS]


def test_the_libraries_open_the_saved_models_and_give_the_saved_scores(scored):
    folder, _ = scored
    scores = scores_in(folder)
    features = TOY.features[scores["row"]]
    lightgbm = lgb.Booster(model_file=folder / "lightgbm_2.txt")
    xgboost = xgb.Booster(model_file=folder / "xgboost_2.ubj")
    assert np.allclose(lightgbm.predict(features), scores["lightgbm_2"])
    assert np.allclose(xgboost.inplace_predict(features), scores["xgboost_2"])


def test_flagged_rows_get_their_typology(scored):
    folder, summary = scored
    scores = scores_in(folder)
    flagged = scores[scores["score"] >= summary["threshold"]]
    assert (flagged["predicted_typology"] == TOY.typology[flagged["row"]]).mean() > 0.95
    assert scores.nsmallest(500, "score")["predicted_typology"].isna().all()


@pytest.mark.parametrize(
    ("training", "validation", "named"),
    [([None], [None], set()), (["stack"], ["cycle"], {"stack"}), (["a", "b"], [None], {"a", "b"})],
)
def test_few_typologies(tmp_path, training, validation, named):
    count = len(TOY.label)
    typology = np.where(TOY.partition == TRAIN, np.resize(training, count), np.resize(validation, count))
    folder, _ = run_steps(TOY.changed(typology=typology), tmp_path, seeds=1)
    assert set(scores_in(folder)["predicted_typology"].dropna()) == named


def test_test_labels_and_typologies_change_no_model_score_or_threshold(scored, tmp_path):
    tested = TOY.partition == TEST
    flipped = TOY.changed(
        label=np.where(tested, 1 - TOY.label, TOY.label), typology=np.where(tested, "bipartite", TOY.typology)
    )
    folder, _ = run_steps(flipped, tmp_path, **THINNED)
    assert hashes(folder, but="scores.parquet") == hashes(scored[0], but="scores.parquet")
    before, after = scores_in(scored[0]), scores_in(folder)
    assert (before.pop("label") != after.pop("label")).all()
    assert before.equals(after)


def test_validation_labels_set_the_thresholds(scored, tmp_path):
    lenient = (TOY.partition == VALIDATION) & (TOY.chance > 0.05)
    _, summary = run_steps(TOY.changed(label=np.where(lenient, 1, TOY.label)), tmp_path, **THINNED)
    assert summary["threshold"] < scored[1]["threshold"] / 2


def test_unlabelled_rows_are_never_used(tmp_path):
    context = np.arange(len(TOY.label)) % 3 == 0
    toy = TOY.changed(label=np.where(context, -1, TOY.label))
    garbled = toy.changed(features=np.where(context[:, None], 99, toy.features))
    folder, _ = run_steps(toy, tmp_path / "a", **THINNED)
    before, after = hashes(folder), hashes(run_steps(garbled, tmp_path / "b", **THINNED)[0])
    # Unlabelled test rows are scored, so that a review can be drawn from them, and nothing else changes.
    assert [name for name in before if before[name] != after[name]] == ["unlabelled.parquet"]
    assert scores_in(folder)["row"].tolist() == np.flatnonzero((TOY.partition == TEST) & ~context).tolist()


def test_slicing_changes_no_byte(scored, tmp_path):
    assert hashes(run_steps(TOY, tmp_path, slices=7, **THINNED)[0]) == hashes(scored[0])


@pytest.mark.parametrize("name", ["lightgbm_2", "xgboost_2"])
def test_shared_bins_carry_nothing_from_one_model_to_the_next(scored, tmp_path, name):
    prepared = scored[0].parent / "prepared"
    weighted = BoosterSettings(**SMALL, lightgbm_positive_weight=5, xgboost_positive_weight=5)
    steps.fit(prepared, name.replace("2", "9"), weighted, tmp_path)
    steps.fit(prepared, name, BoosterSettings(**SMALL), tmp_path)
    (path,) = tmp_path.glob(f"{name}.*")
    assert sha256(path) == hashes(scored[0])[path.name]


def test_a_folder_prepared_again_is_read_again(scored, tmp_path):
    run_steps(make_toy(seed=1), tmp_path, **THINNED)
    steps.fit(tmp_path / "prepared", "xgboost_1", BoosterSettings(**SMALL), tmp_path)
    assert hashes(run_steps(TOY, tmp_path, **THINNED)[0]) == hashes(scored[0])


@pytest.mark.parametrize("rows", [40_000, pytest.param(600_000, marks=pytest.mark.slow)])
def test_threads_change_no_byte(tmp_path, monkeypatch, rows):
    toy, built = make_toy(rows, columns=12), []
    for count in "123":
        monkeypatch.setenv("AML_COMPACT_THREADS", count)
        folder, summary = run_steps(
            toy, tmp_path / count, seeds=1, min_benign_rows=rows // 3, benign_per_illicit=1, xgboost_depth=9
        )
        built.append((hashes(folder), hashes(tmp_path / count / "prepared"), summary))
    assert built[0] == built[1] == built[2]


@pytest.mark.parametrize("count", ["4", "10"])
def test_training_side_by_side_changes_no_byte(scored, tmp_path, monkeypatch, count):
    monkeypatch.setenv("AML_COMPACT_THREADS", count)
    assert hashes(run_steps(TOY, tmp_path, together=True, **THINNED)[0]) == hashes(scored[0])


def test_xgboost_gradients_add_up_exactly_in_any_order():
    rng = np.random.default_rng(0)
    loss = xgboost_model.exact_logistic_loss(rng.integers(2, size=50_000), rng.lognormal(2, 2, 50_000))
    for terms in loss(rng.normal(-8, 8, 50_000).astype(np.float32), None):
        terms = terms.astype(np.float32).astype(np.float64)
        assert len({rng.permutation(terms).cumsum()[-1] for _ in range(5)}) == 1


def test_subsampled_models_give_the_whole_partitions_probabilities(tmp_path):
    toy = make_toy(60_000, intercept=-8)
    scores = scores_in(
        run_steps(toy, tmp_path, seeds=1, trees=60, min_benign_rows=2000, benign_per_illicit=1)[0]
    )
    # One benign row in eighteen is kept, so scores without the correction would be several times too high.
    for model in ("lightgbm_1", "xgboost_1"):
        assert scores[model].mean() == pytest.approx(toy.chance[scores["row"]].mean(), rel=0.2)


def test_training_stops_early(tmp_path):
    _, summary = run_steps(TOY, tmp_path, seeds=1, trees=5000, patience=5)
    assert all(5 < model["trees"] < 200 for model in summary["models"])


def test_features_that_tell_nothing_give_one_score(tmp_path):
    folder, summary = run_steps(
        TOY.changed(features=np.zeros_like(TOY.features)), tmp_path, seeds=1, **THINNED
    )
    assert scores_in(folder)["score"].unique().tolist() == [summary["threshold"]]


def test_missing_and_endless_values_are_scored(tmp_path):
    features = TOY.features.copy()
    features[::7, 3], features[::11, 4] = np.nan, np.inf
    folder, _ = run_steps(TOY.changed(features=features), tmp_path, seeds=1, **THINNED)
    assert scores_in(folder)["score"].between(0, 1).all()


def test_a_dozen_rows_are_enough(tmp_path):
    toy = make_toy(12).changed(label=np.resize([0, 1], 12))
    assert scores_in(run_steps(toy, tmp_path, row_share=0.05)[0])["score"].between(0, 1).all()


@pytest.mark.parametrize(
    ("part", "label", "message"),
    [
        (TRAIN, 0, "training partition has no illicit row"),
        (VALIDATION, 0, "validation partition has no illicit row"),
        (VALIDATION, -1, "validation partition has no illicit row among its 0 labelled"),
        (TRAIN, 1, "training partition has no benign row"),
    ],
)
def test_a_partition_without_both_classes_is_refused(tmp_path, part, label, message):
    with pytest.raises(UserError, match=message):
        run_steps(TOY.changed(label=np.where(TOY.partition == part, label, TOY.label)), tmp_path)
