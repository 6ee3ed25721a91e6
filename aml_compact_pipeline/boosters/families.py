"""The families of model that can score a ledger. A new one is a module, and its line in `FAMILIES`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from aml_compact_pipeline.core.errors import require_extra

if TYPE_CHECKING:
    from aml_compact_pipeline.boosters.settings import BoosterSettings
    from aml_compact_pipeline.boosters.summaries import FitSummary
    from aml_compact_pipeline.boosters.training_data import TrainingData

# From some rows and their features to each one's probability of being illicit. Threads may share it.
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Model(Protocol):
    """What a family's module holds."""

    SUFFIX: str

    def open_data(self, data: "TrainingData") -> Any:
        """What `train` reads. It serves one seed after another, but never two at once."""

    def train(self, data: "TrainingData", opened: Any, settings: "BoosterSettings", seed: int) -> Any: ...

    def save(self, model: Any, path: Path) -> "FitSummary": ...

    def scorer(self, path: Path, prepared: Path) -> Scorer: ...


@dataclass(frozen=True)
class Family:
    name: str
    title: str
    module: str
    """Imported only when it is used."""
    library: str
    extra: str | None = None
    """The extra that installs the library."""
    reads_neighbours: bool = False
    """Whether a score reads other rows' features. Every row's are then kept, and the module has `prepare`."""

    def require(self) -> None:
        if self.extra:
            require_extra(self.library, self.extra)

    @property
    def model(self) -> Model:
        self.require()
        return cast(Model, import_module(self.module))


FAMILIES = [
    Family("lightgbm", "LightGBM", f"{__package__}.lightgbm_model", "lightgbm"),
    Family("xgboost", "XGBoost", f"{__package__}.xgboost_model", "xgboost"),
    Family("gcpal", "GCPAL", f"{__package__}.gcpal.model", "torch", extra="gcpal", reads_neighbours=True),
]


def families_named(names: Iterable[str]) -> list[Family]:
    """In the order of `FAMILIES`."""
    wanted = set(names)
    return [family for family in FAMILIES if family.name in wanted]
