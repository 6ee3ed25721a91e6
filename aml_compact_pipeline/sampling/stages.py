"""The `strata` and `coreset` stages."""

from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import read_json, write_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import NotApplicable, Stage, Task
from aml_compact_pipeline.partitions import ENSEMBLE, SCORES, TEST, THRESHOLDS, count_partitions, partition_of
from aml_compact_pipeline.review import REVIEW_COUNTS, ReviewRecord, Reviews, record_path
from aml_compact_pipeline.sampling import invariants
from aml_compact_pipeline.sampling.choice import CHOICE, choose
from aml_compact_pipeline.sampling.designs.catalogue import design_named
from aml_compact_pipeline.sampling.outputs import coreset_in, review_counts_in, strata_of
from aml_compact_pipeline.sampling.published import differences_from_paper, published_counts
from aml_compact_pipeline.sampling.settings import CoresetSettings
from aml_compact_pipeline.sampling.unknown import REVIEW_STRATA, answered_cases, outcomes, review_strata_in
from aml_compact_pipeline.sources import Identities, ledger_of


class StrataSummary(TypedDict):
    strata: list[dict[str, str | float]]


class CoresetSummary(TypedDict):
    design: str
    cases: int
    population: int
    typed_cases: int
    strata: list[dict[str, str | int | None]]
    warnings: list[str]


def _stratify(task: Task) -> StrataSummary:
    folder = task.inputs["booster_scores"]
    scores = pd.read_parquet(folder / SCORES, columns=["row", "label", "score"])
    threshold = read_json(folder / THRESHOLDS)[ENSEMBLE]
    if scores["label"].all():
        raise UserError(
            "Every closed alert of the test partition is illicit, and no row without an alert is, so no "
            "row is known to be benign. Add the alerts that were cleared, or leave the alert column out."
        )
    identities, design, rows = Identities(ledger_of(task)), choose(task).sampler, scores["row"].to_numpy()
    ties = (
        identities.draws(rows) if design.has_gate else identities.ties(rows, scores["label"].to_numpy() == 0)
    )
    strata = design.stratify(scores["label"], scores["score"], threshold, ties)
    strata["row"] = rows[strata["row"]]
    strata.to_parquet(task.out / "strata.parquet", index=False)
    sizes = strata.groupby("stratum")["score"].agg(population="size", lowest="min", highest="max")
    return {"strata": sizes.sort_values("highest", ascending=False).reset_index().to_dict("records")}


def _draw(task: Task) -> CoresetSummary:
    settings, transactions = task.settings[CoresetSettings], ledger_of(task).transactions
    strata = pd.read_parquet(task.inputs["strata"] / "strata.parquet")
    identities, reviewed, warnings = _reviewed(task)
    design = choose(task, settings.grown).sampler
    # A gate's equal scores must go as they did for the strata, which know nothing of a review's key.
    shuffled = Identities(ledger_of(task)) if design.has_gate and "reviews" in task.files else identities
    strata["identity"] = shuffled.draws(strata["row"].to_numpy())
    ratio = settings.ratio_for(int(strata["label"].sum()))
    cases = design.draw(strata, ratio, settings.seed, settings.illicit).astype({"stratum": str})
    if len(reviewed):
        if design.ordered:
            raise UserError(
                f"The {settings.design} design cannot hold reviewed cases. Set coreset.design=banded."
            )
        cases = pd.concat([cases, reviewed], ignore_index=True)
    cases = cases.sort_values("row")
    rows = cases["row"].to_numpy()
    cases.insert(0, "case_id", identities.case_ids(task.dataset, rows))
    cases["typology"] = pd.array(transactions["typology"].take(rows).to_pylist(), dtype="str")
    cases.to_parquet(task.out / "coreset.parquet", index=False)
    sizes = strata_of(cases)
    return {
        "design": design.name,
        "cases": len(cases),
        "population": int(sizes["population"].sum()),
        "typed_cases": int(cases["typology"].notna().sum()),
        "strata": sizes.to_dict("records"),
        "warnings": warnings,
    }


def _review_file(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    path = record_path(home, dataset)
    return {"reviews": path} if path.exists() else {}


def _reviewed(task: Task) -> tuple[Identities, pd.DataFrame, list[str]]:
    """The ids that the reviews were drawn under, the cases that people have reviewed, and warnings."""
    if "reviews" not in task.files:
        return Identities(ledger_of(task)), pd.DataFrame(), []
    record, scored = ReviewRecord.read(task.files["reviews"]), task.inputs["booster_scores"]
    reviews = Reviews(record, task.dataset, ledger_of(task), partition_of(task), scored)
    strata, counts = reviews.strata()
    write_json(task.out / REVIEW_COUNTS, counts.model_dump())
    strata.to_parquet(task.out / REVIEW_STRATA, index=False)
    cases = answered_cases(strata).merge(pd.DataFrame({"row": reviews.rows, "score": reviews.score}))
    return reviews.identities, cases, counts.unused()


def _test_counts(task: Task) -> dict[str, int]:
    return count_partitions(ledger_of(task).transactions, partition_of(task))["test"]


def _weights_sum(task: Task) -> str | None:
    """Weights are N/n, and sum to the labelled test rows and any that reviews stand for."""
    partition, reviews = partition_of(task), review_counts_in(task.out)
    labelled = np.count_nonzero(
        (partition == TEST) & (outcomes(ledger_of(task).transactions, partition) >= 0)
    )
    return invariants.weights_sum_to_population(
        coreset_in(task.out), int(labelled) + (reviews.rows if reviews else 0)
    )


def _illicit_present(task: Task) -> str | None:
    """Every illicit test row is a case of weight 1, unless `coreset.illicit` samples them."""
    settings, illicit = task.settings[CoresetSettings], _test_counts(task)["illicit"]
    design = design_named(choose(task).sampler.name, review_strata_in(task.out)["stratum"].unique())
    return invariants.every_illicit_row_present(coreset_in(task.out), design, illicit, settings.illicit)


def _published_counts(task: Task) -> str | NotApplicable | None:
    """The original HI-Small or LI-Small gives the paper's counts under its design."""
    hashes = cache.load(task.inputs["transactions"]).recipe["files"]
    if published_counts(hashes, task.settings) is None:
        return NotApplicable(
            "These are not the original HI-Small or LI-Small files under the paper's partitions, design and "
            "budget."
        )
    return differences_from_paper(hashes, task.settings, coreset_in(task.out))


STRATA = Stage(
    name="strata",
    version=3,
    description="Each test row's stratum: the illicit census, the gate, or a band of benign scores.",
    run=_stratify,
    inputs=("transactions", "partitions", "booster_scores"),
    settings=CHOICE,
)

CORESET = Stage(
    name="coreset",
    version=4,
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
