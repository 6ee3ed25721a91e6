"""The `partitions` stage."""

from typing import TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.partitions.assignment import PartitionSettings, count_partitions
from aml_compact_pipeline.sources import ledger_of


class PartitionsSummary(TypedDict):
    method: str
    partitions: list[dict[str, str | int]]
    warnings: list[str]


def _partition(task: Task) -> PartitionsSummary:
    from aml_compact_pipeline.partitions.division import divide
    from aml_compact_pipeline.partitions.pool import draw_pool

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


PARTITIONS = Stage(
    name="partitions",
    version=6,
    description="Training, validation and test rows: 60/20/20 in file order or by time, and the pool.",
    run=_partition,
    inputs=("transactions",),
    settings=("partitions",),
)
