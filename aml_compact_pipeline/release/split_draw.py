"""The first steps of the `splits` stage: score the earlier rows in parts, and draw each split's cases."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline import boosters, features
from aml_compact_pipeline.boosters import BoosterSettings, matrices, uses_own_scores
from aml_compact_pipeline.contexts import build
from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.core.stage import Summary, Task
from aml_compact_pipeline.features import FeatureSettings, feature_files
from aml_compact_pipeline.partitions import NAMES, TRAIN, VALIDATION, partition_of, pool_of
from aml_compact_pipeline.release.case_tables import with_case_columns
from aml_compact_pipeline.sampling import SplitSettings, draw_split
from aml_compact_pipeline.sources import Identities, ledger_of

DRAWN = "drawn.parquet"
_SCORES = "scores.npz"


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
    return [NAMES[VALIDATION], NAMES[TRAIN]] if task.settings[SplitSettings].illicit else []


def score_parts(task: Task) -> list[str]:
    """A slice of time for the rows whose features were not stored, and else a few files."""
    if not splits(task) or uses_own_scores(ledger_of(task), task.settings[BoosterSettings]):
        return []
    others, spans = task.once(_earlier).others, []
    if others.any():
        spans = features.slices.plan_slices(ledger_of(task), task.settings[FeatureSettings], others)
    files = matrices.file_parts(feature_files(task.inputs["graph_features"]))
    return [*(span.name for span in spans), *files]


def _scorer(task: Task) -> boosters.Scorer:
    return boosters.banding_scorer(task.inputs["booster_scores"], task.settings[BoosterSettings])


def score(task: Task, name: str) -> Summary:
    scorer, earlier = task.once(_scorer), task.once(_earlier)
    if files := matrices.file_parts(feature_files(task.inputs["graph_features"])).get(name):
        batches = list(matrices.map_part(scorer, files, earlier.kept))
    else:
        span, settings = features.slices.Span.named(name), task.settings[FeatureSettings]
        computed = features.slices.compute_slice(ledger_of(task), settings, earlier.others, span)
        assert computed.rows is not None
        batches = list(matrices.map_columns(scorer, computed.rows, computed.columns))
    if batches:
        rows, scores = map(np.concatenate, zip(*batches, strict=True))
        np.savez(task.out / _SCORES, rows=rows.astype(np.int32), scores=scores)
    return {}


def _scores(task: Task, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By row: whether it is one of the wanted rows that have a score, and that score."""
    if not task.parts["scores"]:
        return wanted, boosters.earlier_own_scores(ledger_of(task), wanted, task.settings[BoosterSettings])
    scored, scores, seen = np.logical_or(*task.once(_earlier)), np.zeros(len(wanted), np.float32), 0
    for path in filter(Path.exists, (folder / _SCORES for folder in task.parts["scores"].values())):
        with np.load(path) as part:
            rows = part["rows"]
            scores[rows] = part["scores"]
            seen += len(rows)
    matrices.require_all(seen, scored)
    return scored, scores


def _identities(task: Task) -> Identities:
    return Identities(ledger_of(task))


def plan(task: Task, name: str) -> Summary:
    """A partition that lacks illicit or benign rows has no split."""
    partition, code = partition_of(task), NAMES.index(name)
    cases = _draw(task, partition, code)
    if cases is None:
        return {}
    ledger, rows, writer = ledger_of(task), cases["row"].to_numpy(), task.once(build.writer_of)
    cases.insert(0, "case_id", task.once(_identities).case_ids(task.dataset, rows))
    cases["typology"] = pd.array(ledger.transactions["typology"].take(rows).to_pylist(), dtype="str")
    with_case_columns(cases, ledger).to_parquet(task.out / DRAWN, index=False)
    build.save_plan(writer, rows, task.out)
    writer.store_among(partition <= code, task.out)
    return {}


def _draw(task: Task, partition: np.ndarray, code: int) -> pd.DataFrame | None:
    identities, label = task.once(_identities), labels(ledger_of(task).transactions)
    wanted = (partition <= VALIDATION) & (label >= 0)
    scored, scores = _scores(task, wanted)
    rows = np.flatnonzero(scored & (partition == code))
    if not 0 < np.count_nonzero(label[rows]) < len(rows):
        return None
    return draw_split(
        rows,
        label[rows],
        scores[rows],
        task.settings[SplitSettings],
        capped=code == TRAIN,
        unscored=wanted & ~scored & (partition == code),
        identify=None if identities.by_line else identities.draws,
    )
