import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline.boosters import steps
from aml_compact_pipeline.boosters.gcpal.inputs import Inputs, make_inputs
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import SourceInfo, labels, microseconds
from aml_compact_pipeline.partitions.assignment import TEST, TRAIN, assign_partitions
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.features.test_slices import write_all
from aml_compact_pipeline_tests.small import build, contents, make_build, simulate_small

torch = pytest.importorskip("torch")

from aml_compact_pipeline.boosters.gcpal import model  # noqa: E402
from aml_compact_pipeline.boosters.gcpal.network import Network  # noqa: E402
from aml_compact_pipeline.boosters.gcpal.training import info_nce, pretrain  # noqa: E402

QUICK = {"seeds": 1, "trees": 5, "gcpal_pretraining": 3, "gcpal_steps": 40, "gcpal_device": "cpu"}
SETTINGS = BoosterSettings(families="gcpal", **QUICK)
OVERRIDES = [f"boosters.{name}={value}" for name, value in QUICK.items()]


@pytest.fixture(scope="module")
def ledger(built):
    return read_dataset(raw_files(built, "small"), SourceSettings())


@pytest.fixture(scope="module")
def partition(ledger):
    return assign_partitions(ledger.transactions, "time")


def train(ledger, partition, folder, settings=SETTINGS):
    """The model's file, and the folder of its inputs."""
    files, prepared = write_all(ledger, folder)[0], folder / "prepared"
    prepared.mkdir()
    steps.prepare(ledger, partition, files, settings, prepared)
    steps.fit(prepared, "gcpal_1", settings, folder)
    return folder / "gcpal_1.npz", prepared


def scores(trained, rows):
    return model.scorer(*trained)(rows, None)


@pytest.fixture(scope="module")
def trained(ledger, partition, tmp_path_factory):
    return train(ledger, partition, tmp_path_factory.mktemp("gcpal"))


def test_it_learns(ledger, partition, trained):
    from sklearn.metrics import roc_auc_score

    rows = np.flatnonzero(partition == TEST)
    assert roc_auc_score(labels(ledger.transactions)[rows], scores(trained, rows)) > 0.8


@pytest.mark.parametrize("share", [0.65, 0.93])
def test_dropping_later_transfers_changes_no_earlier_score(ledger, partition, trained, tmp_path, share):
    time = microseconds(ledger.transactions)
    rows = np.sort(np.argsort(time, kind="stable")[: int(share * len(time))])
    shorter = replace(ledger, transactions=ledger.transactions.take(rows))
    make_inputs(shorter, partition[rows], write_all(shorter, tmp_path)[0], SETTINGS).save(tmp_path)
    whole = scores(trained, np.arange(len(time)))
    assert scores((trained[0], tmp_path), np.arange(len(rows))).tobytes() == whole[rows].tobytes()
    assert len(np.unique(whole)) > len(whole) / 2


def test_test_labels_and_threads_change_no_weight_and_no_score(
    ledger, partition, trained, tmp_path, monkeypatch
):
    label, table = labels(ledger.transactions), ledger.transactions.drop_columns("label")
    flipped = pa.array(np.where(partition == TEST, 1 - label, label), pa.int8())
    monkeypatch.setenv("AML_COMPACT_THREADS", "3")
    again = train(replace(ledger, transactions=table.append_column("label", flipped)), partition, tmp_path)
    rows = np.flatnonzero(partition == TEST)
    assert again[0].read_bytes() == trained[0].read_bytes()
    assert scores(again, rows).tobytes() == scores(trained, rows).tobytes()


def test_pre_training_and_nearest_neighbours_stay_among_training_rows(partition, trained):
    inputs = Inputs.load(trained[1])
    assert (partition[inputs.pretrained] == TRAIN).all()
    assert (partition[inputs.nearest[inputs.pretrained]] == TRAIN).all() and inputs.nearest.max() >= 0


def test_sampled_neighbourhoods_give_the_network_on_the_whole_graph(trained):
    inputs = Inputs.load(trained[1])
    network, edges = (
        Network(inputs.values.shape[1], np.random.default_rng(0)).eval(),
        np.array(inputs.neighbours),
    )
    state = values = torch.tensor(np.array(inputs.values))
    with torch.no_grad():
        for layer in (network.first, network.second):
            layer.epsilon.fill_(0.3)
            around = (state[edges] * torch.tensor(edges >= 0)[:, :, None]).sum(dim=1)
            state = layer.norm(layer.perceptron(1.3 * state + around)).relu()
        whole, rows = network.classifier(torch.cat([state, values], dim=1))[:, 0], np.arange(0, len(edges), 9)
        torch.testing.assert_close(network(inputs.around(rows, edges)), whole[rows], atol=1e-4, rtol=1e-4)


def test_the_contrastive_loss_is_a_cross_entropy_both_ways():
    one, other = torch.tensor(np.random.default_rng(0).normal(size=(2, 9, 4)))
    losses = [
        torch.nn.functional.cross_entropy(2 * a @ b.T, torch.arange(9))
        for a, b in ((one, other), (other, one))
    ]
    torch.testing.assert_close(info_nce(one, other), sum(losses) / 2)


def test_pre_training_draws_a_row_s_views_together(trained):
    inputs, rng = Inputs.load(trained[1]), np.random.default_rng(0)
    network = Network(inputs.values.shape[1], rng)

    def loss():
        batches = [inputs.around(inputs.pretrained[::20], inputs.neighbours, (rng, 0.3)) for _ in range(2)]
        views = [network.projector(network.embed(batch, rng)) for batch in batches]
        return info_nce(*map(torch.nn.functional.normalize, views)).item()

    before = loss()
    pretrain(network, inputs, BoosterSettings(gcpal_pretraining=10), rng)
    assert loss() < before - 0.3


def test_it_joins_the_ensemble_the_baselines_and_the_study_and_the_card_names_the_device(small, cli):
    overrides = [*OVERRIDES, "boosters.families=lightgbm,xgboost,gcpal", "studies.draws=20"]
    release = build(small, *overrides)[0]
    table = pd.read_parquet(make_build(small, *overrides).ensure("booster_scores").folder / "scores.parquet")
    assert np.allclose(table["score"], table[["lightgbm_1", "xgboost_1", "gcpal_1"]].mean(axis=1))
    assert "gcpal" in [each.name for each in release.manifest.baselines]
    assert (
        "depend on the device.** A network was trained on: CPU" in (release.folder / "README.md").read_text()
    )
    options = [word for each in overrides for word in ("--set", each)]
    assert cli("study", "held-out", "--dataset", "small", *options)[0] == 0
    study = pd.read_csv(next(small.work.glob("small/held_out_study/*/*.csv")))
    assert set(study["predictor"]) == set(study["strata_from"]) == {"lightgbm", "xgboost", "gcpal"}


def test_it_refuses_a_gpu_that_is_not_there_and_cases_that_are_no_transfers(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert model.choose_device("auto") == "cpu"
    with pytest.raises(UserError, match="finds no GPU"):
        model.choose_device("cuda")
    with pytest.raises(UserError, match="the cases here are nodes"):
        Settings(boosters=SETTINGS).for_source(SourceInfo(layout="test", unit="node"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_trains_nearly_the_same_model(ledger, partition, trained, tmp_path):
    on_gpu = train(ledger, partition, tmp_path, SETTINGS.model_copy(update={"gcpal_device": "cuda"}))
    rows = np.flatnonzero(partition == TEST)
    assert np.corrcoef(scores(on_gpu, rows), scores(trained, rows))[0, 1] > 0.9


@pytest.mark.slow
def test_slices_and_a_cluster_change_no_byte(home, tmp_path, cli):
    overrides = [*OVERRIDES, "boosters.seeds=1,2", "boosters.families=gcpal"]
    plain = build(simulate_small(Home(tmp_path / "plain")), *overrides)[0]
    simulate_small(home)
    options = [word for each in (*overrides, "features.slice_rows=1000") for word in ("--set", each)]
    code, out, err = cli("build", "small", "--cluster", "local", "--json", *options)
    assert code == 0, err
    assert contents(Path(json.loads(out)["release"], "data")) == contents(plain.folder / "data")


@pytest.mark.slow
def test_average_precision_on_the_real_slice(shared_data, home):
    shutil.copytree(shared_data / "amlworld", home.raw, copy_function=shutil.copyfile)
    stages = make_build(home, "boosters.families=gcpal", "boosters.seeds=42,123", name="HI-Slice")
    assert stages.ensure("booster_scores").summary["test_average_precision"] >= 0.90
