"""What the ledger adds to a release: the tools' tables, two investigators and the audit of its end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.contexts import (
    HOUR,
    INVESTIGATORS,
    ContextSettings,
    Graph,
    Investigation,
    LedgerIndex,
    View,
    ledger_table,
)
from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.metrics import best_threshold
from aml_compact_pipeline.release.format import Baseline
from aml_compact_pipeline.release.ledger import TARGETS

_DAY = 24 * HOUR
# A day is quiet below this share of the transfers on a typical transfer's day.
_QUIET = 0.2
_FITTED = "hours_left"


@dataclass(frozen=True)
class LedgerFiles:
    tables: dict[str, pa.Table]
    answers: dict[str, np.ndarray]
    baselines: list[Baseline]


def ledger_files(
    ledger: Ledger,
    cases: pd.DataFrame,
    validation: pd.DataFrame,
    settings: ContextSettings,
    other_splits: Sequence[pd.DataFrame] = (),
    partition: np.ndarray | None = None,
    *,
    with_baselines: bool = True,
) -> LedgerFiles:
    """The cases of `other_splits` can be investigated too, but only those of the test have baselines.

    The baselines take nine tenths of the time.
    """
    graph, past_only = Graph.of(ledger, settings.seed), bool(settings.past_only)
    table, targets = (
        ledger_table(graph),
        _targets(graph, pd.concat([cases, *other_splits]), ledger.transactions["attempt"].to_pandas()),
    )
    fitted_on = graph.positions(validation["row"].to_numpy())
    more = {} if partition is None else {"ledger_partitions": pa.table({"partition": partition[graph.row]})}
    del graph
    if not with_baselines:
        return LedgerFiles({"ledger": table, "targets": targets, **more}, {}, [])
    index, positions = LedgerIndex.of(table.column), targets["position"][: len(cases)].to_pylist()

    answers, transcripts = {}, {}
    for name, investigator in INVESTIGATORS.items():
        done = []
        for position in progress(positions, f"Running {name}"):
            case = Investigation(index, position, past_only=past_only)
            investigator.investigate(case)
            done.append((case.submission and case.submission.is_suspicious, case.transcript().as_text()))
        answers[name], transcripts[name] = np.array([flag for flag, _ in done]), [text for _, text in done]
    baselines = [
        Baseline(name=name, kind="investigator", description=each.description)
        for name, each in INVESTIGATORS.items()
    ]
    views, validation_views = ([View(index, at, past_only) for at in each] for each in (positions, fitted_on))
    for name, (flags, description) in audit_ledger_end(views, validation_views, validation).items():
        answers[name] = flags
        baselines.append(
            Baseline(name=name, kind="shortcut", description=description, fitted=name == _FITTED)
        )
    investigations = pa.table({"case_id": targets["case_id"][: len(cases)], **transcripts})
    return LedgerFiles(
        {"ledger": table, "targets": targets, "investigations": investigations, **more},
        {name: flags.astype(np.int8) for name, flags in answers.items()},
        baselines,
    )


def _targets(graph: Graph, cases: pd.DataFrame, attempts: pd.Series) -> pa.Table:
    known = attempts.dropna()
    members = known.groupby(known).groups
    position_of = np.empty_like(graph.row)
    position_of[graph.row] = np.arange(len(graph.row))
    records = []
    for case_id, row, context_rows in cases[["case_id", "row", "context_rows"]].itertuples(index=False):
        # Only file order tells exact duplicates apart, so a target takes the place of the first.
        own = position_of.item(row)
        first = graph.first_duplicate(own)
        swap = {own: first, first: own}
        context, others = (
            [swap.get(at, at) for at in position_of[list(rows)].tolist()]
            for rows in (context_rows, set(members.get(attempts.iat[row], ())) - {row})
        )
        records.append(
            {"case_id": case_id, "position": first, "context": context, "same_attempt": sorted(others)}
        )
    return pa.Table.from_pylist(records, TARGETS)


def audit_ledger_end(
    views: list[View], validation_views: list[View], validation: pd.DataFrame
) -> dict[str, tuple[np.ndarray, str]]:
    """Shortcuts that read from the tools how near the ledger's end a target is, with what each does.

    Validation may hold none of a ledger's last days, so the first two are set by its volume and not fitted.
    """
    busy, spans = busy_hours(views[0].ledger.time), _spans(views)
    period = f"the ledger's busy period of {busy // 24:,} days"
    found = {
        "late_target": (
            np.array([view.now >= busy * HOUR for view in views]),
            f"The target comes after {period}. No reading of the tools could date it better.",
        ),
        "old_account": (
            spans["age"].to_numpy() >= busy,
            f"The account tool shows the target's sender or receiver to be older than {period}.",
        ),
    }
    if not views[0].past_only and validation["label"].nunique() == 2:
        label, weight = validation["label"].to_numpy(), validation["ht_weight"].to_numpy()
        most = -best_threshold(label, -_spans(validation_views)["left"].to_numpy(), weight)
        found[_FITTED] = (
            spans["left"].to_numpy() <= most,
            f"The account tool shows the target's two accounts active for at most {int(most):,} more hours. "
            "Fitted on earlier cases.",
        )
    return found


def busy_hours(time: np.ndarray) -> int:
    """From the first transfer to the end of the last day that is not quiet."""
    days, volumes = np.unique(time // _DAY, return_counts=True)
    typical = np.quantile(volumes, 0.5, weights=volumes, method="inverted_cdf")
    return 24 * (int(days[volumes >= _QUIET * typical][-1]) + 1)


def _spans(views: list[View]) -> pd.DataFrame:
    """The whole hours for which either of each target's accounts is seen before it, and after it."""
    spans = np.array([[view.span(account) for account in view.ends] for view in views])
    return pd.DataFrame({"age": -spans[:, :, 0].min(axis=1), "left": spans[:, :, 1].max(axis=1)}).astype(int)
