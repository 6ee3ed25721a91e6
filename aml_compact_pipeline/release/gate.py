"""The gate that a release states, and the questions that its cases answer."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation import Behind, Cut, Known, Question, Sample
from aml_compact_pipeline.release.census import FLAG, baseline_lines
from aml_compact_pipeline.release.facts import ALERTS, Gate
from aml_compact_pipeline.release.format import Baseline
from aml_compact_pipeline.release.read import Release


def question_of(
    release: Release | None, cases: pd.DataFrame, sample: Sample, gate: Gate | float | None
) -> Question:
    """Behind a gate, or with None alone. `cases` and `sample` are whole, and a plain table has no release."""
    own, baselines = (release.gate, release.manifest.baselines) if release else (None, [])
    if own and own.chosen_by != ALERTS and gate == own.share:
        gate = own
    alerted = None
    if release and isinstance(gate, Gate) and gate.chosen_by == ALERTS:
        alerted = release.baselines.set_index("case_id")["alert"][cases["case_id"]].to_numpy()
    return put(cases, sample, gate, baselines, alerted)


def put(
    cases: pd.DataFrame,
    sample: Sample,
    gate: Gate | float | None,
    baselines: list[Baseline],
    alerted: np.ndarray | None,
) -> Question:
    """The same from the parts of a release. `alerted` is by case."""
    census, figures = sample.census.table, gate.exact if isinstance(gate, Gate) else {}
    if gate is None:
        behind, figures = None, {each.name: each.exact or each.labelled or {} for each in baselines}
    elif not isinstance(gate, Gate):
        behind = Behind.top(cases, sample, gate)
    elif gate.chosen_by == ALERTS and alerted is not None:
        behind = Behind.alerts(sample, alerted, census[FLAG + "alert"].to_numpy(float))
    else:
        cut = None if gate.lowest_score is None else Cut(gate.lowest_score, gate.illicit, gate.benign)
        behind = Behind.top(cases, sample, gate.share, cut)
    known = {
        each.name: Known(figures.get(each.name), baseline_lines(census, each.name)) for each in baselines
    }
    return Question(cases, sample, behind, known)
