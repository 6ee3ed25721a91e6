"""A user's own construction scores, in place of the boosters'."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.boosters.settings import BoosterSettings
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import write_json
from aml_compact_pipeline.core.ledger import Ledger, OwnModel
from aml_compact_pipeline.core.metrics import average_precision, best_threshold, f1, unscored_last
from aml_compact_pipeline.core.stage import Summary
from aml_compact_pipeline.core.tables import numbers, read_table
from aml_compact_pipeline.partitions import ENSEMBLE, SCORES, TEST, THRESHOLDS, VALIDATION
from aml_compact_pipeline.sampling import outcomes, unknown_rows


@dataclass(frozen=True)
class OwnScores:
    """Of the labelled test rows."""

    rows: np.ndarray
    label: np.ndarray
    score: np.ndarray
    threshold: float
    threshold_from: str
    warnings: list[str]


def uses_own_scores(ledger: Ledger, settings: BoosterSettings) -> bool:
    column = ledger.transactions["own_score"]
    own = settings.scores_file is not None or column.null_count < len(column)
    if ledger.info.models and settings.scores_file is not None:
        raise UserError(
            "The mapping gives scores, and so does boosters.scores_file. Leave one of the two out."
        )
    if not own and settings.scores_threshold is not None:
        raise UserError(
            "boosters.scores_threshold applies only to scores of your own, and there are none. "
            "Set boosters.scores_file too, or leave the threshold unset."
        )
    return own


def given_scores(ledger: Ledger, settings: BoosterSettings) -> np.ndarray:
    """By row, NaN where there is none."""
    if settings.scores_file is None:
        return ledger.transactions["own_score"].to_numpy()
    return _read_scores(settings.scores_file, ledger.transactions.num_rows)


def own_scores(ledger: Ledger, partition: np.ndarray, settings: BoosterSettings, out: Path) -> Summary:
    """Write the scores as given, on any scale on which higher is more suspicious."""
    own = check_own_scores(ledger, partition, settings)
    pq.write_table(pa.table({"row": own.rows, "label": own.label, "score": own.score}), out / SCORES)
    for file, unknown in unknown_rows(ledger.transactions, partition).items():
        rows = np.flatnonzero(unknown)
        score = unscored_last(given_scores(ledger, settings), own.threshold)[rows]
        pq.write_table(pa.table({"row": rows, "score": score}), out / file)
    write_json(out / THRESHOLDS, {ENSEMBLE: own.threshold})
    return {
        "own_scores": True,
        "test_rows": len(own.rows),
        "threshold": own.threshold,
        "threshold_from": own.threshold_from,
        "test_average_precision": average_precision(own.label, own.score),
        "test_f1": f1(own.label, own.score >= own.threshold),
        "warnings": own.warnings,
    }


def check_own_scores(ledger: Ledger, partition: np.ndarray, settings: BoosterSettings) -> OwnScores:
    label = outcomes(ledger.transactions, partition)
    source = settings.scores_file.name if settings.scores_file else "The score column"
    score, threshold, origin = given_scores(ledger, settings), settings.scores_threshold, "setting"
    if ledger.info.models:
        threshold, origin = _owners_threshold(ledger.info.models, threshold), "owner"
        score = unscored_last(score, threshold)

    def scored_rows(code: int, name: str, remedy: str) -> np.ndarray:
        rows = np.flatnonzero((partition == code) & (label >= 0))
        if len(missing := rows[~np.isfinite(score[rows])]):
            raise UserError(
                f"{source} has no finite score for {len(missing):,} of the {len(rows):,} labelled {name} "
                f"rows (counting data rows from 0: {some(missing)}). {remedy}"
            )
        return rows

    rows = scored_rows(TEST, "test", "Give every one a score, or it could never be drawn.")
    alerts = int(ledger.transactions["alert"].fill_null(0).to_numpy()[partition == TEST].sum())
    can_choose = len(np.unique(label[(partition == VALIDATION) & (label >= 0)])) == 2
    if threshold is None and alerts and not can_choose:
        # With nothing to choose on, the scores flag as many rows as the rules did. That reads no test label.
        ranked = np.sort(score[(partition == TEST) & np.isfinite(score)])
        threshold, origin = float(ranked[-min(alerts, len(ranked))]), "alerts"
    if threshold is None:
        origin = "validation"
        remedy = "Set boosters.scores_threshold to the score at which you flag a row"
        validation = scored_rows(VALIDATION, "validation", f"{remedy}, or score those rows too.")
        if not can_choose:
            raise UserError(
                f"A threshold needs both illicit and benign rows in the validation partition. {remedy}."
            )
        threshold = best_threshold(label[validation], score[validation])

    label, score = label[rows], score[rows]
    warnings = []
    if average_precision(label, -score) > average_precision(label, score):
        warnings.append(
            "Your own scores rank illicit rows better when reversed. Higher must mean more suspicious; "
            "otherwise estimates stay valid but are less precise."
        )
    return OwnScores(rows, label, score, threshold, origin, warnings)


def _owners_threshold(models: list[OwnModel], setting: float | None) -> float:
    """The first model's. One that we chose would flatter or wrong a model that someone else tuned."""
    for model in models:
        if model.threshold is None:
            raise UserError(
                f"The model {model.name!r} has no threshold, and is judged only at its owner's. Under "
                f"[scores.{model.name}] in the mapping, add the score from which it flags, as threshold."
            )
    threshold = models[0].threshold
    assert threshold is not None
    if setting not in (None, threshold):
        raise UserError(
            f"The mapping gives {models[0].name!r} the threshold {threshold:g}, and "
            "boosters.scores_threshold gives another. Leave that setting out."
        )
    return threshold


def _read_scores(path: Path, count: int) -> np.ndarray:
    """A score for each of the `count` source rows, NaN where the file has none."""
    table = read_table(path, ("row", "score"), max_rows=300_000_000)
    if absent := [name for name in ("row", "score") if name not in table]:
        raise UserError(
            f"{path.name} has no column {some(absent)}; it has {some(table.attrs['columns'])}. "
            "It needs 'row' (the data row in the source file, from 0) and 'score'."
        )
    row, score = (np.asarray(numbers(table, name), np.float64) for name in ("row", "score"))
    if len(unknown := row[~((row >= 0) & (row < count) & (row == np.floor(row)))]):
        raise UserError(
            f"{path.name} names rows that the dataset lacks: {some(f'{value:.15g}' for value in unknown)}. "
            f"'row' counts data rows from 0 to {count - 1:,}, without the header."
        )
    rows = row.astype(np.int64)
    if len(repeated := np.flatnonzero(np.bincount(rows) > 1)):
        raise UserError(f"{path.name} has more than one score for rows {some(repeated)}. Keep one for each.")
    scores = np.full(count, np.nan)
    scores[rows] = score
    return scores
