"""The sizes and seeds of the studies."""

from typing import Annotated

from pydantic import Field

from aml_compact_pipeline.core.settings import Section

Ratios = Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=1, max_length=100)]


class StudySettings(Section):
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the studies' draws and random predictors."""
    draws: int = Field(500, ge=2, le=100_000)
    """How many times each configuration is drawn."""
    sweep_ratios: Ratios = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 2, 4, 8, 16)
    """The benign budgets of the budget sweep, in cases per illicit row."""
    held_out_ratios: Ratios = (2, 4, 8)
    """The same for the held-out study."""
    naive_tolerance: float = Field(0.05, gt=0, lt=1)
    """How close to the full F1 the naive coreset must come in 95% of draws."""
