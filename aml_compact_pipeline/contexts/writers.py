"""What the writer of every unit does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.contexts.listing import Context
from aml_compact_pipeline.contexts.settings import ContextSettings, PromptSettings
from aml_compact_pipeline.contexts.tokens import TokenCounter, token_counter
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.schemas import TRANSFERS
from aml_compact_pipeline.core.units import load_part

SHOWN = TRANSFERS.remove(0)


@dataclass
class Writer(ABC):
    """Writes the graph text of a ledger's rows. It never reads a label."""

    ledger: Ledger
    settings: ContextSettings
    count: TokenCounter
    units_per_dollar: Mapping[str, float] = field(default_factory=dict)

    @abstractmethod
    def write(self, target: int) -> Context:
        """The case of a row, given as `locate` gives it."""

    @abstractmethod
    def draws(self, rows: np.ndarray) -> np.ndarray:
        """A seeded number for each row that depends on its content alone."""

    @abstractmethod
    def among(self, visible: np.ndarray) -> Self:
        """A writer that shows only the rows that a mask marks."""

    def store_among(self, visible: np.ndarray, folder: Path) -> None:
        """Do the work of `among` once, for the processes that call `stored_among`."""
        np.save(folder / "visible.npy", visible)

    def stored_among(self, folder: Path) -> Self:
        return self.among(np.load(folder / "visible.npy"))

    def for_demonstrations(self, training: np.ndarray, settings: ContextSettings) -> Self:
        return replace(self, settings=settings).among(training)

    def locate(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def first_drawn(self, rows: np.ndarray, count: int) -> np.ndarray:
        """`count` of the rows that a mask marks, in the order of their `draws`."""
        marked = np.flatnonzero(rows)
        return marked[np.argsort(self.draws(marked), kind="stable")[:count]]

    def looks(self, rows: np.ndarray) -> np.ndarray:
        """A code that rows share if a shortcut would take them for alike."""
        return np.zeros(len(rows))

    def conventions(self) -> dict[str, str]:
        """What a prompt says about reading these texts, by topic."""
        return {}

    def tabulate(self, contexts: Sequence[Context]) -> tuple[pa.Table, list[int]]:
        """The transfers that these show, with any values in one currency, and how many each shows."""
        records = [record for each in contexts for record in each.transfers]
        columns = list(zip(*records, strict=True)) or [()] * len(SHOWN)
        return pa.table(columns, schema=SHOWN), [len(each.transfers) for each in contexts]


def open_writer(
    ledger: Ledger, settings: ContextSettings, prompts: PromptSettings, units_per_dollar: Mapping[str, float]
) -> Writer:
    if settings.past_only is None:
        settings = settings.model_copy(update={"past_only": ledger.info.mapped})
    writer: type[Writer] = load_part(ledger.info.unit.writer)
    return writer(ledger, settings, token_counter(prompts.tokenizer), units_per_dollar)
