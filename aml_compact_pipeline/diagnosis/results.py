"""What `diagnose` returns. It is its own JSON, and so is indexed by key.

A key that ends in `_cases` counts cases of the sample. One that ends in `_rows` is weighted, and estimates
rows of the whole test partition. Figures are means over runs.
"""

from typing import TypedDict


class Estimated(TypedDict):
    value: float | None
    """None while a few sampled cases decide it."""
    low: float
    high: float


class Estimates(TypedDict):
    precision: Estimated
    recall: Estimated
    f1: Estimated


class OverPrediction(TypedDict):
    flagged_rows: float
    ratio: float | None
    sample_ratio: float | None
    illicit_flag_rate: float | None
    benign_flag_rate: float | None
    either_way: dict[str, list[float]]
    """The least and the most of each figure that failed requests could move."""


class Overlap(TypedDict):
    group: str
    illicit_cases: float
    illicit_rows: float
    illicit_mean_score: float | None
    benign_cases: float
    benign_rows: float
    benign_mean_score: float | None


class TypologyRecall(TypedDict):
    typology: str | None
    illicit_cases: int
    recall: float | None
    """None only where every request for the typology failed."""
    named_right: float | None
    either_way: dict[str, list[float]]


class Confusion(TypedDict):
    true: list[str]
    predicted: list[str]
    illicit_cases: list[list[float]]


class Concentration(TypedDict):
    top: str
    top_share: float
    effective_typologies: float
    shares: dict[str, float]


class TraceLength(TypedDict):
    verdict: str
    traces: int
    q1: float
    median: float
    q3: float


class Grounding(TypedDict):
    verdict: str
    traces: int
    grounded: float
    contradicted: float
    unspecific: float
    grounded_by_chance: float
    claims: dict[str, dict[str, int]]


class Hybrid(Estimates):
    name: str
    description: str
    uses_labels: bool
    routed_rows: float


class PredictorDiagnosis(Estimates):
    runs: int
    cases: int
    """Fewer than the release's, for a run that was stopped."""
    assumption: str | None
    caveats: list[str]
    unweighted_f1: float
    non_answer_cases: dict[str, float]
    over_prediction: OverPrediction
    error_overlap: list[Overlap]
    recall_by_typology: list[TypologyRecall]
    typology_confusion: Confusion
    typology_concentration: dict[str, Concentration | None]
    trace_length: list[TraceLength]
    grounding: list[Grounding]
    hybrids: list[Hybrid]


class RankCorrelation(TypedDict):
    spearman: float
    kendall: float


class Heading(TypedDict):
    dataset: str
    version: str
    simulated: bool


class Diagnosis(Heading):
    design: str
    interval: str
    reference: str
    caveats: list[str]
    predictors: dict[str, PredictorDiagnosis]
    rank_correlation: RankCorrelation | None
