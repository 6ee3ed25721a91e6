"""GCPAL as a family of scorer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from aml_compact_pipeline.boosters.gcpal.inputs import Inputs, make_inputs
from aml_compact_pipeline.boosters.gcpal.network import Network
from aml_compact_pipeline.boosters.gcpal.training import fine_tune, predict, pretrain
from aml_compact_pipeline.boosters.model import Scorer
from aml_compact_pipeline.boosters.samples import TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.stage import Summary

SUFFIX = ".npz"


class Trained(NamedTuple):
    network: Network
    steps: int


def prepare(
    ledger: Ledger, partition: np.ndarray, files: Sequence[Path], settings: BoosterSettings, out: Path
) -> None:
    make_inputs(ledger, partition, files, settings).save(out)


def open_data(data: TrainingData) -> Inputs:
    assert data.folder
    return Inputs.load(data.folder)


def train(data: TrainingData, inputs: Inputs, settings: BoosterSettings, seed: int) -> Trained:
    rng = np.random.default_rng(seed)
    with _one_thread():
        network = Network(inputs.values.shape[1], rng).to(choose_device(settings.gcpal_device))
        pretrain(network, inputs, settings, rng)
        return Trained(
            *fine_tune(network, inputs, (data.training, data.validation), settings.gcpal_steps, rng)
        )


def save(model: Trained, path: Path) -> Summary:
    """Plain arrays, since loading PyTorch's own format can run code."""
    device = model.network.first.epsilon.device
    weights = {name: each.cpu().numpy() for name, each in model.network.state_dict().items()}
    np.savez(path, device=device.type, **weights)
    on_gpu = device.type == "cuda"
    name = (
        torch.cuda.get_device_name(device) if on_gpu else f"CPU ({torch.backends.cpu.get_cpu_capability()})"
    )
    return {"steps": model.steps, "device": name}


def scorer(path: Path, prepared: Path) -> Scorer:
    """It scores on a GPU if it was trained on one and this machine has one too."""
    inputs = Inputs.load(prepared)
    network = Network(inputs.values.shape[1], np.random.default_rng(0))
    with np.load(path) as saved:
        network.load_state_dict({name: torch.from_numpy(saved[name]) for name in network.state_dict()})
        network.to(choose_device("cpu" if saved["device"] == "cpu" else "auto")).eval()

    def scores(rows: np.ndarray, _: np.ndarray) -> np.ndarray:
        with _one_thread():
            return predict(network, inputs, rows)

    return scores


def choose_device(setting: str) -> str:
    if setting == "cuda" and not torch.cuda.is_available():
        raise UserError(
            "boosters.gcpal_device is cuda, and PyTorch finds no GPU here. Set it to cpu or auto."
        )
    return "cuda" if setting != "cpu" and torch.cuda.is_available() else "cpu"


@contextmanager
def _one_thread() -> Iterator[None]:
    """A sum shared among threads would depend on their number. Seeds train side by side instead."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
