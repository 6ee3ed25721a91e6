"""How a ledger divides into partitions, whatever its cases are."""

from datetime import date
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Ledger, labels, microseconds
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.core.subjects import Subjects, has_subjects
from aml_compact_pipeline.sampling.partitions import (
    TEST,
    TRAIN,
    VALIDATION,
    PartitionSettings,
    assign_partitions,
)
from aml_compact_pipeline.sampling.periods import period_warnings

# A hub deals with everyone, and would join most illicit parties into one group.
_HUB_PAYMENTS = 200
# Periods begin at the bank's midnight, so west of Greenwich a day's first hours in UTC are the day before.
_NOON = 12 * 3_600_000_000


class Division(NamedTuple):
    partition: np.ndarray
    method: str
    """The setting's, or `parties` where there are too few periods to divide by time."""
    warnings: list[str]


def divide(ledger: Ledger, settings: PartitionSettings) -> Division:
    if has_subjects(ledger.info):
        return _by_periods(ledger, settings)
    transactions = ledger.transactions
    if settings.test_from is None:
        partition = assign_partitions(transactions, settings.method)
    elif ledger.info.unit == "node":
        raise UserError("This data has steps and no dates, so leave partitions.test_from unset.")
    else:
        times = microseconds(transactions)
        earlier = np.flatnonzero(times < _start(settings.test_from, times.max() + 1))
        earlier = earlier[np.argsort(times[earlier], kind="stable")]
        partition = np.full(len(times), TEST, np.int8)
        partition[earlier] = np.where(np.arange(len(earlier)) < int(0.75 * len(earlier)), TRAIN, VALIDATION)
    return Division(partition, settings.method, period_warnings(transactions, partition))


def _start(day: date, end: int) -> int:
    start = int(np.datetime64(day, "us").astype(np.int64))
    if start >= end:
        last = np.datetime_as_string(np.datetime64(int(end) - 1, "us"), "D")
        raise UserError(f"partitions.test_from is {day}, and the data ends on {last}. Give an earlier day.")
    return start


def _by_periods(ledger: Ledger, settings: PartitionSettings) -> Division:
    """No period is cut in two. The shares are of the periods that have a benign row.

    The last days of AMLworld, for one, hold only the ends of laundering attempts.
    """
    subjects, unit = Subjects.of(ledger), ledger.info.unit
    if settings.method not in ("auto", "time"):
        raise UserError(f"Cases that are {unit}s divide by their periods, so leave partitions.method unset.")
    period, label = subjects.period, labels(ledger.transactions)
    labelled = np.unique(period[label == 0])
    if not len(labelled) and (label == 1).any() and (label >= 0).all():
        raise UserError(
            f"Every {unit} is illicit in each of its periods, so none is benign. Use a shorter period, as "
            "with --set cases.period=week, or more of the data."
        )
    if settings.test_from is not None:
        first_test = int(subjects.period_at(_start(settings.test_from, subjects.edges[-1]) + _NOON))
    elif len(labelled) >= 3:
        first_test = labelled[-max(round(len(labelled) / 5), 1)]
    else:
        warning = (
            f"Benign cases span fewer than three periods, so the partitions hold different {unit}s of the "
            "same time. Scores then say nothing of later periods, and counts of alerts are for about a fifth "
            f"of the {unit}s. To divide them by time, set partitions.test_from."
        )
        return Division(_by_parties(subjects, label == 1, (0.6, 0.8)), "parties", [warning])
    earlier = labelled[labelled < first_test]
    if len(earlier) > 1:
        before = np.where(period < earlier[-max(round(len(earlier) / 4), 1)], TRAIN, VALIDATION)
    else:
        before = _by_parties(subjects, label == 1, (0.75,))
    return Division(np.where(period >= first_test, TEST, before).astype(np.int8), "time", [])


def _by_parties(subjects: Subjects, illicit: np.ndarray, shares: tuple[float, ...]) -> np.ndarray:
    """A fixed shuffle. Illicit parties that pay each other stay together, as one gives the other away."""
    ends = np.array([subjects.owner[subjects.payments[end].to_numpy()] for end in ("source", "target")])
    ends = ends[:, (ends >= 0).all(axis=0)]
    joins = np.zeros(subjects.parties, bool)
    joins[subjects.party[illicit]] = True
    joins &= np.bincount(ends.ravel(), minlength=subjects.parties) < _HUB_PAYMENTS
    ends = ends[:, joins[ends].all(axis=0)]
    links = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(subjects.parties,) * 2)
    group = connected_components(links, directed=False)[1]
    draw = shuffle_keys(group[subjects.party], 0) / 2.0**64
    return np.searchsorted(shares, draw, "right").astype(np.int8)
