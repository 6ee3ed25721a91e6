"""What the module of a family must hold."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from aml_compact_pipeline.boosters.families import families_named
from aml_compact_pipeline.boosters.samples import TrainingData
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.stage import Summary

# From some rows and their features to each one's probability of being illicit. Threads may share it.
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Model(Protocol):
    """What a family's module holds."""

    SUFFIX: str

    def open_data(self, data: TrainingData) -> Any:
        """What `train` reads. It serves one seed after another, but never two at once."""

    def train(self, data: TrainingData, opened: Any, settings: BoosterSettings, seed: int) -> Any: ...

    def save(self, model: Any, path: Path) -> Summary:
        """Facts for people, such as `trees`. With `device` where the model's last digits depend on it."""

    def scorer(self, path: Path, prepared: Path) -> Scorer: ...


def model_of(name: str) -> Model:
    (family,) = families_named([name])
    family.require()
    return cast(Model, import_module(family.module))
