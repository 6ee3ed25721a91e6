"""What the stages measured, as a manifest keeps it.

A stage's summary is stored whole. The fields here are those that are read from an opened release, and each
has a value for a release that does not record it.
"""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from aml_compact_pipeline.sampling import ALERTS, ChosenBy


class Gate(BaseModel):
    """The test rows that a model judges as a reviewer. No test label decides which they are."""

    share: float
    chosen_by: ChosenBy
    exact: dict[str, dict[str, float]] = {}
    """Where every outcome is known: the figures of each booster behind it, and of `flag_everything`."""
    lowest_score: float | None = None
    """Where every outcome is known and it parts no equal scores: the last score that passes."""
    illicit: int = 0
    benign: int = 0
    """The rows behind it, beside a `lowest_score`."""

    @property
    def option(self) -> float | str:
        """As `--gate` takes it."""
        return ALERTS if self.chosen_by == ALERTS else self.share

    @property
    def title(self) -> str:
        if self.chosen_by == ALERTS:
            return "the ledger's own alerts"
        return f"the top {100 * self.share:g}% of rows by score"


class Measured(BaseModel):
    model_config = ConfigDict(extra="allow")

    warnings: list[str] = []


class SourceFacts(Measured):
    rows: int = 0
    unlabelled: int = 0
    accounts: int | None = None
    first_day: str | None = None
    """This and the rest are known where cases are parties by period."""
    last_day: str | None = None
    bookings: int | None = None
    bookings_left_out: int | None = None
    payments: int | None = None
    customers: int | None = None
    alerts: int | None = None
    rows_left_out: int | None = None


class PartitionFacts(Measured):
    method: str | None = None
    """`file`, `time`, `steps` or `parties`."""
    partitions: list[dict[str, Any]] = []
    """Each one's name as `partition`, and its labelled `rows` and `illicit` ones."""


class ScoreFacts(Measured):
    own_scores: bool = False
    """The scores came with the ledger, and no model was fitted."""
    threshold_from: str | None = None
    devices: list[str] = []
    """Those on which the scores depend."""


class StageFacts(BaseModel):
    """By the name of the stage."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Measured] = Field(init=False)

    transactions: SourceFacts = SourceFacts()
    partitions: PartitionFacts = PartitionFacts()
    graph_features: Measured = Measured()
    booster_scores: ScoreFacts = ScoreFacts()

    @property
    def warnings(self) -> list[str]:
        """In the order of the stages."""
        return [sentence for _, stage in self for sentence in stage.warnings]

    def as_stored(self) -> dict[str, dict[str, Any]]:
        return self.model_dump(mode="json", exclude_unset=True)
