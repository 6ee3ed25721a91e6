"""What the UI shows of a stage's output."""

import base64
from pathlib import Path
from typing import Any

import dagster as dg
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.cache import Output
from aml_compact_pipeline.core.ledger import Ledger, load_info
from aml_compact_pipeline.core.sorted_transfers import FOLDER
from aml_compact_pipeline.core.stage import Stage, Summary
from aml_compact_pipeline.orchestration.pictures import pictures_of
from aml_compact_pipeline.pipeline import FLOW, GOLDEN, Build, install_release, upstream
from aml_compact_pipeline.release import CARD, Release

_PREVIEW_ROWS, _PREVIEW_COLUMNS, _CELL = 5, 12, 160


def describe_stage(build: Build, stage: Stage) -> dict[str, Any]:
    """A release is installed first, since what is shown of it is the folder that users open."""
    output, read = build.ensure(stage, to_read=False), "transactions" in {stage.name, *upstream(stage)}
    info = load_info(build.ensure("transactions", to_read=False).folder) if read else None
    # Dagster keeps metadata in its event log, where no row of a private ledger may go.
    metadata = describe(output, preview=not (info and info.private))
    if info:
        metadata["simulated"] = info.simulated
    for stages in (FLOW, GOLDEN):
        if stage.name == stages[-1].name:
            metadata |= describe_release(install_release(build, stages))
    return metadata


def describe_release(release: Release) -> dict[str, Any]:
    card = (release.folder / CARD).read_text(encoding="utf-8").partition("\n---\n")[2]
    folder = dg.MetadataValue.path(release.folder)
    return {"version": release.version, "folder": folder, "card": dg.MetadataValue.md(card)}


def describe(output: Output, *, preview: bool = False) -> dict[str, Any]:
    metadata = {
        **describe_summary(output.summary),
        "reused": output.reused,
        "seconds": round(output.seconds, 2),
        "folder": dg.MetadataValue.path(output.folder),
    }
    tables = list(output.folder.glob("*.parquet"))
    if preview and (output.folder / FOLDER).exists():
        transactions = Ledger.load(output.folder).transactions
        metadata["preview"] = _table(
            transactions.take(range(min(_PREVIEW_ROWS, len(transactions)))).to_pylist()
        )
    elif preview and tables:
        metadata["preview"] = _preview(max(tables, key=lambda path: path.stat().st_size))
    for name, picture in pictures_of(output).items():
        address = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
        metadata[f"{name}_plot"] = dg.MetadataValue.md(f"![{name}]({address})")
    return metadata


def describe_summary(summary: Summary) -> dict[str, Any]:
    return {
        name: _table(value) if value and isinstance(value, list) and isinstance(value[0], dict) else value
        for name, value in summary.items()
    }


def _preview(path: Path) -> dg.TableMetadataValue:
    with pq.ParquetFile(path) as file:
        batches = file.iter_batches(_PREVIEW_ROWS, columns=file.schema_arrow.names[:_PREVIEW_COLUMNS])
        return _table(next(batches, pa.record_batch([])).to_pylist())


def _table(rows: list[dict[str, Any]]) -> dg.TableMetadataValue:
    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return float(f"{value:.6g}") if value - value == 0 else str(value)
        return value if isinstance(value, int | None) else str(value)[:_CELL]

    names = list(dict.fromkeys(name for row in rows for name in row))
    return dg.MetadataValue.table(
        [dg.TableRecord({name: cell(row.get(name)) for name in names}) for row in rows],
        dg.TableSchema([dg.TableColumn(name) for name in names]),
    )
