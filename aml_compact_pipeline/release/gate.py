"""The questions that a release's cases answer: alone, and behind a gate."""

from contextlib import suppress
from typing import Any

import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation import Behind, Cut, Known, Question, Sample
from aml_compact_pipeline.release.census import CENSUS, FLAG, baseline_lines
from aml_compact_pipeline.release.facts import Gate
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.sampling import ALERTS, gate_rows


def gate_named(release: Release | None, gate: Gate | float | str | None) -> Gate | None:
    """From what a user gives: a share, as a number or as text, or `alerts`."""
    if gate is None or isinstance(gate, Gate):
        return gate
    own, word = release.gate if release else None, str(gate).strip().lower()
    if word == ALERTS:
        return own if own and own.chosen_by == ALERTS else _alerts(release)
    share: Any = gate
    with suppress(ValueError):
        share = float(word[:-1]) / 100 if word.endswith("%") else float(word)
    gate_rows(share, 1)
    return (
        own
        if own and own.chosen_by != ALERTS and share == own.share
        else Gate(share=share, chosen_by="setting")
    )


def _alerts(release: Release | None) -> Gate:
    counts = release.manifest.labelling if release and release.split_name == "test" else None
    if not (release and counts and counts.not_alerted is not None and counts.not_alerted < counts.test_rows):
        raise UserError(
            "These cases record no alerts to serve as the gate. Give a share of rows, such as 0.01."
        )
    if f"data/{CENSUS}.parquet" not in release.manifest.files:
        raise UserError(
            f"{release.title} does not count its alerts, so they cannot be the gate. Build it again: "
            f"{release.rebuilt_with({})}"
        )
    return Gate(share=1 - counts.not_alerted / counts.test_rows, chosen_by=ALERTS)


def question_of(
    release: Release | None, cases: pd.DataFrame, sample: Sample, gate: Gate | float | str | None
) -> Question:
    """Behind a gate, or with None alone. `cases` and `sample` are whole, and a plain table has no release."""
    gate, baselines = gate_named(release, gate), release.manifest.baselines if release else []
    census, figures = sample.census.table, gate.exact if gate else {}
    if gate is None:
        behind, figures = None, {each.name: each.exact or each.labelled or {} for each in baselines}
    elif release and gate.chosen_by == ALERTS:
        alerted = release.baselines.set_index("case_id")["alert"][cases["case_id"]].to_numpy()
        behind = Behind.alerts(sample, alerted, census[FLAG + "alert"].to_numpy(float))
    else:
        cut = None if gate.lowest_score is None else Cut(gate.lowest_score, gate.illicit, gate.benign)
        behind = Behind.top(cases, sample, gate.share, cut)
    known = {
        each.name: Known(figures.get(each.name), baseline_lines(census, each.name)) for each in baselines
    }
    return Question(cases, sample, behind, known)
