"""The `graph_features` stage."""

from typing import TypedDict

import pyarrow.parquet as pq

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.core.stage import Stage, Step, Summary, Task
from aml_compact_pipeline.features.outputs import feature_files
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.partitions import pool_of
from aml_compact_pipeline.sources import ledger_of


class FeaturesSummary(TypedDict):
    features: int
    slices: int
    rows: int
    """Those of the pool."""
    rows_over_cycle_budget: int
    warnings: list[str]


def _slices(task: Task) -> list[str]:
    from aml_compact_pipeline.features.slices import plan_slices

    return [
        span.name for span in plan_slices(ledger_of(task), task.settings[FeatureSettings], pool_of(task).kept)
    ]


def _write_slice(task: Task, name: str) -> Summary:
    from aml_compact_pipeline.features.slices import Span, write_slice

    span = Span.named(name)
    return write_slice(ledger_of(task), task.settings[FeatureSettings], pool_of(task).kept, span, task.out)


def _collect(task: Task) -> FeaturesSummary:
    for number, folder in enumerate(task.parts["slices"].values()):
        for part in folder.glob("*.parquet"):
            whole = task.out / f"slice-{number:05}-{part.name}"
            # A link costs no space, and leaves the slice in place should this stage be interrupted.
            try:
                whole.hardlink_to(part)
            except OSError:
                part.rename(whole)
    columns = pq.read_schema(feature_files(task.out)[0]).names
    slices = [cache.load(folder).summary for folder in task.parts["slices"].values()]
    over_budget, warnings = sum(each["rows_over_cycle_budget"] for each in slices), []
    if unrated := slices[0]["unrated"]:
        warnings.append(
            f"There is no exchange rate for {some(unrated)}, so the extended features take those amounts "
            "at face value. Give rates in features.units_per_dollar."
        )
    if over_budget:
        warnings.append(
            f"{over_budget:,} of the rows hit the cycle budget, so their longer cycles go uncounted. Each "
            "slice's Parquet metadata lists them. To count more, raise features.cycle_budget."
        )
    return {
        "features": len(columns) - 1,
        "slices": len(slices),
        "rows": sum(each["rows"] for each in slices),
        "rows_over_cycle_budget": over_budget,
        "warnings": warnings,
    }


GRAPH_FEATURES = Stage(
    name="graph_features",
    version=6,
    description="Strictly causal graph features and the raw columns of the pool, in time slices.",
    run=_collect,
    steps=(Step("slices", _write_slice, _slices),),
    inputs=("transactions", "partitions"),
    settings=("features",),
    libraries=("numba",),
)
