"""The errors that the report's browser holds, packed small."""

import base64
import gzip
import json
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.diagnosis.outcomes import (
    RIGHT,
    Predictors,
    Runs,
    answered,
    named_typologies,
    outcomes,
    reference_of,
    texts,
    trace_texts,
)
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.reports.case_graph import case_svg

LONGEST_TEXT = 6000
_MOST_CLAIMS = 40


@dataclass(frozen=True)
class Browser:
    packed: str
    """JSON, gzipped, in base64: small, and with no character that could end the element that holds it."""
    shown: int
    total: int
    """Cases on which any predictor errs."""


def error_browser(release: Release, predictors: Predictors, max_cases: int) -> Browser:
    cases = release.cases
    errors = pd.concat(_errors(cases, runs).assign(predictor=name) for name, runs in predictors.items())
    chosen = _spread(errors, texts(cases, "typology"), max_cases)
    grounder, rows_of = Grounder(release), release.transfers.groupby("case_id").indices
    flags, case_ids = reference_of(release).flagged, cases["case_id"].to_numpy()
    data: dict[str, Any] = {"cases": {}, "errors": []}
    for position in progress(chosen, "Drawing cases"):
        case = cases.iloc[position]
        data["cases"][case["case_id"]] = {
            "typology": None if pd.isna(case["typology"]) else case["typology"],
            "illicit": bool(case["label"]),
            "weight": float(case["ht_weight"]),
            "score": None if pd.isna(case["score"]) else float(case["score"]),
            "reference": bool(flags[position]),
            "text": shortened(case["graph_text"]),
            "svg": case_svg(release.transfers.iloc[rows_of.get(case["case_id"], [])]),
        }
    for error in errors[errors["position"].isin(chosen)].sort_values("position").to_dict("records"):
        case_id, trace = case_ids[error.pop("position")], error["trace"]
        # The text of a failed request is the provider's, and claims nothing.
        grade, checked = grounder.check(case_id, trace) if trace and not error["status"] else ("", [])
        checked.sort(key=lambda each: each[1])
        claims = [[c.text, found] for c, found in checked if (c.kind, found) != ("account", "supported")]
        data["errors"].append(
            error
            | {"case": case_id, "trace": shortened(trace), "grade": grade, "claims": claims[:_MOST_CLAIMS]}
        )
    packed = base64.b64encode(gzip.compress(json.dumps(data).encode(), mtime=0)).decode()
    return Browser(packed, len(chosen), errors["position"].nunique())


def shortened(text: str) -> str:
    """A verdict often comes last, so the middle goes."""
    if len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return f"{text[:half]}\n[… {len(text) - LONGEST_TEXT:,} characters left out …]\n{text[-half:]}"


def _errors(cases: pd.DataFrame, runs: Runs) -> pd.DataFrame:
    """A row for each case that any run got wrong or left unanswered, from the first such run."""
    every = pd.concat(
        pd.DataFrame(
            {
                "position": np.arange(len(cases)),
                "kind": np.where(answered(run), outcomes(cases, run), "no_answer"),
                "status": np.where(answered(run), "", texts(run, "status")),
                "said": named_typologies(cases, run),
                "trace": trace_texts(run),
                "runs": len(runs),
            }
        )
        for run in runs
    )
    wrong = every[~every["kind"].isin(RIGHT)].reset_index(drop=True)
    return wrong.assign(wrong_runs=wrong.groupby("position")["kind"].transform("size")).drop_duplicates(
        "position"
    )


def _spread(errors: pd.DataFrame, typologies: np.ndarray, limit: int) -> list[int]:
    """Take cases in turn from each predictor's each kind of error and typology, so that rare ones stay."""
    groups = errors.assign(typology=typologies[errors["position"]]).groupby(["predictor", "kind", "typology"])
    in_turn = chain.from_iterable(zip_longest(*(group["position"].tolist() for _, group in groups)))
    return sorted([position for position in dict.fromkeys(in_turn) if position is not None][:limit])
