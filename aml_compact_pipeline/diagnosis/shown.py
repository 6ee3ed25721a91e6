"""What each case's prompt showed, held so that a release of many cases stays small."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring import table_files

Columns = dict[str, np.ndarray]

_NAMES = ("case_id", "source", "target", "currency", "receiving_currency", "payment_format")


class Shown:
    def __init__(self, release: Release) -> None:
        split = release.split_name
        cases = pq.read_table(table_files(release, split), columns=["case_id", "graph_text"])
        self.case_ids: list[str] = cases["case_id"].to_pylist()
        self._place = {case_id: place for place, case_id in enumerate(self.case_ids)}
        self._texts = cases["graph_text"]
        self.codes: Columns = {}
        """By column, each transfer's number, or its place in `names`."""
        self.names: Columns = {}
        files = table_files(release, "transfers" if split == "test" else f"{split}_transfers")
        for column in (name for name in pq.read_schema(files[0]).names if name != "row"):
            values = pq.read_table(files, columns=[column], read_dictionary=_NAMES)[column]
            if pa.types.is_dictionary(values.type):
                coded = values.to_pandas().array
                # A null has the code -1, and so the last name.
                self.codes[column], self.names[column] = (
                    coded.codes,
                    np.array([*coded.categories, ""], object),
                )
            else:
                self.codes[column] = values.to_numpy()
        self.case_of = pd.Index(self.case_ids).get_indexer(self.names["case_id"])[self.codes["case_id"]]
        """Each transfer's case, as its place in `case_ids`."""
        self._order = np.argsort(self.case_of, kind="stable")
        self._starts = np.searchsorted(self.case_of, np.arange(len(self.case_ids) + 1), sorter=self._order)

    def text(self, case_id: str) -> str:
        return self._texts[self._place[case_id]].as_py()

    def transfers(self, case_id: str) -> Columns:
        place = self._place[case_id]
        rows = self._order[self._starts[place] : self._starts[place + 1]]
        return {
            column: self.names[column][codes[rows]] if column in self.names else codes[rows]
            for column, codes in self.codes.items()
        }

    def after(self, case_id: str) -> str:
        """The next case. Their order is a seeded shuffle, so it is a random other one."""
        return self.case_ids[(self._place[case_id] + 1) % len(self.case_ids)]
