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
    trees: int


class ModelRow(TypedDict):
    model: str
    trees: int
    threshold: float
    test_f1: float


class BoostersSummary(SamplesSummary):
    test_rows: int
    threshold: float
    validation_average_precision: float
    test_average_precision: float
    test_f1: float
    models: list[ModelRow]
