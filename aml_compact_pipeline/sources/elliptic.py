"""Elliptic, whose cases are the nodes of a graph of Bitcoin transactions."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import ACCOUNTS, Ledger, SourceInfo
from aml_compact_pipeline.core.sheets.cells import Cells, mask, read_flags, read_numbers
from aml_compact_pipeline.core.sheets.header import name_key
from aml_compact_pipeline.core.sheets.sheet import Sheet, open_sheet
from aml_compact_pipeline.core.units import NODE
from aml_compact_pipeline.sources.codes import account_numbers
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.times import DAY
from aml_compact_pipeline.sources.transfers import complete_transactions, decimal_mark

FEATURES, STEPS = 165, 49
_FILES = {"nodes": "features", "links": "edgelist", "classes": "classes"}
_CLASSES = {"1": 1, "illicit": 1, "2": 0, "licit": 0, "3": -1, "unknown": -1}


def read_elliptic(files: dict[str, Path], settings: SourceSettings) -> Ledger:
    if missing := [f"NAME_txs_{ending}.csv" for role, ending in _FILES.items() if role not in files]:
        raise UserError(f"Elliptic has three files. Put {' and '.join(missing)} beside the others.")
    ids, steps, attributes = _read_nodes(files["nodes"], settings)

    def rows_of(cells: Cells) -> np.ndarray:
        rows = pc.index_in(_ids(cells).text, ids)
        cells.refuse(mask(rows.is_null()), f"is no node of {files['nodes'].name}. Use files of one release.")
        return rows.to_numpy()

    starts, ends = _read_pair(files["links"], ("txId1", "txId2"), settings)
    links = pa.table({"source": rows_of(starts), "target": rows_of(ends)})
    labels = _read_labels(files["classes"], settings, rows_of, len(ids))
    rows, nothing = np.arange(len(ids), dtype=np.int32), np.zeros(len(ids))
    columns = {
        "timestamp": pa.array(steps * DAY, pa.timestamp("us")),
        "source": rows,
        "target": rows,
        "amount_paid": nothing,
        "amount_received": nothing,
        "label": pa.array(labels, mask=labels < 0),
    }
    info = SourceInfo(
        layout="elliptic",
        unit=NODE,
        publishable=False,
        credit="The Elliptic data set, by Elliptic",
        notes=[f"Nodes of unknown class, which are context only: {np.count_nonzero(labels < 0):,}."],
    )
    accounts = pa.table([pa.repeat("", len(ids)), ids], schema=ACCOUNTS)
    return Ledger(complete_transactions(columns), accounts, info, links, attributes)


def _ids(cells: Cells) -> Cells:
    return replace(cells, text=account_numbers(cells, keep_rounded=False)[0])


def _whole(parts: list[Cells], sheet: Sheet[SourceSettings]) -> Cells:
    if not parts:
        raise UserError(f"{sheet.path.name} has no rows. Copy it again.")
    text = pa.concat_arrays([part.text for part in parts])
    return replace(parts[0], text=text, lines=np.concatenate([part.lines for part in parts]))


def _refuse_repeats(cells: Cells) -> None:
    distinct, positions = cells.distinct()
    cells.refuse(distinct.lines[positions] != cells.lines, "is a node that is listed twice. Keep one row.")


def _read_nodes(path: Path, settings: SourceSettings) -> tuple[pa.Array, np.ndarray, pa.Table]:
    sheet = open_sheet(path, settings, lambda names: "txid" in map(name_key, names))
    names = ["txId", "time step", *(f"feature_{number}" for number in range(1, FEATURES + 1))]
    first = len(sheet.names) - len(names)
    if first not in (0, 1) or (first and name_key(sheet.names[0]) not in ("", "index", "unnamed0")):
        raise UserError(
            f"{path.name} has {len(sheet.names)} columns. Elliptic's has {len(names)}: the id, the time step "
            f"and {FEATURES} features. Use the file as it is published."
        )
    sheet = replace(sheet, names=[""] * first + names)
    mark = decimal_mark(sheet, first + 2)
    ids, blocks = [], []
    for batch in sheet.batches(range(first, len(sheet.names))):
        node, *columns = batch.values()
        ids.append(_ids(node))
        values = np.array([read_numbers(cells, mark) for cells in columns])
        outside = ~np.isin(values[0], np.arange(1, STEPS + 1))
        columns[0].refuse(outside, f"is no time step from 1 to {STEPS}. Use the file as it is published.")
        for cells, numbers in zip(columns, values, strict=True):
            cells.refuse(np.isnan(numbers), "is no number. The file may be cut off: copy it again.")
        blocks.append(values.astype(np.float32))
    _refuse_repeats(nodes := _whole(ids, sheet))
    steps, *features = np.concatenate(blocks, axis=1)
    return nodes.text, steps.astype(np.int64), pa.table(features, names[2:])


def _read_pair(path: Path, names: tuple[str, str], settings: SourceSettings) -> tuple[Cells, Cells]:
    wanted = [name_key(name) for name in names]
    sheet = open_sheet(path, settings, lambda found: set(wanted) <= set(map(name_key, found)))
    keys = [name_key(name) for name in sheet.names]
    if not set(wanted) <= set(keys):
        raise UserError(f"{path.name} lacks Elliptic's header. Make its first line: {','.join(names)}")
    left, right = (keys.index(key) for key in wanted)
    batches = list(sheet.batches([left, right]))
    return _whole([batch[left] for batch in batches], sheet), _whole(
        [batch[right] for batch in batches], sheet
    )


def _read_labels(
    path: Path, settings: SourceSettings, rows_of: Callable[[Cells], np.ndarray], count: int
) -> np.ndarray:
    nodes, classes = _read_pair(path, ("txId", "class"), settings)
    _refuse_repeats(nodes)
    if len(nodes.lines) < count:
        raise UserError(
            f"{path.name} gives the class of {len(nodes.lines):,} of {count:,} nodes. It may be cut off: "
            "copy it again, or list the others as unknown."
        )
    labels = np.empty(count, np.int8)
    remedy = "is no class. Write 1 (illicit), 2 (licit) or unknown."
    labels[rows_of(nodes)] = read_flags(classes, _CLASSES, remedy)
    return labels
