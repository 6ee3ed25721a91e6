"""The `splits` stage: training and validation cases, written as the test cases are."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline import boosters, features
from aml_compact_pipeline.boosters import BOOSTER_SCORES, BoosterSettings, uses_own_scores
from aml_compact_pipeline.contexts import ContextSettings, PromptSettings, named_tokenizer
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.core.ledger import Ledger, labels
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Task
from aml_compact_pipeline.features import FeatureSettings, feature_files
from aml_compact_pipeline.partitions import NAMES, TRAIN, VALIDATION, partition_of, pool_of
from aml_compact_pipeline.prompts import stated_rarity
from aml_compact_pipeline.release.case_tables import by_case_id, with_case_columns
from aml_compact_pipeline.sampling import SplitSettings, draw_split
from aml_compact_pipeline.sources import Identities, ledger_of


class SplitCounts(TypedDict):
    split: str
    cases: int
    illicit: int
    population: int


class SplitsSummary(TypedDict):
    splits: list[SplitCounts]


def _make_splits(task: Task) -> SplitsSummary:
    from aml_compact_pipeline.contexts import open_writer, write_cases
    from aml_compact_pipeline.prompts import zero_shot_prompt

    if not task.settings[SplitSettings].illicit:
        return {"splits": []}
    ledger, partition, contexts = ledger_of(task), partition_of(task), task.settings[ContextSettings]
    identities = Identities(ledger)
    drawn, rates = _draw(task, identities, partition), task.settings[FeatureSettings].units_per_dollar
    writer = open_writer(ledger, contexts, task.settings[PromptSettings], rates)
    typologies = earlier_typologies(ledger.transactions, partition)
    one_in = stated_rarity(labels(ledger.transactions), partition, contexts)
    conventions = writer.conventions()

    def write(code: int, cases: pd.DataFrame) -> SplitCounts:
        rows = cases["row"].to_numpy()
        texts, transfers = write_cases(writer.among(partition <= code), rows)
        cases.insert(0, "case_id", identities.case_ids(task.dataset, rows))
        cases["typology"] = pd.array(ledger.transactions["typology"].take(rows).to_pylist(), dtype="str")
        cases = cases.merge(texts.to_pandas(), on="row", validate="one_to_one")
        cases["prompt"] = [
            zero_shot_prompt(text, ledger.info.unit, typologies, one_in, conventions)
            for text in cases["graph_text"]
        ]
        cases["prompt_hash"] = cases["prompt"].map(prompt_hash)
        cases = with_case_columns(cases, ledger)
        cases.to_parquet(task.out / f"{NAMES[code]}.parquet", index=False, compression="zstd")
        transfers = by_case_id(_with_attempts(transfers, ledger), cases)
        pq.write_table(transfers, task.out / f"{NAMES[code]}_transfers.parquet", compression="zstd")
        illicit, population = int(cases["label"].sum()), round(cases["ht_weight"].sum())
        return {"split": NAMES[code], "cases": len(cases), "illicit": illicit, "population": population}

    return {"splits": [write(code, cases) for code, cases in drawn.items()]}


def earlier_typologies(transactions: pa.Table, partition: np.ndarray) -> list[str]:
    """The ledger's own list may hold a typology that only test rows have."""
    return sorted(transactions["typology"].filter(partition <= VALIDATION).drop_null().unique().to_pylist())


def _draw(task: Task, identities: Identities, partition: np.ndarray) -> dict[int, pd.DataFrame]:
    """The cases of each earlier partition that has both illicit and benign rows."""
    ledger = identities.ledger
    label, settings = labels(ledger.transactions), task.settings[BoosterSettings]
    wanted = (partition <= VALIDATION) & (label >= 0)
    if uses_own_scores(ledger, settings):
        scored, score = wanted, boosters.earlier_own_scores(ledger, wanted, settings)
    else:
        # Models are judged on the validation split, so its bands must see every hard row, in the pool or not.
        kept = wanted & pool_of(task).kept
        scored, models = kept | (wanted & (partition == VALIDATION)), task.inputs["booster_scores"]
        score = boosters.earlier_scores(_features(task, kept, scored & ~kept), len(label), models, settings)
    drawn = {}
    for code in (TRAIN, VALIDATION):
        rows = np.flatnonzero(scored & (partition == code))
        if 0 < np.count_nonzero(label[rows]) < len(rows):
            unscored = wanted & ~scored & (partition == code)
            drawn[code] = draw_split(
                rows,
                label[rows],
                score[rows],
                task.settings[SplitSettings],
                capped=code == TRAIN,
                unscored=unscored,
                identify=None if identities.by_line else identities.draws,
            )
    return drawn


def _features(task: Task, kept: np.ndarray, others: np.ndarray) -> Iterator[tuple[list[Path], np.ndarray]]:
    yield feature_files(task.inputs["graph_features"]), kept
    if others.any():
        yield from features.passing_slices(ledger_of(task), task.settings[FeatureSettings], others, task.out)


def _with_attempts(transfers: pa.Table, ledger: Ledger) -> pa.Table:
    """Mark the transfers of each case's own laundering attempt, which a generated explanation cites."""
    if ledger.info.unit.by_period:
        # A period's label does not say which of its payments earned it.
        return transfers.append_column("in_attempt", pa.array(np.zeros(len(transfers), bool)))
    attempts = ledger.transactions["attempt"].combine_chunks()
    own, shown = (attempts.take(transfers[name]).to_pandas() for name in ("case_row", "row"))
    return transfers.append_column("in_attempt", pa.array(own == shown))


def _files(home: Home, dataset: str, settings: Declared) -> dict[str, Path]:
    assert BOOSTER_SCORES.outside
    return {**BOOSTER_SCORES.outside(home, dataset, settings), **named_tokenizer(home, dataset, settings)}


SPLIT_CASES = Stage(
    name="splits",
    version=6,
    description="Weighted training and validation cases, whose contexts show no row of a later partition.",
    run=_make_splits,
    inputs=("transactions", "partitions", "graph_features", "booster_scores"),
    settings=("splits", "contexts", "prompts", "boosters", "features"),
    libraries=("jinja2", "lightgbm", "numba", "xxhash"),
    outside=_files,
)
