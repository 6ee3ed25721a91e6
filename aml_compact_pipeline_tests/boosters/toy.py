"""A ledger whose chance of being illicit is a known function of its features."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit

from aml_compact_pipeline.boosters import steps
from aml_compact_pipeline.boosters.matrices import score_file
from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.ledger import ACCOUNTS, CATEGORY, Ledger, SourceInfo
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.partitions import TEST
from aml_compact_pipeline.partitions.assignment import assign_partitions

SMALL = {"seeds": (1, 2), "trees": 25, "column_share": 0.8, "lightgbm_rate": 0.25, "xgboost_rate": 0.25}


@dataclass(frozen=True)
class Toy:
    features: np.ndarray
    chance: np.ndarray
    label: np.ndarray
    typology: np.ndarray
    own_score: np.ndarray | None = None
    alert: np.ndarray | None = None

    def changed(self, **columns):
        return replace(self, **columns)

    @property
    def ledger(self):
        own = pa.nulls(len(self.label), pa.float64()) if self.own_score is None else self.own_score
        transactions = pa.table(
            {
                "label": pa.array(self.label, pa.int8(), mask=self.label < 0),
                "typology": pa.array(self.typology, pa.string(), mask=self.label != 1).cast(CATEGORY),
                "own_score": pa.array(own, from_pandas=True),
                "alert": pa.nulls(len(self.label), pa.int8()) if self.alert is None else self.alert,
            }
        )
        return Ledger(transactions, ACCOUNTS.empty_table(), SourceInfo(layout="toy"))

    @property
    def partition(self):
        return assign_partitions(self.ledger.transactions, "file")

    def write_features(self, folder, slices=3):
        """Rows are shuffled across the files, as time slices of an unsorted ledger are."""
        folder.mkdir(parents=True, exist_ok=True)
        files = [folder / f"slice-{index}.parquet" for index in range(slices)]
        shuffled = np.random.default_rng(slices).permutation(len(self.label))
        for path, rows in zip(files, np.array_split(shuffled, slices), strict=True):
            columns = {f"x{index}": column for index, column in enumerate(self.features[rows].T)}
            pq.write_table(pa.table({"row": rows, **columns}), path, row_group_size=5000)
        return files


def make_toy(rows=6000, columns=6, intercept=-5.0, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns)).astype(np.float32)
    chance = expit(intercept + 2.5 * x[:, 0] + 1.5 * (x[:, 1] > 0))
    label = (rng.random(rows) < chance).astype(np.int8)
    return Toy(x, chance, label, np.where(x[:, 2] > 0, "stack", "cycle").astype(object))


def run_steps(toy, folder, slices=3, together=False, **changes):
    """The folder that `score` wrote, and its summary."""
    settings = BoosterSettings(**SMALL | changes)
    ledger, partition, files = toy.ledger, toy.partition, toy.write_features(folder / "features", slices)
    names = steps.seed_names(settings)
    for name in ("prepared", "scores", *names):
        (folder / name).mkdir(exist_ok=True)
    steps.prepare(ledger, partition, files, settings, folder / "prepared")
    fits = [partial(steps.fit, folder / "prepared", name, settings, folder / name) for name in names]
    list(side_by_side(fits) if together else (fit() for fit in fits))
    fitted = {name: folder / name for name in names}
    return folder / "scores", score(
        ledger, partition, files, folder / "prepared", fitted, settings, folder / "scores"
    )


def score(ledger, partition, files, prepared, fitted, settings, out):
    """The stage's steps from the thresholds on."""
    ensemble, parts = (
        steps.Ensemble(prepared, fitted, settings),
        [prepared.with_name(path.stem) for path in files],
    )
    chosen = ensemble.choose_thresholds()
    for path, part in zip(files, parts, strict=True):
        part.mkdir(exist_ok=True)
        score_file(partial(ensemble.predict, chosen), path, partition == TEST, part)
    return steps.collect(ledger, partition, prepared, fitted, chosen, parts, settings, out)
