"""What must hold of the cases' texts. Each function says what is wrong, or returns None."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.prompts.checks import label_leaks, target_marks


def ids_unique(cases: pd.DataFrame) -> str | None:
    return _naming(cases["case_id"][cases["case_id"].duplicated()].tolist(), "is repeated")


def target_marked_once(cases: pd.DataFrame) -> str | None:
    unmarked = cases["graph_text"].map(target_marks) != 1
    unlisted = [
        not pd.isna(row) and list(shown).count(row) != 1
        for row, shown in zip(cases["row"], cases["context_rows"], strict=True)
    ]
    return _naming(
        cases["case_id"][unmarked | np.array(unlisted)].tolist(), "lacks exactly one marked target"
    )


def no_label_in_prompts(cases: pd.DataFrame, typologies: Sequence[str]) -> str | None:
    return _naming(label_leaks(cases, list(typologies)), "has a prompt that can give its label away")


def prompt_hashes_match(cases: pd.DataFrame) -> str | None:
    wrong = cases["prompt"].map(prompt_hash) != cases["prompt_hash"]
    return _naming(cases["case_id"][wrong].tolist(), "has a prompt_hash that is not its prompt's")


def _naming(case_ids: Sequence[str], fault: str) -> str | None:
    return f"Case {some(case_ids)} {fault}." if case_ids else None
