"""The `graph_features` stage."""

from typing import TypedDict

import pyarrow.parquet as pq

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.core.stage import Stage, Step, Summary, Task
from aml_compact_pipeline.features.outputs import feature_files
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.sources import ledger_of


class FeaturesSummary(TypedDict):
    features: int
    slices: int
    rows: int
    rows_over_cycle_budget: int
    warnings: list[str]


def _slices(task: Task) -> list[str]:
    from aml_compact_pipeline.features.slices import plan_slices

    return [f"{index:05}" for index in range(plan_slices(ledger_of(task), task.settings[FeatureSettings]))]


def _write_slice(task: Task, name: str) -> Summary:
    from aml_compact_pipeline.features.slices import write_slice

    return write_slice(ledger_of(task), task.settings[FeatureSettings], int(name), task.out / "slice.parquet")


def _collect(task: Task) -> FeaturesSummary:
    for name, folder in task.parts["slices"].items():
        part, whole = folder / "slice.parquet", task.out / f"slice-{name}.parquet"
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
    version=2,
    description="Strictly causal graph features and the raw columns, computed in time slices.",
    run=_collect,
    steps=(Step("slices", _write_slice, _slices),),
    inputs=("transactions",),
    settings=("features",),
    libraries=("numba",),
)
