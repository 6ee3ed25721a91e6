"""The tables of accounts, customers, alerts, reports and scores, each read whole from its files."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import TableCounts
from aml_compact_pipeline.core.sheets.cells import Cells, read_flags, read_numbers
from aml_compact_pipeline.sources.bank.tables import OpenTable, Origin, open_table, read_ids, row_ids
from aml_compact_pipeline.sources.codes import Categories
from aml_compact_pipeline.sources.datasets import table_files
from aml_compact_pipeline.sources.disclosure import refuse_disclosure
from aml_compact_pipeline.sources.kept_rows import no_rows
from aml_compact_pipeline.sources.mapping import NO_LABEL, SHOW, Events, Mapping, SideSection
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.transfers import decimal_mark


@dataclass(frozen=True)
class SideTable:
    name: str
    """The title of its section."""
    section: SideSection
    opened: list[OpenTable]
    rows: pd.DataFrame
    """`file` and `line`, in that order, and each role's text. Ids are plain, and a `label` is 1, 0 or -1."""
    counts: TableCounts
    warnings: list[str]

    @property
    def key(self) -> str:
        """What a row is about."""
        return "account" if "account" in self.rows else "customer"

    @property
    def ids(self) -> dict[str, pa.Array]:
        """Of its `account` and `customer` columns."""
        return {role: self.text(role) for role in ("account", "customer") if role in self.rows}

    @property
    def label(self) -> np.ndarray | None:
        return self.rows["label"].to_numpy() if "label" in self.rows else None

    @property
    def has_events(self) -> bool:
        return isinstance(self.section, Events)

    @property
    def shown(self) -> list[str]:
        return [role for role in self.rows if role.startswith(SHOW)]

    def text(self, role: str) -> pa.Array:
        return pa.table({role: self.rows[role]})[role].cast(pa.string()).combine_chunks()

    def take(self, chosen: np.ndarray) -> "SideTable":
        if chosen.dtype == bool and chosen.all():
            return self
        return replace(self, rows=self.rows.iloc[chosen].reset_index(drop=True))

    def cells(self, role: str, number: int) -> Cells:
        """One file's part of a column."""
        own, opened = self.take(self.rows["file"].to_numpy() == number), self.opened[number]
        sheet, lines = opened.sheet, own.rows["line"].to_numpy()
        place = "line" if sheet.separator else "row"
        return Cells(own.text(role), lines, sheet.path.name, sheet.names[opened.positions[role]], True, place)

    def read(self, role: str, reader: Callable[[Cells], np.ndarray]) -> np.ndarray:
        """File by file, since each may have been saved by another program."""
        return np.concatenate([reader(self.cells(role, number)) for number in self.rows["file"].unique()])

    def numbers(self, role: str) -> np.ndarray:
        """NaN for a blank."""
        parts = []
        for number in self.rows["file"].unique():
            mark = decimal_mark(self.opened[number].sheet, self.opened[number].positions[role])
            parts.append(read_numbers(self.cells(role, number), mark, percent=True))
        return np.concatenate(parts)

    def refuse(self, role: str, bad: np.ndarray, problem: str) -> None:
        if bad.any():
            first = self.take(np.flatnonzero(bad)[:1])
            first.cells(role, first.rows["file"][0]).fail(0, problem)

    def category(self, role: str, secrets: pa.ChunkedArray, among: np.ndarray | None = None) -> np.ndarray:
        """Each row's text, and "" outside `among`. It will be shown, so it may hold no id or free text."""
        chosen, book = np.ones(len(self.rows), bool) if among is None else among, Categories()
        texts = np.full(len(chosen), "", object)
        if chosen.any():
            column = book.column(self.take(chosen).read(role, book.read))
            sheet, called = self.opened[0].sheet, "rule" if role == "rule" else "it"
            name = self.section.wanted()[role]
            refuse_disclosure(sheet.path, name, column, secrets, called, checked=sheet.settings.categories)
            texts[chosen] = column.to_numpy(zero_copy_only=False)
        return texts

    def origins(self, of: Literal["subject", "party"], rows: np.ndarray) -> list[Origin]:
        file, line = (self.rows[name].to_numpy() for name in ("file", "line"))
        spans = pairwise(file.searchsorted(np.arange(len(self.opened) + 1, dtype=np.int32)))
        return [
            Origin(self.name, opened.sheet.path, line[start:stop], of, rows[start:stop])
            for opened, (start, stop) in zip(self.opened, spans, strict=True)
            if start < stop
        ]

    def count(self, chosen: np.ndarray | slice = slice(None)) -> int:
        """Of lines, since one may stand for several holders or periods, in rows that follow each other."""
        file, line = (self.rows[name].to_numpy()[chosen] for name in ("file", "line"))
        return len(line) - int(np.count_nonzero((file[1:] == file[:-1]) & (line[1:] == line[:-1])))

    def joins_nothing(self, lost: np.ndarray, cause: str, matter: np.ndarray | bool = False) -> list[str]:
        """A sentence on the `lost` rows. Those that `matter` to a figure are refused."""

        def counted(rows: np.ndarray) -> str:
            number = self.rows["file"][rows].iloc[0]
            own = self.rows["line"][rows & (self.rows["file"] == number)].unique()
            lines = ", ".join(map(str, own[:5])) + ", ..." * (self.count(rows) > len(own[:5]))
            place = "lines" if self.opened[number].sheet.separator else "rows"
            file = f" of file {number + 1}" * (len(self.opened) > 1)
            return f"{self.count(rows):,} of {self.count():,} ({place} {lines}{file})"

        if (refused := lost & matter).any():
            name = self.opened[self.rows["file"][refused].iloc[0]].sheet.path.name
            self.refuse_unmatched(f"{name} has rows that {cause}: {counted(refused)}.")
        return (
            [f"Rows of [{self.name}] that {cause}, and are left out: {counted(lost)}."] if lost.any() else []
        )

    def refuse_unmatched(self, finding: str) -> None:
        if self.section.unmatched == "refuse":
            raise UserError(
                f"{finding} Leaving them out would change the figures. Check that no file or row is "
                "missing, and that all spell ids alike. If they are no part of what you test, "
                f'say so with unmatched = "ignore" under [{self.name}].'
            )


def read_side_tables(
    files: dict[str, Path], mapping: Mapping, settings: SourceSettings
) -> dict[str, SideTable]:
    tables, meanings = {}, mapping.labels.meanings()
    readers: dict[str, Callable[[Cells], pa.Array]] = {
        "account": lambda cells: read_ids(cells, settings),
        "customer": lambda cells: read_ids(cells, settings),
        "label": lambda cells: pa.array(read_flags(cells, meanings, NO_LABEL)),
        # A spreadsheet drops leading zeros, perhaps from only some of the files.
        "id": lambda cells: pc.replace_substring_regex(row_ids(cells), r"^0+(\d+)$", r"\1"),
    }
    for name, section in mapping.side_tables().items():
        opened = [open_table(path, name, section, settings) for path in table_files(files, name)]
        parts = [
            pa.table({role: readers.get(role, _as_written)(cells) for role, cells in batch.items()})
            .to_pandas()
            .assign(file=np.int32(number), line=next(iter(batch.values())).lines.astype(np.int32))
            for number, each in enumerate(opened)
            for batch in each.batches()
        ]
        left_out = sum(each.sheet.tally["left_out"] for each in opened)
        if not parts:
            # A bank may well have filed no report yet.
            if name == "reports" and not left_out:
                continue
            raise no_rows(opened[0].sheet.path.name, left_out)
        rows = pd.concat(parts, ignore_index=True)
        counts = TableCounts(files=len(opened), rows=len(rows) + left_out, left_out=left_out, replaced=0)
        table = SideTable(name, section, opened, rows, counts, [])
        if name in ("alerts", "reports"):
            tables[name] = _latest(table) if "id" in rows else _warn_of_repeats(table)
        else:
            tables[name] = table if "score" in rows else _one_row_each(table)
    return tables


def _as_written(cells: Cells) -> pa.Array:
    return cells.text


def _warn_of_repeats(table: SideTable) -> SideTable:
    """A report that stands twice does no harm."""
    rows = table.rows
    same = rows.groupby(list(rows.columns.intersection(["account", "customer", "period", "rule"])))
    if table.name == "alerts" and (again := np.count_nonzero(same["file"].transform("max") > rows["file"])):
        table.warnings.append(
            "Alerts whose party, period and rule stand in a later file too, and that count twice: "
            f"{again:,}. If the later row replaces the earlier, name the alerts' id under [alerts]."
        )
    return table


def _latest(table: SideTable) -> SideTable:
    """Without the rows that a later file replaces. One file may give an id several rows, as for its rules."""
    rows = table.rows
    named, by_id = ~table.read("id", Cells.blank), rows.groupby("id")
    latest = ~named | (by_id["file"].transform("max") == rows["file"]).to_numpy()
    # An alert may pass to another party, or to another period. With both changed, it is another alert.
    heirs, strange = rows[latest], named & ~latest
    for role in (table.key, *rows.columns.intersection(["period", "from"])):
        same = pd.MultiIndex.from_frame(heirs[["id", role]])
        strange &= ~pd.MultiIndex.from_frame(rows[["id", role]]).isin(same)
    table.refuse(
        "id",
        strange,
        f"stands in a later file for another {table.key} and time, and would be replaced by that. If each "
        f"file numbers its rows afresh, take id out of [{table.name}].",
    )
    latest &= ~(named & rows.drop(columns="line").duplicated(keep="last").to_numpy())
    if "label" in rows:
        kept = rows[latest & named]
        table.refuse(
            "id",
            rows.index.isin(kept.index[kept.duplicated("id") & ~kept.duplicated(["id", "label"])]),
            "stands on an earlier row of this file too, with another outcome. Keep the row that holds.",
        )
        closed = rows["id"][~latest & (rows["label"] >= 0)]
        if reopened := np.count_nonzero((kept["label"] < 0) & kept["id"].isin(closed)):
            table.warnings.append(
                f"Closed alerts that a later file gives as open, and that count as open: {reopened:,}. If "
                "the files' names do not sort by date, list them from the oldest, as files under [alerts]."
            )
    table.counts.replaced = int(np.count_nonzero(~latest))
    return table.take(latest)


def _one_row_each(table: SideTable) -> SideTable:
    """For a party or an account's holder. A later file replaces an earlier one."""
    keys = list(table.rows.columns.intersection(["account", "customer"]))
    table = table.take((table.rows.groupby(keys)["file"].transform("max") == table.rows["file"]).to_numpy())
    said = table.rows.drop(columns=["file", "line"])
    other = (said.duplicated(keys) & ~said.duplicated()).to_numpy()
    table.refuse(table.key, other, "stands on an earlier row too, with other values. Keep one of the rows.")
    table = table.take(~said.duplicated(keep="last").to_numpy())
    table.counts.replaced = table.counts.rows - table.counts.left_out - len(table.rows)
    return table
