"""Rounds that version 0.1 recorded by row numbers, restated by what their rows are about."""

import hashlib

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.ids import case_ids
from aml_compact_pipeline.core.ledger import Ledger, microseconds
from aml_compact_pipeline.core.tables import column_cells, numbers, read_tabs
from aml_compact_pipeline.partitions import TEST
from aml_compact_pipeline.review.bands import below_the_line, review_bands
from aml_compact_pipeline.review.names import NAME_COLUMNS, described, has_name, plain_name
from aml_compact_pipeline.review.record import ListedCase, ReviewRecord, Round, RoundByRows, packed
from aml_compact_pipeline.sources import Identities, Periods, SourceSettings, real_ids

# The time of a case whose period the files do not reach.
_NEVER = -(2**62)


def upgraded(
    record: ReviewRecord, dataset: str, identities: Identities, partition: np.ndarray, scores: pd.DataFrame
) -> list[Round]:
    """`scores` has the `row` and `score` of each row below the line."""
    rounds, old = [], record.rounds_by_rows
    for frame in dict.fromkeys(each.frame for each in old):
        own = [each for each in old if each.frame == frame]
        found = [located(each.cases, record, dataset, identities) for each in own]
        bands, guessed = _bands(
            own[0], [case for each in found for case in each], identities, partition, scores
        )
        rounds += [
            Round(
                seed=each.seed, key=identities.key, replaces=frame, guessed=guessed, cases=cases, bands=bands
            )
            for each, cases in zip(own, found, strict=True)
        ]
    return rounds


def located(
    cases: list[ListedCase], record: ReviewRecord, dataset: str, identities: Identities
) -> list[ListedCase]:
    """A case's id tells whether it is still in its row. If not, the copy of its sheet has the real ids."""
    transactions, found = identities.ledger.transactions, {case.case_id: case for case in cases}
    rows = np.array([min(case.row, len(transactions) - 1) for case in cases])
    ids = case_ids(dataset, transactions, rows.tolist())
    kept = {
        case.case_id: case
        for case, own in zip(described(cases, rows, identities), ids, strict=True)
        if case.case_id == own
    }
    paths = (path for each in record.returned for path in record.copies.glob(f"{each.sheet[:12]}*"))
    columns = ("case_id", "period", "time", "amount", "currency", *NAME_COLUMNS)
    for sheet in (tab for path in paths for tab in read_tabs(path, columns) if "case_id" in tab):
        sheet["case_id"] = sheet["case_id"].astype("str").str.strip().str.lower()
        sheet = sheet[sheet["case_id"].isin(list(found))]
        # Another party may have taken the row, and paid the same total.
        stays = [
            line["case_id"] in kept
            and all(has_name(kept[line["case_id"]], column, str(text)) for column, text in line.items())
            for line in sheet.fillna("").to_dict("records")
        ]
        if len(moved := sheet[~np.array(stays, bool)]):
            rows, reached = rows_named(moved, identities.ledger)
            for case_id, inside in zip(moved["case_id"], reached, strict=True):
                kept.pop(case_id, None)
                found[case_id] = found[case_id].model_copy(update={"time": None if inside else _NEVER})
            named = [found[case_id] for case_id in moved["case_id"][rows >= 0]]
            kept |= {case.case_id: case for case in described(named, rows[rows >= 0], identities)}
    return list((found | kept).values())


def rows_named(sheet: pd.DataFrame, ledger: Ledger) -> tuple[np.ndarray, np.ndarray]:
    """The one row that each line names or -1, and whether the files reach its period."""
    reached, rows = np.ones(len(sheet), bool), np.arange(len(ledger.transactions))
    if not set(real_ids(ledger, rows[:1])) <= set(sheet):
        return np.full(len(sheet), -1), reached
    if ledger.payments is not None and ledger.info.period:
        periods = Periods.over(microseconds(ledger.payments), ledger.info.period, None)
        at = periods.named_in(column_cells(sheet, "period"), SourceSettings())
        sheet, reached = sheet.assign(period=np.array([*periods.names, ""])[at]), at >= 0
    elif "amount" in sheet:
        sheet = sheet.assign(amount=numbers(sheet, "amount"))
        rows = rows[np.isin(ledger.transactions["amount_paid"].to_numpy(), sheet["amount"])]
    known = real_ids(ledger, rows)
    names = [column for column in known if column in NAME_COLUMNS]
    lines, known = (
        each[list(known)].assign(
            **{name: each[name].fillna("").astype(str).map(plain_name) for name in names}
        )
        for each in (sheet, known)
    )
    keys = [column for column in known if column not in ("time", "currency")]
    pairs = lines.assign(line=range(len(lines))).merge(known.assign(row=rows), on=keys)
    if "time" in known:
        # A spreadsheet rewrites a time, so it only decides between payments that are otherwise alike.
        pairs = pairs[(pairs["time_x"] == pairs["time_y"]) | ~pairs.duplicated("line", keep=False)]
    pairs = pairs.drop_duplicates("line", keep=False).set_index("line")
    return pairs["row"].reindex(range(len(lines)), fill_value=-1).to_numpy(np.int64), reached


def _bands(
    old: RoundByRows,
    cases: list[ListedCase],
    identities: Identities,
    partition: np.ndarray,
    scores: pd.DataFrame,
) -> tuple[list[bytes], bool]:
    """Each band's members, and whether they are a guess, as they are once the scores have changed."""
    transactions, of_rows = identities.ledger.transactions, identities.of_rows
    times, frame = microseconds(transactions), scores["row"].to_numpy()
    cases = [case for case in cases if case.identity is not None]
    drawn = pd.Index(of_rows).get_indexer(np.array([case.identity for case in cases], np.uint64))
    band = np.array([case.band for case in cases], int)
    parties = (transactions[end].to_numpy()[frame] for end in ("source", "target"))
    if _hash(np.array([frame, times[frame], *parties])) != old.frame:
        # The rows of the time that the draw spans. Where that time has test rows, it drew from those.
        spanned = (times >= times[drawn].min(initial=2**62)) & (times <= times[drawn].max(initial=_NEVER))
        tested = (partition == TEST) | ~np.isin(times, times[partition == TEST])
        frame = np.flatnonzero(spanned & tested & below_the_line(transactions, np.full(len(times), TEST)))
    score = transactions["own_score"].to_numpy().copy()
    score = score if np.isnan(score).all() else np.where(np.isnan(score), -np.inf, score)
    score[scores["row"]] = scores["score"]

    spans = pd.Series(score[drawn]).groupby(band).agg(["min", "max"]).dropna()
    lowest, highest = spans.to_numpy().T
    guessed = bool(np.isnan(score[frame]).any() or (highest[1:] > lowest[:-1]).any())

    banded = np.full(len(times), -1)
    if len(frame) and _hash(exact := review_bands(score[frame])) == old.banding:
        banded[frame] = exact
    elif len(others := np.setdiff1d(frame, drawn)):
        # The others fill the bands by rank, to their recorded sizes at most. Any left over came later.
        ends = np.cumsum(old.bands - np.bincount(band, minlength=len(old.bands)))
        others = others[np.argsort(-score[others], kind="stable")][: ends[-1]]
        places = (ends * len(others) / max(ends[-1], 1)).searchsorted(np.arange(len(others)), "right")
        for each, low, high in [] if guessed else spans.itertuples():
            places = np.where(score[others] > low, np.minimum(places, each), places)
            places = np.where(score[others] < high, np.maximum(places, each), places)
        banded[others] = places
    banded[drawn] = band
    return [packed(of_rows[banded == each]) for each in range(len(old.bands))], guessed


def _hash(values: np.ndarray) -> str:
    return hashlib.sha256(values.astype("<i8").tobytes()).hexdigest()[:20]
