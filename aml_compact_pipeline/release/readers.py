"""The two reader baselines, which are trained on the prompts of the training split."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.boosters import Reader
from aml_compact_pipeline.contexts import read_cases
from aml_compact_pipeline.release.case_tables import in_batches
from aml_compact_pipeline.release.format import Baseline

_DESCRIPTIONS = {
    "reader": "A small booster on what the prompt shows, trained on the training split",
    "pair_reader": "The reader, shown only the target and the other payments between its two accounts",
}


def reader_baselines(
    cases: Mapping[str, pd.DataFrame], transfers: Mapping[str, pa.Table]
) -> tuple[dict[str, np.ndarray], list[Baseline]]:
    """Each reader's 0/1 answers on the test cases. Both arguments are by split, and all three are needed."""
    read = {split: _read(cases[split], transfers[split]) for split in cases}
    views = {
        "reader": {split: pair.join(wider) for split, (pair, wider) in read.items()},
        "pair_reader": {split: pair for split, (pair, _) in read.items()},
    }
    answers, baselines = {}, []
    for name, seen in views.items():
        reader = Reader.fit(seen["train"], cases["train"], seen["validation"], cases["validation"])
        answers[name] = reader.flags(seen["test"]).astype(np.int8)
        text, f1 = _DESCRIPTIONS[name], round(reader.validation_f1, 4)
        baselines.append(Baseline(name=name, kind="reader", description=text, fitted=True, validation_f1=f1))
    return answers, baselines


def _read(cases: pd.DataFrame, transfers: pa.Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    batches = [read_cases(*batch) for batch in in_batches(cases, transfers)]
    pair, wider = (pd.concat(parts, ignore_index=True) for parts in zip(*batches, strict=True))
    formats = sorted(transfers["payment_format"].fill_null("").unique().to_pylist())
    return pair.assign(format=pd.Categorical(pair["format"].astype(str), formats)), wider
