"""The rules' verdict on each case, and the difficulty tier that follows from it."""

from collections.abc import Sequence

import pandas as pd

from aml_compact_pipeline.golden.case import EASY, HARD, MEDIUM, GoldenCase
from aml_compact_pipeline.golden.rules import NETWORK_RULE, RULE_COLUMNS, RULES, RULES_VERSION, Verdict
from aml_compact_pipeline.golden.versions import HARD_KINDS, TWINS


def tier(case: GoldenCase, verdict: Verdict) -> str:
    """Difficulty for the single-account rules."""
    single = verdict.without([NETWORK_RULE])
    if single.prediction != case.label:
        return HARD
    stacked = len({RULES[name].category for name in single.fired}) > 1
    return MEDIUM if stacked or case.kind in (*HARD_KINDS, *TWINS) else EASY


def graded(cases: Sequence[GoldenCase], verdicts: Sequence[Verdict]) -> pd.DataFrame:
    """`case_id`, `label`, and the columns that a golden release has beyond any other."""
    return pd.DataFrame(
        {
            "case_id": case.case_id,
            "label": case.label,
            "category": case.category,
            "kind": case.kind,
            "hard_kind": case.kind if case.kind in HARD_KINDS else None,
            "expect_rule_miss": case.expect_rule_miss,
            "difficulty": tier(case, verdict),
            "rules_version": RULES_VERSION,
            "rule_prediction": verdict.prediction,
            "single_account_rule_prediction": verdict.without([NETWORK_RULE]).prediction,
            "rule_category": verdict.category,
        }
        for case, verdict in zip(cases, verdicts, strict=True)
    ).astype({"hard_kind": "str", "label": "int8", **dict.fromkeys(RULE_COLUMNS.values(), "int8")})
