"""The first steps of the `splits` stage: score the earlier rows in parts, and draw each split's cases."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline import boosters, features
from aml_compact_pipeline.boosters import BoosterSettings, matrices, uses_own_scores
from aml_compact_pipeline.contexts import ContextSettings, build
from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.core.sorted_transfers import SEED
from aml_compact_pipeline.core.stage import Summary, Task
from aml_compact_pipeline.features import FeatureSettings, feature_files
from aml_compact_pipeline.partitions import NAMES, TRAIN, VALIDATION, partition_of, pool_of
from aml_compact_pipeline.release.case_tables import with_case_columns
from aml_compact_pipeline.sampling import SplitSettings, draw_split
from aml_compact_pipeline.sources import Identities, ledger_of

DRAWN, VISIBLE = "drawn.parquet", ".visible"
_MOST_ROWS_SIDE_BY_SIDE = 10_000_000


class _Earlier(NamedTuple):
    """Masks of the labelled training and validation rows that models score."""

    kept: np.ndarray
    """Those of the pool, whose features are stored."""
    others: np.ndarray
    """Models are judged on the validation split, so its bands must see every hard row, in the pool or not."""


def _earlier(task: Task) -> _Earlier:
    partition, pooled = partition_of(task), pool_of(task).kept
    wanted = (partition <= VALIDATION) & (labels(ledger_of(task).transactions) >= 0)
    return _Earlier(wanted & pooled, wanted & ~pooled & (partition == VALIDATION))


def splits(task: Task) -> list[str]:
    return [NAMES[TRAIN], NAMES[VALIDATION]] if task.settings[SplitSettings].illicit else []


def _is_scored(task: Task) -> bool:
    return bool(splits(task)) and not uses_own_scores(ledger_of(task), task.settings[BoosterSettings])


def _scorer(task: Task) -> matrices.Predict:
    return boosters.banding_scorer(task.inputs["booster_scores"], task.settings[BoosterSettings])


def files(task: Task) -> list[str]:
    return [path.name for path in feature_files(task.inputs["graph_features"])] if _is_scored(task) else []


def score_file(task: Task, name: str) -> Summary:
    path = task.inputs["graph_features"] / name
    matrices.score_file(task.once(_scorer), path, task.once(_earlier).kept, task.out)
    return {}


def slices(task: Task) -> list[str]:
    """Of time, for the rows whose features were not stored."""
    if not _is_scored(task) or not (others := task.once(_earlier).others).any():
        return []
    spans = features.slices.plan_slices(ledger_of(task), task.settings[FeatureSettings], others)
    return [span.name for span in spans]


def score_slice(task: Task, name: str) -> Summary:
    span, settings = features.slices.Span.named(name), task.settings[FeatureSettings]
    computed = features.slices.compute_slice(ledger_of(task), settings, task.once(_earlier).others, span)
    assert computed.rows is not None
    matrices.score_columns(task.once(_scorer), computed.rows, computed.columns, task.out)
    return {}


def _identities(task: Task) -> Identities:
    return Identities(ledger_of(task))


def plans(task: Task) -> list[str]:
    """A split's draw, and what its cases may show."""
    return [split + kind for split in splits(task) for kind in ("", VISIBLE)]


def is_small(task: Task) -> bool:
    """Under another seed, each thread would sort the ledger in memory."""
    return (
        ledger_of(task).transactions.num_rows <= _MOST_ROWS_SIDE_BY_SIDE
        and task.settings[ContextSettings].seed == SEED
    )


def plan(task: Task, name: str) -> Summary:
    """A partition that lacks illicit or benign rows has no split."""
    partition, code = partition_of(task), NAMES.index(name.removesuffix(VISIBLE))
    if name.endswith(VISIBLE):
        build.writer_of(task).store_among(partition <= code, task.out)
        return {}
    cases = _draw(task, partition, code)
    if cases is None:
        return {}
    ledger, rows, writer = ledger_of(task), cases["row"].to_numpy(), build.writer_of(task)
    cases.insert(0, "case_id", task.once(_identities).case_ids(task.dataset, rows))
    cases["typology"] = pd.array(ledger.transactions["typology"].take(rows).to_pylist(), dtype="str")
    with_case_columns(cases, ledger).to_parquet(task.out / DRAWN, index=False)
    build.save_plan(writer, rows, task.out)
    return {}


def _draw(task: Task, partition: np.ndarray, code: int) -> pd.DataFrame | None:
    ledger, identities = ledger_of(task), task.once(_identities)
    label = labels(ledger.transactions)
    wanted = (partition == code) & (label >= 0)
    if _is_scored(task):
        scored = wanted & np.logical_or(*task.once(_earlier))
        found = matrices.join_scored([*task.parts["files"].values(), *task.parts["slices"].values()], scored)
        rows, scores = found["row"], found.get("score", np.empty(0))
    else:
        earlier, scored, rows = (partition <= VALIDATION) & (label >= 0), wanted, np.flatnonzero(wanted)
        scores = boosters.earlier_own_scores(ledger, earlier, task.settings[BoosterSettings])[rows]
    if not 0 < np.count_nonzero(label[rows]) < len(rows):
        return None
    return draw_split(
        rows,
        label[rows],
        scores,
        task.settings[SplitSettings],
        capped=code == TRAIN,
        unscored=wanted & ~scored,
        identify=None if identities.by_line else identities.draws,
    )
