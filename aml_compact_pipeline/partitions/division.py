"""How a ledger divides into partitions, whatever its cases are."""

from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Ledger, labels, microseconds
from aml_compact_pipeline.core.subjects import Subjects
from aml_compact_pipeline.core.units import load_part
from aml_compact_pipeline.partitions.assignment import (
    TEST,
    TRAIN,
    VALIDATION,
    PartitionSettings,
    assign_partitions,
)
from aml_compact_pipeline.partitions.parties import by_parties
from aml_compact_pipeline.partitions.periods import period_warnings
from aml_compact_pipeline.sources import Identities


class Division(NamedTuple):
    partition: np.ndarray
    method: str
    """The setting's, or `parties` where time cannot keep the partitions apart."""
    warnings: list[str]


def divide(ledger: Ledger, settings: PartitionSettings) -> Division:
    division: Division = load_part(ledger.info.unit.divider)(ledger, settings)
    return division


def by_rows(ledger: Ledger, settings: PartitionSettings) -> Division:
    transactions = ledger.transactions
    if settings.test_from is None:
        partition = assign_partitions(transactions, settings.method)
    elif not ledger.info.unit.dated:
        raise UserError("This data has steps and no dates, so leave partitions.test_from unset.")
    else:
        times = microseconds(transactions)
        earlier = np.flatnonzero(times < _start(settings.test_from, times.max() + 1, ledger.info.time_zone))
        earlier = earlier[np.argsort(times[earlier], kind="stable")]
        partition = np.full(len(times), TEST, np.int8)
        partition[earlier] = np.where(np.arange(len(earlier)) < int(0.75 * len(earlier)), TRAIN, VALIDATION)
    return Division(partition, settings.method, period_warnings(transactions, partition))


def _start(day: date, end: int, zone: str | None) -> int:
    """Midnight where the bank is, in microseconds of UTC."""
    last = pd.Timestamp(int(end) - 1, unit="us", tz=zone or "UTC").date()
    if day > last:
        raise UserError(f"partitions.test_from is {day}, and the data ends on {last}. Give an earlier day.")
    midnight = pd.Timestamp(day).tz_localize(zone or "UTC", ambiguous=True, nonexistent="shift_forward")
    return int(midnight.as_unit("us").asm8.view(np.int64))


def by_periods(ledger: Ledger, settings: PartitionSettings) -> Division:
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
        start = _start(settings.test_from, subjects.edges[-1], ledger.info.time_zone)
        first_test = int(subjects.period_at(start))
        if ledger.info.lasting_labels and first_test > period.min():
            raise UserError(
                f"Each {unit}'s label holds in every period, so the periods before "
                f"{settings.test_from} would give the test's labels away. Leave partitions.test_from unset, "
                f"and the partitions hold different {unit}s. Or give the labels by period, under [alerts]."
            )
    elif len(labelled) >= 3 and not ledger.info.lasting_labels:
        first_test = labelled[-max(round(len(labelled) / 5), 1)]
    else:
        partition, warnings = by_parties(subjects, label == 1, (0.6, 0.2, 0.2), Identities(ledger))
        cause, remedy = (
            (f"Each {unit}'s label holds in every period", "")
            if ledger.info.lasting_labels
            else (
                "Benign cases span fewer than three periods",
                " To divide by time, set partitions.test_from.",
            )
        )
        note = (
            f"{cause}, so the partitions hold different {unit}s of the same time. The test has about a fifth "
            f"of the {unit}s, and says nothing of later periods.{remedy}"
        )
        return Division(partition, "parties", [note, *warnings])
    earlier, warnings = labelled[labelled < first_test], []
    if len(earlier) > 1:
        before = np.where(period < earlier[-max(round(len(earlier) / 4), 1)], TRAIN, VALIDATION)
    elif (period < first_test).any():
        before, warnings = by_parties(
            subjects, (label == 1) & (period < first_test), (0.75, 0.25), Identities(ledger)
        )
    else:
        before = np.full(len(period), TRAIN)
    return Division(np.where(period >= first_test, TEST, before).astype(np.int8), "time", warnings)
