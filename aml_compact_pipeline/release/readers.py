"""The two reader baselines, which are trained on the prompts of the training split."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline import boosters
from aml_compact_pipeline.contexts import read_cases
from aml_compact_pipeline.core.ledger import load_info
from aml_compact_pipeline.core.stage import Summary, Task
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.release.format import SPLITS, Baseline

_DESCRIPTIONS = {
    "reader": "A small booster on what the prompt shows, trained on the training split",
    "pair_reader": "The reader, shown only the target and the other payments between its two accounts",
}


def _files(task: Task, split: str) -> tuple[Path, Path]:
    """A split's texts and its transfers, whose row groups go together."""
    if split == "test":
        return task.inputs["contexts"] / "contexts.parquet", task.inputs["contexts"] / "transfers.parquet"
    return task.inputs["splits"] / f"{split}.parquet", task.inputs["splits"] / f"{split}_transfers.parquet"


def parts(task: Task) -> list[str]:
    """A row group of a split. Readers need all three splits."""
    texts = {split: _files(task, split)[0] for split in SPLITS}
    if not (
        load_info(task.inputs["transactions"]).unit.has_readers and all(map(Path.exists, texts.values()))
    ):
        return []
    groups = {split: pq.read_metadata(path).num_row_groups for split, path in texts.items()}
    return [f"{split}.{group}" for split, count in groups.items() for group in range(count)]


def read(task: Task, name: str) -> Summary:
    """Write the numbers that a reader takes from each of the part's cases, by the case's row."""
    split, group = name.split(".")
    key = "row" if split == "test" else "case_id"
    with pq.ParquetFile(_files(task, split)[0]) as texts, pq.ParquetFile(_files(task, split)[1]) as transfers:
        cases = texts.read_row_group(int(group), list({key, "row", "graph_text"})).to_pandas()
        lines = transfers.read_row_group(int(group)).to_pandas().rename(columns={"case_row": "case_id"})
    pair, wider = read_cases(cases.assign(case_id=cases[key]), lines)
    pair.astype({"format": str}).assign(row=cases["row"]).to_feather(task.out / "pair.arrow")
    wider.to_feather(task.out / "wider.arrow")
    return {}


def reader_baselines(
    folders: Mapping[str, Path], cases: Mapping[str, pd.DataFrame], transfers: Mapping[str, pa.Table]
) -> tuple[dict[str, np.ndarray], list[Baseline]]:
    """Each reader's 0/1 answers on the test cases, from the folders of the `parts`. The rest is by split."""
    if not folders:
        return {}, []
    views: dict[str, dict[str, pd.DataFrame]] = {name: {} for name in _DESCRIPTIONS}
    for split, table in cases.items():
        own = [folder for name, folder in folders.items() if name.startswith(split)]
        pair, wider = (
            pd.concat([pd.read_feather(folder / name) for folder in own], ignore_index=True)
            for name in ("pair.arrow", "wider.arrow")
        )
        formats = sorted(transfers[split]["payment_format"].fill_null("").unique().to_pylist())
        pair["format"] = pd.Categorical(pair["format"], formats)
        for name, seen in (("reader", pair.join(wider)), ("pair_reader", pair)):
            views[name][split] = seen.set_index("row").loc[table["row"]].reset_index(drop=True)

    def fit(name: str) -> tuple[np.ndarray, Baseline]:
        seen = views[name]
        reader = boosters.Reader.fit(seen["train"], cases["train"], seen["validation"], cases["validation"])
        text, f1 = _DESCRIPTIONS[name], round(reader.validation_f1, 4)
        baseline = Baseline(name=name, kind="reader", description=text, fitted=True, validation_f1=f1)
        return reader.flags(seen["test"]).astype(np.int8), baseline

    fitted = list(side_by_side([partial(fit, name) for name in views]))
    return {baseline.name: flags for flags, baseline in fitted}, [baseline for _, baseline in fitted]
