"""Leaving out the point estimates that a few sampled cases decide. Their intervals stay."""

from dataclasses import replace
from math import nan
from typing import Any, ClassVar, Self, cast

from aml_compact_pipeline.estimation import Metric


class Withholds:
    """A dataclass that says which of its values rest on a predictor's sampled false positives."""

    fragile: ClassVar[tuple[str, ...]] = ()
    """The names of those fields. Each holds a number, a `Metric`, another such class, or several of them."""

    def withheld(self) -> Self:
        """With NaN in place of each of those values."""
        return replace(cast(Any, self), **{name: blank(getattr(self, name)) for name in self.fragile})


def blank(part: Any) -> Any:
    if isinstance(part, Withholds):
        return part.withheld()
    if isinstance(part, Metric):
        inner = {key: blank(own) for key, own in vars(part).items() if isinstance(own, Metric)}
        return replace(part, value=nan, **inner)
    if isinstance(part, list):
        return [blank(each) for each in part]
    if isinstance(part, dict):
        return {key: blank(each) for key, each in part.items()}
    return None if part is None else nan


def unsteady_note(whose: str = "") -> str:
    return (
        f"A few sampled cases would decide the precision and F1{whose}, so only their intervals are given. "
        "Answers to more benign cases give an estimate."
    )
