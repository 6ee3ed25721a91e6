"""The errors, and a trial's answers, that the report's browser holds, packed small."""

import base64
import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.diagnosis import Grounder
from aml_compact_pipeline.diagnosis.outcomes import (
    RIGHT,
    Predictors,
    Runs,
    answered,
    named_typologies,
    outcomes,
    reference_of,
    texts,
)
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.reports.case_graph import case_svg
from aml_compact_pipeline.scoring import cases_without_text, common_cases

LONGEST_TEXT = 6000
_MOST_CLAIMS = 40


@dataclass(frozen=True)
class Browser:
    packed: str
    shown: int
    total: int
    """Cases on which any predictor errs, or that a trial asked."""


def error_browser(
    release: Release,
    predictors: Predictors,
    max_cases: int,
    grounder: Grounder | None = None,
    trials: Mapping[str, pd.DataFrame] | None = None,
) -> Browser:
    """Of a trial it holds the right answers too, since they are all that there is to judge it by."""
    cases, grounder = cases_without_text(release), grounder or Grounder(release)
    cut = {name: common_cases(cases, runs) for name, runs in predictors.items()}
    cut |= {name: (cases_of(cases, run), [run]) for name, run in (trials or {}).items()}
    errors = pd.concat(
        [_errors(*each, right=name not in predictors).assign(predictor=name) for name, each in cut.items()],
        ignore_index=True,
    )
    errors["position"] = pd.Index(cases["case_id"]).get_indexer(errors["case"])
    chosen = _spread(errors, max_cases)
    # So that a filter can say how many errors there are, and not only how many the page holds.
    totals = errors.groupby(["predictor", "kind", "status", "typology"], sort=False).size()
    data: dict[str, Any] = {
        "cases": {},
        "errors": [],
        "totals": totals.reset_index(name="count").to_dict("records"),
    }
    records = cases.assign(flagged=reference_of(release, cases).flagged).iloc[chosen].to_dict("records")
    held: dict[int, list[dict[Any, Any]]] = {position: [] for position in chosen}
    for error in errors[errors["position"].isin(chosen)].to_dict("records"):
        held[error.pop("position")].append(error)
    for case, wrong in zip(progress(records, "Drawing cases"), held.values(), strict=True):
        case_id = case["case_id"]
        data["cases"][case_id] = {
            "illicit": bool(case["label"]),
            "score": None if pd.isna(case["score"]) else case["score"],
            "reference": case["flagged"],
            "text": shortened(grounder.shown.text(case_id)),
            "svg": case_svg(grounder.shown.transfers(case_id)),
        }
        for error in wrong:
            run, row = cut[error["predictor"]][1][error.pop("run")], error.pop("row")
            checked = _checked(grounder, case_id, run, row, answered=not error["status"])
            data["errors"].append(error | checked | _seen(release, _cell(run, "transcript", row)))
    return Browser(packed(data), len(chosen), errors["position"].nunique())


def cases_of(cases: pd.DataFrame, trial: pd.DataFrame) -> pd.DataFrame:
    return cases[cases["case_id"].isin(trial["case_id"])].reset_index(drop=True)


def packed(data: Any) -> str:
    """JSON, gzipped, in base64: small, and with no character that could end the element that holds it."""
    return base64.b64encode(gzip.compress(json.dumps(data).encode(), compresslevel=4, mtime=0)).decode()


def _checked(
    grounder: Grounder, case_id: str, run: pd.DataFrame, row: int, *, answered: bool
) -> dict[str, Any]:
    """An answer, with its grade and its claims. Text that reached no verdict is not graded."""
    reasoning, answer, transcript = (
        _cell(run, column, row) for column in ("reasoning", "answer", "transcript")
    )
    trace = f"{reasoning}\n\n{answer}".strip()
    grade, checked = grounder.check(case_id, trace, transcript) if trace and answered else ("", [])
    claims = dict.fromkeys(
        (claim.text, found) for claim, found in checked if (claim.kind, found) != ("account", "supported")
    )
    return {
        "trace": shortened(trace),
        "grade": grade,
        "claims": sorted(claims, key=lambda claim: claim[1])[:_MOST_CLAIMS],
    }


def _seen(release: Release, transcript: str) -> dict[str, str]:
    """An agent names accounts in the order that it meets them, so its answer fits only its own graph."""
    if not transcript:
        return {}
    transfers, text = release.ledger.what_was_shown(transcript)
    return {"svg": case_svg(transfers), "text": shortened(text)}


def _cell(run: pd.DataFrame, column: str, row: int) -> str:
    return value if column in run and isinstance(value := run[column].iat[row], str) else ""


def shortened(text: str) -> str:
    """A verdict often comes last, so the middle goes."""
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return f"{text[:half]}\n[… {len(text) - LONGEST_TEXT:,} characters left out …]\n{text[-half:]}"


def _errors(cases: pd.DataFrame, runs: Runs, *, right: bool) -> pd.DataFrame:
    """A row for each case that any run got wrong or left unanswered, from the first such run.

    With `right`, there is one for every other case too.
    """
    typology = texts(cases, "typology")
    every = pd.concat(
        pd.DataFrame(
            {
                "case": cases["case_id"].to_numpy(),
                "typology": np.where(
                    typology != "", typology, np.where(cases["label"], "(unknown)", "(benign)")
                ),
                "weight": cases["ht_weight"].to_numpy(),
                "kind": np.where(answered(run), outcomes(cases, run), "no_answer"),
                "status": np.where(answered(run), "", texts(run, "status")),
                "said": named_typologies(cases, run),
                "runs": len(runs),
                "run": number,
                "row": np.arange(len(cases)),
            }
        )
        for number, run in enumerate(runs)
    )
    wrong = every[right | ~every["kind"].isin(RIGHT)].reset_index(drop=True)
    return wrong.assign(wrong_runs=wrong.groupby("case")["kind"].transform("size")).drop_duplicates("case")


def _spread(errors: pd.DataFrame, limit: int) -> list[int]:
    """Take cases in turn from each predictor's each kind of error and typology, so that rare ones stay."""
    groups = errors.groupby(["predictor", "kind", "status", "typology"])
    in_turn = chain.from_iterable(zip_longest(*(group["position"].tolist() for _, group in groups)))
    return sorted([position for position in dict.fromkeys(in_turn) if position is not None][:limit])
