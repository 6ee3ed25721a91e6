"""What GCPAL and each of its parts is worth, in average precision.

    python -m benchmarks.ablation DATASET [--set KEY=VALUE]

DATASET is in the home's `raw/`. Each line is the mean score of its seeds, as an ensemble would be.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from aml_compact_pipeline.boosters import steps
from aml_compact_pipeline.boosters.gcpal.edges import SUMMARIES, earlier_neighbours
from aml_compact_pipeline.boosters.model import model_of
from aml_compact_pipeline.boosters.samples import RowSample
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.metrics import average_precision
from aml_compact_pipeline.core.threads import limited, side_by_side
from aml_compact_pipeline.features.outputs import feature_files
from aml_compact_pipeline.partitions.scores import family_of
from aml_compact_pipeline_tests.boosters.toy import score
from aml_compact_pipeline_tests.small import make_build

GCPAL = {
    "GCPAL": {},
    "Without pre-training": {"gcpal_pretraining": 0},
    "Without the third view": {"gcpal_third_view": False},
    "Without the summaries": {"gcpal_summaries": False},
}


def model_scores(ledger, partition, files, settings):
    """Each model's scores on the validation sample and on the test rows, beside `label` and `weight`."""
    with tempfile.TemporaryDirectory() as root:
        folders = {name: Path(root, name) for name in ("prepared", "scores", *steps.seed_names(settings))}
        for folder in folders.values():
            folder.mkdir()
        prepared, out = folders.pop("prepared"), folders.pop("scores")
        steps.prepare(ledger, partition, files, settings, prepared)
        list(side_by_side([partial(steps.fit, prepared, name, settings, at) for name, at in folders.items()]))
        summary = score(ledger, partition, files, prepared, folders, settings, out)
        sample, names = (
            RowSample.load(prepared / "validation.parquet"),
            [e["model"] for e in summary["models"]],
        )
        validation = pd.DataFrame({"label": sample.label, "weight": sample.weight})
        for name in names:
            model = model_of(family_of(name))
            validation[name] = model.scorer(out / f"{name}{model.SUFFIX}", prepared)(
                sample.row, sample.features
            )
        return validation, pd.read_parquet(out / "scores.parquet", columns=["label", *names]).assign(
            weight=1.0
        )


def with_summaries(ledger, files, folder):
    summaries = earlier_neighbours(ledger.transactions)[1]
    for path in files:
        table = pq.read_table(path)
        for name, column in zip(SUMMARIES, summaries[table["row"]].T, strict=True):
            table = table.append_column(name, [column])
        pq.write_table(table, folder / path.name)
    return feature_files(folder)


def report(name, tables, seconds):
    cells = []
    for table in tables:
        label, weight = table["label"].to_numpy(), table["weight"].to_numpy()
        models = table.drop(columns=["label", "weight"]).to_numpy().T
        each = [average_precision(label, scores, weight) for scores in (models.mean(axis=0), *models)]
        cells.append(f"{each[0]:.4f} (single models {min(each[1:]):.3f} to {max(each[1:]):.3f})")
    print(f"{name}: validation {cells[0]}, test {cells[1]}, {seconds:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--set", action="append", default=[], dest="overrides")
    arguments = parser.parse_args()
    build = make_build(
        Home.default(), "boosters.families=gcpal", *arguments.overrides, name=arguments.dataset
    )
    ledger, files = (
        Ledger.load(build.ensure("transactions").folder),
        feature_files(build.ensure("graph_features").folder),
    )
    partition = np.array(pq.read_table(build.ensure("partitions").folder / "partitions.parquet")["partition"])

    def measure(name, files, **changes):
        began = time.perf_counter()
        tables = model_scores(ledger, partition, files, build.settings.boosters.model_copy(update=changes))
        report(name, tables, time.perf_counter() - began)
        return tables

    with limited(), tempfile.TemporaryDirectory() as folder:
        families = ("lightgbm", "xgboost")
        boosters = measure("The boosters", files, families=families)
        measure("With the summaries", with_summaries(ledger, files, Path(folder)), families=families)
        networks = [measure(name, files, **changes) for name, changes in GCPAL.items()]
    together = [
        one.join(other.filter(like="gcpal")) for one, other in zip(boosters, networks[0], strict=True)
    ]
    report("All three families", together, 0)


if __name__ == "__main__":
    main()
