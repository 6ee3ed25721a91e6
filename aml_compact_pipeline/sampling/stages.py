"""The `partitions`, `strata` and `coreset` stages."""

from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import read_json, write_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ids import case_ids
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import NotApplicable, Stage, Task
from aml_compact_pipeline.sampling import invariants
from aml_compact_pipeline.sampling.coreset import draw
from aml_compact_pipeline.sampling.outputs import (
    coreset_in,
    partition_of,
    review_counts_in,
    strata_of,
)
from aml_compact_pipeline.sampling.partitions import TEST, PartitionSettings, count_partitions
from aml_compact_pipeline.sampling.published import differences_from_paper, published_counts
from aml_compact_pipeline.sampling.review_bands import review_bands
from aml_compact_pipeline.sampling.reviews import (
    REVIEW_COUNTS,
    ReviewCounts,
    ReviewRecord,
    below_the_line,
    frame_hash,
    record_path,
    reviewed_cases,
)
from aml_compact_pipeline.sampling.scores import ENSEMBLE, SCORES, THRESHOLDS, UNLABELLED
from aml_compact_pipeline.sampling.settings import CoresetSettings
from aml_compact_pipeline.sampling.strata import SEQUENTIAL, assign_strata
from aml_compact_pipeline.sampling.unknown import REVIEW_STRATA, answered_cases, outcomes, review_strata_in
from aml_compact_pipeline.sources import ledger_of


class PartitionsSummary(TypedDict):
    method: str
    partitions: list[dict[str, str | int]]
    warnings: list[str]


class StrataSummary(TypedDict):
    strata: list[dict[str, str | float]]


class CoresetSummary(TypedDict):
    design: str
    cases: int
    population: int
    typed_cases: int
    strata: list[dict[str, str | int | None]]
    warnings: list[str]


def _partition(task: Task) -> PartitionsSummary:
    from aml_compact_pipeline.sampling.division import divide
    from aml_compact_pipeline.sampling.pool import draw_pool

    partition, method, warnings = divide(ledger_of(task), task.settings[PartitionSettings])
    counts = count_partitions(ledger_of(task).transactions, partition)
    pool = draw_pool(ledger_of(task), partition, task.settings[PartitionSettings].pool_rows)
    pq.write_table(pa.table({"partition": partition, "kept": pool.kept}), task.out / "partitions.parquet")
    pq.write_table(pa.table({"row": pool.sampled, "weight": pool.weight}), task.out / "pool.parquet")
    return {
        "method": method,
        "partitions": [{"partition": name, **n} for name, n in counts.items()],
        "warnings": warnings,
    }


def _stratify(task: Task) -> StrataSummary:
    folder = task.inputs["booster_scores"]
    scores = pd.read_parquet(folder / SCORES, columns=["row", "label", "score"])
    threshold = read_json(folder / THRESHOLDS)[ENSEMBLE]
    if scores["label"].all():
        raise UserError(
            "Every closed alert of the test partition is illicit, and no row without an alert is, so no "
            "row is known to be benign. Add the alerts that were cleared, or leave the alert column out."
        )
    strata = assign_strata(scores["label"], scores["score"], threshold, task.settings[CoresetSettings].design)
    strata["row"] = scores["row"].to_numpy()[strata["row"]]
    strata.to_parquet(task.out / "strata.parquet", index=False)
    sizes = strata.groupby("stratum")["score"].agg(population="size", lowest="min", highest="max")
    return {"strata": sizes.sort_values("highest", ascending=False).reset_index().to_dict("records")}


def _draw(task: Task) -> CoresetSummary:
    from aml_compact_pipeline.sampling.plot import plot_strata

    settings, transactions = task.settings[CoresetSettings], ledger_of(task).transactions
    strata = pd.read_parquet(task.inputs["strata"] / "strata.parquet")
    ratio = settings.ratio_for(int(strata["label"].sum()))
    cases = draw(strata, settings.design, ratio, settings.seed, settings.illicit).astype({"stratum": str})
    reviewed, warnings = _reviewed(task)
    if len(reviewed):
        if settings.design == SEQUENTIAL:
            raise UserError("The sequential design cannot hold reviewed cases. Set coreset.design=banded.")
        cases = pd.concat([cases, reviewed], ignore_index=True)
    cases = cases.sort_values("row")
    rows = cases["row"].tolist()
    cases.insert(0, "case_id", case_ids(task.dataset, transactions, rows))
    cases["typology"] = pd.array(transactions["typology"].take(rows).to_pylist(), dtype="str")
    cases.to_parquet(task.out / "coreset.parquet", index=False)
    sizes = strata_of(cases)
    plot_strata(sizes, task.out / "strata.png")
    return {
        "design": settings.design,
        "cases": len(cases),
        "population": int(sizes["population"].sum()),
        "typed_cases": int(cases["typology"].notna().sum()),
        "strata": sizes.to_dict("records"),
        "warnings": warnings,
    }


def _review_file(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    path = record_path(home, dataset)
    return {"reviews": path} if path.exists() else {}


def _reviewed(task: Task) -> tuple[pd.DataFrame, list[str]]:
    """The cases that people have reviewed below the line, and warnings."""
    if "reviews" not in task.files:
        return pd.DataFrame(), []
    strata, counts, warnings = _review_strata(task)
    cases = answered_cases(strata)
    counts.reviewed, counts.found = len(cases), int(cases["label"].sum())
    counts.rows = int(strata["stratum"].isin(cases["stratum"]).sum())
    write_json(task.out / REVIEW_COUNTS, counts.model_dump())
    strata.to_parquet(task.out / REVIEW_STRATA, index=False)
    if len(cases):
        scores = pd.read_parquet(task.inputs["booster_scores"] / UNLABELLED, columns=["row", "score"])
        cases = cases.merge(scores, on="row")
    return cases, warnings


def _review_strata(task: Task) -> tuple[pd.DataFrame, ReviewCounts, list[str]]:
    transactions, record = ledger_of(task).transactions, ReviewRecord.read(task.files["reviews"])
    rows = np.flatnonzero(below_the_line(transactions, partition_of(task)))
    frame = frame_hash(transactions, rows)
    _, counts, warnings = reviewed_cases(record, frame)
    if not record.rounds(frame):
        return review_strata_in(task.out), counts, warnings
    band = review_bands(pd.read_parquet(task.inputs["booster_scores"] / UNLABELLED)["score"].to_numpy())
    drawn = record.drawn(frame).set_index("row")["label"]
    strata = pd.DataFrame({"row": rows, "stratum": [f"review_{each + 1:02}" for each in band]})
    return strata.assign(drawn=np.isin(rows, drawn.index), label=strata["row"].map(drawn)), counts, []


def _test_counts(task: Task) -> dict[str, int]:
    return count_partitions(ledger_of(task).transactions, partition_of(task))["test"]


def _weights_sum(task: Task) -> str | None:
    """Weights are N/n, and sum to the labelled test rows and any that reviews stand for."""
    partition, reviews = partition_of(task), review_counts_in(task.out)
    labelled = np.count_nonzero(
        (partition == TEST) & (outcomes(ledger_of(task).transactions, partition) >= 0)
    )
    return invariants.weights_sum_to_population(
        coreset_in(task.out), labelled + (reviews.rows if reviews else 0)
    )


def _illicit_present(task: Task) -> str | None:
    """Every illicit test row is a case of weight 1, unless `coreset.illicit` samples them."""
    most = task.settings[CoresetSettings].illicit
    return invariants.every_illicit_row_present(coreset_in(task.out), _test_counts(task)["illicit"], most)


def _published_counts(task: Task) -> str | NotApplicable | None:
    """The original HI-Small or LI-Small gives the paper's counts under its design."""
    hashes = cache.load(task.inputs["transactions"]).recipe["files"]
    if published_counts(hashes, task.settings) is None:
        return NotApplicable(
            "These are not the original HI-Small or LI-Small files under the paper's partitions, design and "
            "budget."
        )
    return differences_from_paper(hashes, task.settings, coreset_in(task.out))


PARTITIONS = Stage(
    name="partitions",
    version=5,
    description="Training, validation and test rows: 60/20/20 in file order or by time, and the pool.",
    run=_partition,
    inputs=("transactions",),
    settings=("partitions",),
)

STRATA = Stage(
    name="strata",
    version=1,
    description="Each test row's stratum: the illicit census, or a band of benign scores.",
    run=_stratify,
    inputs=("booster_scores",),
    settings=("coreset.design",),
)

CORESET = Stage(
    name="coreset",
    version=3,
    description="The drawn cases, each weighted by the inverse of its inclusion probability.",
    run=_draw,
    inputs=("transactions", "partitions", "booster_scores", "strata"),
    outside=_review_file,
    settings=("coreset", "partitions.method"),
    checks={
        "weights_sum_to_population": _weights_sum,
        "every_illicit_row_present": _illicit_present,
        "published_counts_hold": _published_counts,
    },
)
