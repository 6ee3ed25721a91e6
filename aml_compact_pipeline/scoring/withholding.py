"""Leaving out the point estimates that a few sampled cases decide. Their intervals stay."""

from dataclasses import fields, is_dataclass, replace
from math import nan
from typing import Any

from aml_compact_pipeline.estimation import Metric, Ranking
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison
from aml_compact_pipeline.scoring.results import Score

_FROM_FALSE_POSITIVES = {
    *("precision", "precision_lift", "f1", "f1_sd", "f1_min", "f1_max", "average_precision"),
    *("false_positives", "false_positive_rate"),
}
# These parts have such names too, and do not rest on this predictor's sampled cases.
_APART = {"unweighted", "flag_everything", "typology", "golden", "investigation", "alerts", "rules"}


def stated(result: Score) -> Score:
    """A predictor's figures as users get them: NaN in place of each value that is not steady."""
    if result.steady:
        return result
    return replace(_without_values(result), caveats=[_unsteady_note(), *result.caveats])


def stated_comparison(result: Comparison) -> Comparison:
    names = [each.name for each in result.predictors if not each.steady]
    return replace(
        result,
        predictors=[each if each.steady else _without_values(each) for each in result.predictors],
        differences=[
            _without_values(each) if each.first in names or each.second in names else each
            for each in result.differences
        ],
        caveats=[*map(_unsteady_note, names), *result.caveats],
    )


def _unsteady_note(name: str | None = None) -> str:
    return (
        f"A few sampled cases would decide the precision and F1{f' of {name}' if name else ''}, so only "
        "their intervals are given. Answers to more benign cases give an estimate."
    )


def _without_values(part: Any, name: str = "", budgeted: bool = False) -> Any:
    if isinstance(part, Metric) and (budgeted or name in {*_FROM_FALSE_POSITIVES, "alerts_per_period"}):
        inner: dict[str, Any] = {
            key: replace(own, value=nan) for key, own in vars(part).items() if isinstance(own, Metric)
        }
        return replace(part, value=nan, **inner)
    if isinstance(part, float) and name in _FROM_FALSE_POSITIVES:
        return nan
    if isinstance(part, list):
        return [_without_values(each, name, name == "budgets") for each in part]
    if isinstance(part, dict):
        return {key: _without_values(each) for key, each in part.items()}
    if isinstance(part, Ranking):
        part = replace(part, points=[], calibration=None)
    if not is_dataclass(part) or isinstance(part, type) or name in _APART:
        return part
    own = {each.name: _without_values(getattr(part, each.name), each.name, budgeted) for each in fields(part)}
    return replace(part, **own)
