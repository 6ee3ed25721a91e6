"""What the `booster_scores` stage and its steps say of their work."""

from typing import NotRequired, TypedDict


class SampleRow(TypedDict):
    partition: str
    illicit: int
    benign: int
    largest_weight: float


class SamplesSummary(TypedDict):
    features: int
    samples: list[SampleRow]


class FitSummary(TypedDict):
    typologies: NotRequired[int]
    trees: NotRequired[int]
    steps: NotRequired[int]
    device: NotRequired[str]
    """Given where the model's last digits depend on it."""


class ModelRow(FitSummary):
    model: str
    threshold: float
    test_f1: float


class BoostersSummary(SamplesSummary):
    test_rows: int
    threshold: float
    validation_average_precision: float
    test_average_precision: float
    test_f1: float
    models: list[ModelRow]
    families: list[str]
    """As people write their names."""
    devices: NotRequired[list[str]]
    """Those on which the scores depend."""
