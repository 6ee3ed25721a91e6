"""The trace audit: four checks on a sample of answers, and how far their raters agree."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypedDict

import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.diagnosis.agreement import cohen_kappa, fleiss_kappa
from aml_compact_pipeline.diagnosis.lexical import lexical_checks
from aml_compact_pipeline.diagnosis.outcomes import OUTCOMES, Predictors, share, traces
from aml_compact_pipeline.scoring import common_cases

QUESTIONS = {
    "parse": "Does the text name at least two structural features of the case, such as accounts, amounts, "
    "times, currencies, banks or payment formats?",
    "recall": "Does it weigh at least two laundering typologies?",
    "match": "Does it cite at least two kinds of structural marker, such as a fan, a cycle, an intermediary, "
    "a hub, speed or similar amounts, whatever its verdict?",
    "suspicious": "Does it conclude that the case is suspicious?",
}
# No rater sees a label. Conclude is passed where the verdict that a rater read equals the label.
CHECKS = ("parse", "recall", "match", "conclude")
SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class Rater:
    name: str
    kind: str
    """`lexical`, `model-labelled` or `imported`."""
    ratings: pd.DataFrame
    """By `record_id`, a nullable boolean column for each question."""


class Kappa(TypedDict):
    kappa: float | None
    traces: int


class Agreement(TypedDict):
    raters: list[str]
    parse: Kappa
    recall: Kappa
    match: Kappa
    conclude: Kappa


class RaterResult(TypedDict):
    name: str
    kind: str
    rated: int
    pass_rates: dict[str, dict[str, float | None]]


class Audit(TypedDict):
    traces: int
    sampled: dict[str, int]
    raters: list[RaterResult]
    cohen_kappa: list[Agreement]
    fleiss_kappa: Agreement | None


def audit_sample(
    cases: pd.DataFrame, predictors: Predictors, size: int = SAMPLE_SIZE, seed: int = 0
) -> pd.DataFrame:
    """Traces by `record_id`, as many of each outcome as there can be. A larger sample holds a smaller one."""
    frames = [traces(*common_cases(cases, runs)).assign(predictor=name) for name, runs in predictors.items()]
    records = pd.concat(frames, ignore_index=True)
    # An id follows the text and not the predictor's name, so ratings cannot be joined to another answer.
    # Its letter keeps a spreadsheet from reading it as a number.
    keys = records[["case_id", "run", "trace"]].itertuples(index=False)
    records["record_id"] = [f"r{digest(list(key))[:12]}" for key in keys]
    records["draw"] = [digest([seed, record]) for record in records["record_id"]]
    records = records.sort_values(["draw", "predictor"]).drop_duplicates("record_id")
    records["turn"] = records.groupby("outcome").cumcount()
    sample = records.sort_values(["turn", "outcome"]).head(size).sort_values("draw")
    return sample.drop(columns=["draw", "turn"]).set_index("record_id")


def lexical_rater(sample: pd.DataFrame, typologies: Iterable[str]) -> Rater:
    names = list(typologies)
    checks = [lexical_checks(trace, names) for trace in sample["trace"]]
    ratings = pd.DataFrame(checks, index=sample.index, columns=list(QUESTIONS))
    ratings["suspicious"] = sample["outcome"].str.endswith("positive")
    return Rater("regex", "lexical", ratings.astype("boolean"))


def audit_result(sample: pd.DataFrame, raters: Sequence[Rater]) -> Audit:
    """Each rater's pass rates, which are shares of this sample, and the kappas between raters."""
    names = [rater.name for rater in raters]
    if len(set(names)) < len(names):
        raise UserError(
            f"Two of the raters {some(names, 10)} share a name. Give each once, or rename a file."
        )
    passes = {rater.name: _passes(sample, rater.ratings) for rater in raters}
    groups = {outcome: sample["outcome"] == outcome for outcome in OUTCOMES}
    groups |= {"right": sample["right"], "wrong": ~sample["right"]}
    return {
        "traces": len(sample),
        "sampled": {outcome: int(groups[outcome].sum()) for outcome in OUTCOMES},
        "raters": [
            {
                "name": rater.name,
                "kind": rater.kind,
                "rated": int(passes[rater.name].notna().any(axis=1).sum()),
                "pass_rates": {group: _rates(passes[rater.name][among]) for group, among in groups.items()},
            }
            for rater in raters
        ],
        "cohen_kappa": [_agreement({a: passes[a], b: passes[b]}) for a, b in combinations(names, 2)],
        "fleiss_kappa": _agreement(passes) if len(names) > 2 else None,
    }


def _passes(sample: pd.DataFrame, ratings: pd.DataFrame) -> pd.DataFrame:
    rated = ratings.reindex(sample.index).astype("boolean")
    return rated.assign(conclude=rated["suspicious"] == (sample["label"] == 1))[list(CHECKS)]


def _rates(passes: pd.DataFrame) -> dict[str, float | None]:
    steps = passes[list(CHECKS[:3])].dropna().all(axis=1)
    rates = {check: share(passes[check].sum(), passes[check].count()) for check in CHECKS}
    return rates | {"first_three": share(steps.sum(), len(steps))}


def _agreement(passes: dict[str, pd.DataFrame]) -> Agreement:
    """For each check, over the traces that all these raters rated."""

    def kappa(check: str) -> Kappa:
        table = pd.concat([each[check] for each in passes.values()], axis=1).dropna().to_numpy(bool)
        return {
            "kappa": cohen_kappa(*table.T) if len(passes) == 2 else fleiss_kappa(table),
            "traces": len(table),
        }

    parse, recall, match, conclude = map(kappa, CHECKS)
    return {"raters": list(passes), "parse": parse, "recall": recall, "match": match, "conclude": conclude}
