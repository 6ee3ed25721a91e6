"""How the boosters are trained."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, field_validator

from aml_compact_pipeline.boosters.families import FAMILIES, families_named
from aml_compact_pipeline.core.settings import Section

Seed = Annotated[int, Field(ge=0, lt=2**31)]


class BoosterSettings(Section):
    families: tuple[str, ...] = Field(("lightgbm", "xgboost"), min_length=1)
    """The families in the ensemble. `gcpal` needs the extra of that name."""
    seeds: tuple[Seed, ...] = Field((42, 123, 456, 789, 1011), min_length=1, max_length=100)
    """Each seed trains one model of each family. The first also draws the benign samples."""
    trees: int = Field(300, ge=1, le=100_000)
    """The most trees in a model."""
    patience: int = Field(20, ge=1)
    """A model stops after this many trees without a lower validation loss, and keeps its best."""
    row_share: float = Field(0.8, ge=0.05, le=1)
    """The share of training rows that each tree sees."""
    column_share: float = Field(0.4, ge=0.01, le=1)
    """The share of features that each tree sees."""
    l2: float = Field(5, ge=0)
    """The L2 penalty on leaf values."""
    lightgbm_leaves: int = Field(15, ge=2, le=131_072)
    """The most leaves in a LightGBM tree."""
    lightgbm_rate: float = Field(0.1, gt=0, le=1)
    """LightGBM's learning rate."""
    lightgbm_positive_weight: float = Field(1, ge=0.01, le=1000)
    """How many benign rows an illicit row counts for in LightGBM's loss. 1 keeps scores calibrated."""
    xgboost_depth: int = Field(5, ge=1, le=30)
    """The greatest depth of an XGBoost tree."""
    xgboost_rate: float = Field(0.1, gt=0, le=1)
    """XGBoost's learning rate."""
    xgboost_positive_weight: float = Field(1, ge=0.01, le=1000)
    """The same for XGBoost."""
    gcpal_pretraining: int = Field(200, ge=0, le=100_000)
    """GCPAL's steps of contrastive pre-training."""
    gcpal_steps: int = Field(500, ge=1, le=100_000)
    """Its most steps of fine-tuning."""
    gcpal_third_view: bool = True
    """Pre-train on each row's nearest neighbours too."""
    gcpal_summaries: bool = True
    """Add five summaries of a row's edges to its inputs."""
    gcpal_device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU where there is one."""
    subsample: bool = True
    """Train and validate on every illicit row and a weighted sample of benign rows, not on all of them."""
    benign_per_illicit: float = Field(10, gt=0, le=1_000_000)
    """The size of a partition's benign sample, per illicit row."""
    min_benign_rows: int = Field(25_000, ge=1)
    """A benign sample is never smaller than this, so a small partition is used whole."""
    max_benign_rows: int = Field(100_000, ge=1)
    """Nor is it larger than this, which bounds the cost of training on the largest sets."""
    scores_file: Path | None = None
    """A table with the columns `row` and `score`, used in place of the boosters."""
    scores_threshold: float | None = None
    """The decision threshold for your own scores. Unset, it is chosen on their validation rows."""

    @property
    def networks(self) -> list[str]:
        """The titles of the chosen families that read a row's neighbours."""
        return [family.title for family in families_named(self.families) if family.reads_neighbours]

    @property
    def banding_model(self) -> str:
        """It bands the training and validation splits, and so is fitted whatever the families are."""
        return f"lightgbm_{self.seeds[0]}"

    @field_validator("seeds", "families", mode="before")
    @classmethod
    def _brackets_are_optional(cls, values: object) -> object:
        return str(values).split(",") if isinstance(values, int | str) else values

    @field_validator("families")
    @classmethod
    def _known_families(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        given, known = {name.strip().lower() for name in names}, [family.name for family in FAMILIES]
        if not given <= set(known):
            raise ValueError(f"choose from {', '.join(known)}")
        return tuple(name for name in known if name in given)

    @field_validator("seeds")
    @classmethod
    def _seeds_differ(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("each seed may be given once")
        return seeds


# The paper's tuned values are left out: they validate no better, and predict many times more slowly.
# The samples have fixed sizes, so that the preset draws the same cases whatever the defaults become.
PAPER = {"benign_per_illicit": 25, "max_benign_rows": 200_000}
