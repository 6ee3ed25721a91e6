"""The `graph_features` stage."""

from collections import Counter

import pyarrow.parquet as pq

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.stage import Stage, Step, Summary, Task
from aml_compact_pipeline.features.outputs import feature_files
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.sources.outputs import ledger_of


def _slices(task: Task) -> list[str]:
    from aml_compact_pipeline.features.slices import plan_slices

    return [f"{index:05}" for index in range(plan_slices(ledger_of(task), task.settings[FeatureSettings]))]


def _write_slice(task: Task, name: str) -> Summary:
    from aml_compact_pipeline.features.slices import write_slice

    return write_slice(ledger_of(task), task.settings[FeatureSettings], int(name), task.out / "slice.parquet")


def _collect(task: Task) -> Summary:
    counts: Counter[str] = Counter()
    for name, folder in task.parts["slices"].items():
        counts.update(cache.load(folder).summary)
        part, whole = folder / "slice.parquet", task.out / f"slice-{name}.parquet"
        # A link costs no space, and leaves the slice in place should this stage be interrupted.
        try:
            whole.hardlink_to(part)
        except OSError:
            part.rename(whole)
    columns = pq.read_schema(feature_files(task.out)[0]).names
    return {"features": len(columns) - 1, "slices": len(task.parts["slices"]), **counts}


GRAPH_FEATURES = Stage(
    name="graph_features",
    version=1,
    description="Strictly causal graph features and the raw columns, computed in time slices.",
    run=_collect,
    steps=(Step("slices", _write_slice, _slices),),
    inputs=("transactions",),
    settings=("features",),
    libraries=("numba",),
)
