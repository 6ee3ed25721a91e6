"""The census of a release: every test row, in lines of rows that are alike. It holds no id and no text."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.metrics import unscored_last
from aml_compact_pipeline.core.tables import flags
from aml_compact_pipeline.estimation import BLANK_REVIEWS, MAYBE, UNKNOWN_ROWS, Lines, Marks, Sample
from aml_compact_pipeline.partitions import ENSEMBLE
from aml_compact_pipeline.release.case_tables import case_columns
from aml_compact_pipeline.release.format import Manifest
from aml_compact_pipeline.release.labelling import labelling_of
from aml_compact_pipeline.release.read import Release

CENSUS, BY_ROW = "census", "by_row"
_FILE = f"data/{CENSUS}.parquet"
# Baselines and groups have names that users chose, so their columns are set apart.
FLAG, SCORE, GROUP = "flag:", "score:", "group:"


def model_columns(ledger: Ledger, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The score of each of the user's models, with NaN for none, and its flag at its owner's threshold."""
    columns = {}
    for model in ledger.info.models:
        assert ledger.scores is not None
        columns[SCORE + model.name] = score = ledger.scores[model.name].to_numpy()[rows]
        columns[FLAG + model.name] = score >= model.threshold
    return columns


def take_census(
    scored: Iterable[pd.DataFrame], ledger: Ledger, reviews: pd.DataFrame, cases: pd.DataFrame
) -> pd.DataFrame:
    """From `scored_rows`, the strata under review and the cases. A party's period has a line of its own.

    Transfers are too many for that, so a score is rounded down to that of a case, and equal lines are joined.
    """
    columns = case_columns(ledger) | {"typology": ledger.transactions["typology"]}
    reviews, steps, parts = reviews.set_index("row"), np.r_[-np.inf, np.unique(cases["score"])], []
    for lines in scored:
        rows = lines["row"].to_numpy()
        reviewed = reviews.reindex(rows).set_axis(lines.index)
        lines = lines.assign(
            rows=1,
            stratum=reviewed["stratum"],
            drawn=reviewed["drawn"].eq(True),
            answered=reviewed["label"].notna(),
            **{GROUP + key: each.take(rows).to_pandas().astype("str") for key, each in columns.items()},
        )
        if not ledger.info.unit.by_period:
            score = steps[steps.searchsorted(lines["score"], "right") - 1]
            lines = _joined(lines.drop(columns="row").assign(score=score))
        parts.append(lines)
    whole = pd.concat(parts, ignore_index=True)
    return whole if ledger.info.unit.by_period else _joined(whole)


def _joined(lines: pd.DataFrame) -> pd.DataFrame:
    return lines.groupby(list(lines.columns.drop("rows")), dropna=False, as_index=False)["rows"].sum()


def with_unknown_counts(cases: pd.DataFrame, census: pd.DataFrame) -> pd.DataFrame:
    """The cases with the counts of unknown outcomes, if there are any."""
    banded = census["stratum"].isin(cases["stratum"])
    blank = (
        (census["rows"] * (census["drawn"] & ~census["answered"]))[banded].groupby(census["stratum"]).sum()
    )
    outside = census["rows"][census["label"].isna() & ~banded].sum()
    counts = {UNKNOWN_ROWS: outside, BLANK_REVIEWS: cases["stratum"].map(blank).fillna(0).astype(int)}
    return cases.assign(**counts) if outside or blank.any() else cases


def with_recorded_counts(cases: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """The same for a release without a census, which says how many there are, though not where they lie."""
    counts = labelling_of(manifest)
    outside, blank = counts.unlabelled + counts.presumed, counts.reviews.blank if counts.reviews else 0
    if _FILE in manifest.files or not counts.any_unknown:
        return cases
    return cases.assign(**{UNKNOWN_ROWS: outside, BLANK_REVIEWS: blank})


def census_of(release: Release, sample: Sample) -> pd.DataFrame | None:
    """None where the cases, whose `sample` this is, say all that there is to say."""
    counts, alert = labelling_of(release.manifest), FLAG + "alert"
    rounds = len(counts.reviews.rounds) if counts.reviews else 0
    if release.split_name == "test" and _FILE in release.manifest.files:
        return release.table(CENSUS).to_pandas().assign(rounds=rounds)
    if not (sample.unknown or sample.reviewed.any()):
        return None
    # The manifest's counts also tell the open alerts from the rows that had none.
    lines = sample.census.table.assign(rounds=rounds)
    lines = lines.assign(**{alert: np.where(lines["stratum"].isna(), MAYBE, 0)})
    if counts.not_alerted is None or not sample.unknown:
        return lines
    quiet = counts.not_alerted - (counts.not_alerted_labelled or 0) - round(sample.weights @ sample.reviewed)
    outside = {"rows": [quiet + counts.presumed, counts.unlabelled - quiet], alert: [0, 1]}
    return pd.concat(
        [lines[:-1], pd.DataFrame(outside).assign(drawn=False, answered=False)], ignore_index=True
    )


def baseline_lines(census: pd.DataFrame, name: str) -> Lines:
    """What the census knows of a baseline."""
    flagged = census[FLAG + name].to_numpy(float) if FLAG + name in census else MAYBE
    if SCORE + name in census:
        return Lines(flagged, unscored_last(census[SCORE + name].to_numpy()))
    return Lines(flagged, census["score"].to_numpy() if name == ENSEMBLE and "score" in census else None)


def flags_by_name(census: pd.DataFrame) -> dict[str, np.ndarray]:
    """By line, those of each baseline that has an answer for every row."""
    columns = (name for name in census if name.startswith(FLAG) and census[name].dtype == bool)
    return {name.removeprefix(FLAG): census[name].to_numpy() for name in columns}


def answers_by_row(predictions: pd.DataFrame, own: pd.MultiIndex, every: pd.MultiIndex) -> bytes:
    """For a run's `attrs`: twice the marks of `every` row, from predictions with their `own` keys."""
    try:
        said = flags(predictions, "prediction").astype(float).fillna(MAYBE)
    except (UserError, KeyError):
        # Only the cases need a readable answer.
        return b""
    if "status" in predictions:
        said = said.mask(predictions["status"].astype("str").str.strip().str.lower() == "error", MAYBE)
    mean = said.set_axis(own).groupby(level=[0, 1]).mean().reindex(every).to_numpy()
    return (
        np.where(np.isin(mean, (0, 1)) & ~every.duplicated(keep=False), 2 * mean, 1)
        .astype(np.uint8)
        .tobytes()
    )


def answered_lines(sample: Sample, run: pd.DataFrame) -> Lines:
    """What a run by party and period says of the rows that are no cases, where outcomes are unknown."""
    if not (run.attrs.get(BY_ROW) and sample.illicit_sampled and "row" in sample.census.table):
        return Lines()
    marks = np.frombuffer(run.attrs[BY_ROW], np.uint8)[sample.census.table["row"]] / 2
    # Which rows a partial file lists may follow the draw, so it speaks only for those that no draw reaches.
    return Lines(np.where(sample.census.outside | (marks != MAYBE).all(), marks, MAYBE))


def group_names(census: pd.DataFrame, column: str) -> pd.Series:
    """The values that some row has in a column of the cases."""
    return census.get(GROUP + column, pd.Series(dtype="str")).drop_duplicates()


def group_marks(census: pd.DataFrame, column: str, name: str | None, joint: str | None = None) -> Marks:
    """By line, whether its rows have this value in a column of the cases, or list it between `joint`s."""
    marks: Marks = MAYBE
    if GROUP + column in census:
        codes, values = pd.factorize(census[GROUP + column].fillna(""))
        marks = np.array(
            [(name or "") in (each.split(joint) if joint else [each]) for each in values], float
        )[codes]
    if column == "typology":
        # Laundering that is yet to be found has no known typology, and may be of any.
        return np.where(census["label"].isna(), MAYBE if name else 1, marks * census["label"].fillna(0))
    return np.minimum(marks, baseline_lines(census, "alert").flagged) if column == "rule" and name else marks
