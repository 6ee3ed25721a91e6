"""What must hold of a golden set. Each function says what is wrong, or returns None."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import some
from aml_compact_pipeline.golden.case import HARD, GoldenCase
from aml_compact_pipeline.golden.rules import NETWORK_RULE, RULES, Verdict
from aml_compact_pipeline.golden.text import graph_text
from aml_compact_pipeline.golden.versions import COLLATOR

HARD_FLOORS = {"v1": 0.03, "v1.1": 0.10, "v1.2": 0.15}
# Before v1.2 no case is aimed at the network rule, so the two configurations have nothing to differ on.
DISCRIM_FLOORS = {"v1": 0.0, "v1.1": 0.0, "v1.2": 0.3}
SHORTCUT_CEILING = 0.7


def size_tells_nothing(cases: Sequence[GoldenCase]) -> str | None:
    labels = np.array([case.label for case in cases])
    sizes = {
        "prompt length": [len(graph_text(case.facts)) for case in cases],
        "transfer count": [len(case.facts.transfers) for case in cases],
    }
    for name, values in sizes.items():
        if (reached := best_balanced_accuracy(np.array(values), labels)) >= SHORTCUT_CEILING:
            return f"A threshold on {name} reaches {reached:.0%} balanced accuracy."
    return None


def best_balanced_accuracy(values: np.ndarray, labels: np.ndarray) -> float:
    """Over every threshold, flagging either side of it."""
    above = values >= np.unique(values)[:, None]
    return float(
        0.5 + np.abs(above[:, labels == 1].mean(axis=1) - above[:, labels == 0].mean(axis=1)).max() / 2
    )


def misses_are_as_expected(cases: Sequence[GoldenCase], verdicts: Sequence[Verdict]) -> str | None:
    """The single-account rules miss every `expect_rule_miss` case, and find every other illicit one."""
    wrong = [
        case.case_id
        for case, verdict in zip(cases, verdicts, strict=True)
        if case.expect_rule_miss != (case.label == 1 and not verdict.without([NETWORK_RULE]).fired)
    ]
    return f"The single-account rules contradict expect_rule_miss on {some(wrong)}." if wrong else None


def network_rule_finds_collators(cases: Sequence[GoldenCase], verdicts: Sequence[Verdict]) -> str | None:
    missed = [
        case.case_id
        for case, verdict in zip(cases, verdicts, strict=True)
        if case.kind == COLLATOR and NETWORK_RULE not in verdict.fired
    ]
    return f"{NETWORK_RULE} misses the collator mules {some(missed)}." if missed else None


def best_rules_still_err(cases: Sequence[GoldenCase], verdicts: Sequence[Verdict]) -> str | None:
    for off in _configurations():
        if all(v.without(off).prediction == case.label for case, v in zip(cases, verdicts, strict=True)):
            return f"With {some(off) or 'no rule'} off, the rules get every case right."
    return None


def enough_hard_cases(graded: pd.DataFrame, version: str) -> str | None:
    share, floor = (graded["difficulty"] == HARD).mean(), HARD_FLOORS[version]
    return (
        f"Only {share:.1%} of the cases are HARD, and {version} needs {floor:.0%}." if share < floor else None
    )


def hard_cases_discriminate(graded: pd.DataFrame, version: str) -> str | None:
    hard, floor = graded[graded["difficulty"] == HARD], DISCRIM_FLOORS[version]
    discrim = (hard["rule_prediction"] != hard["single_account_rule_prediction"]).sum() / max(len(hard), 1)
    return f"Discrim on HARD is {discrim:.2f}, and {version} needs {floor}." if discrim < floor else None


def _configurations() -> Iterator[tuple[str, ...]]:
    """Every set of rules that could be switched off."""
    for count in range(len(RULES) + 1):
        yield from combinations(RULES, count)
