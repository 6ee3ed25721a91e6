"""A table of cases and prompts from elsewhere, such as the paper's, opened so that a model can be asked."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.core.tables import as_table, read_table
from aml_compact_pipeline.estimation import positions_of
from aml_compact_pipeline.release import CaseSet, Release
from aml_compact_pipeline.sampling import Design
from aml_compact_pipeline.scoring import Benchmark, Cases, text_of

# The first is the paper's prompt with the target marked.
_PROMPTS = ("evaluation_prompt", "prompt")


@dataclass(frozen=True, eq=False)
class PlainTable:
    """A `CaseSet` that has cases and nothing else. Its version is their hash."""

    dataset: str
    version: str
    design: Design
    typologies: list[str]
    cases: pd.DataFrame
    split_name = "test"
    private = True  # Nothing says where its cases came from.

    def setting(self, key: str) -> None:
        return None

    def rebuilt_with(self, changes: Mapping[str, Any]) -> None:
        return None


def to_score(cases: CaseSet) -> Cases:
    return cases if isinstance(cases, Release) else cases.cases


def open_cases(
    reference: Cases | PlainTable, prompts: str | Path | pd.DataFrame | None, split: str | None
) -> Release | PlainTable:
    if isinstance(reference, PlainTable):
        return reference
    benchmark = Benchmark.open(reference)
    if benchmark.release:
        if prompts is not None:
            raise UserError("--prompts goes with a plain table of cases. For a release, use --variant.")
        return benchmark.release.split(split or benchmark.release.split_name)
    if (split or "test").strip().lower() != "test":
        raise UserError("A plain table has no splits. Leave out --split.")
    design = benchmark.sample.design  # Weights that cannot be scored are refused before anything is bought.
    cases = benchmark.cases.assign(prompt=_prompts(benchmark.cases, prompts))
    hashes = cases["prompt"].map(prompt_hash)
    cases = cases.assign(
        typology=text_of(cases, "typology").where(cases["label"].eq(1)),
        prompt_hash=cases.get("prompt_hash", hashes),
    )
    stem = "cases" if isinstance(reference, pd.DataFrame) else Path(str(reference)).stem
    dataset = f"table-{re.sub('[^A-Za-z0-9]+', '-', stem)[:60]}".rstrip("-")
    version = f"v{digest([hashes.tolist(), cases[['case_id', 'ht_weight']].to_csv()])[:12]}"
    return PlainTable(dataset, version, design, sorted(cases["typology"].dropna().unique()), cases)


def _prompts(cases: pd.DataFrame, source: str | Path | pd.DataFrame | None) -> pd.Series:
    table, name = cases, "The table of cases"
    if source is not None:
        is_frame = isinstance(source, pd.DataFrame)
        table = as_table(source) if is_frame else read_table(Path(str(source)).expanduser())
        name = "The table of prompts"
    column = next((column for column in _PROMPTS if column in table), None)
    if column is None or "case_id" not in table:
        raise UserError(
            f"{name} needs case_id, and prompt or evaluation_prompt; it has {some(table.columns, 12)}. "
            "Prompts in a second table are given with --prompts FILE."
        )
    table = table[text_of(table, "case_id").isin(cases["case_id"])]
    texts = table[column].iloc[positions_of(cases["case_id"], text_of(table, "case_id"), name)].astype("str")
    if empty := int(texts.fillna("").str.strip().eq("").sum()):
        raise UserError(
            f"{name} has an empty {column} for {empty:,} of the cases. Give each case its prompt."
        )
    return texts.set_axis(cases.index)
