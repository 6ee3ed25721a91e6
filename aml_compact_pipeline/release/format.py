"""What a release holds."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_serializer, model_validator

from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.units import GOLDEN_ACCOUNT, StoredUnit
from aml_compact_pipeline.release.facts import Gate, StageFacts
from aml_compact_pipeline.review import ReviewCounts
from aml_compact_pipeline.sampling import Design, design_named

FORMAT_VERSION = 2
LEDGER_FILE = "data/ledger.parquet"
MANIFEST = "manifest.json"
CARD = "README.md"
SPLITS = ("train", "validation", "test")
# What a build did before these settings existed. GCPAL's own settings did nothing to it.
_IMPLIED: dict[str, dict[str, Any]] = {
    "source": {"public": False, "categories": []},
    "partitions": {"pool_rows": 0},
    "coreset": {"gate": None, "grown": 0},
    "boosters": {
        "families": ["lightgbm", "xgboost"],
        "gcpal_pretraining": 200,
        "gcpal_steps": 500,
        "gcpal_third_view": True,
        "gcpal_summaries": True,
        "gcpal_device": "auto",
    },
}


class StratumSize(BaseModel):
    stratum: str
    label: int | None
    """None for a band under review, which holds both."""
    population: int
    sampled: int


class Labelling(BaseModel):
    """Counts of a partition's rows, by what is known of their outcomes."""

    split: str = Field("test", exclude=True)
    test_rows: int
    """The partition's, with or without a label."""
    unlabelled: int
    """Leaving out those that reviewed cases stand for."""
    not_alerted: int | None = None
    """None where the ledger has no alert column."""
    not_alerted_labelled: int | None = None
    alert_recall_by_construction: bool = False
    """Only alerts have labels, so no illicit row that the alerts missed can be among the cases."""
    reviews: ReviewCounts | None = None
    only_labelled: bool = Field(False, exclude=True)
    """Whether the labelled rows are the whole task: in a split for tuning, and for Elliptic's nodes."""
    presumed: int = Field(0, exclude=True)
    """Rows that a release without a census took for benign, though nobody may have looked at them."""

    @property
    def any_unknown(self) -> bool:
        """Whether the figures describe a row of unknown outcome, other than one that a review stands for."""
        blank = self.reviews and self.reviews.blank
        return not self.only_labelled and bool(self.unlabelled or self.presumed or blank)


class Baseline(BaseModel):
    """A predictor that needs no language model. Its 0/1 answers are a column of `data/baselines.parquet`."""

    name: str
    kind: str
    """`booster`, `reader`, `shortcut`, `alert`, `rule` or `investigator`."""
    description: str
    fitted: bool = False
    """Whether the build fitted it to the labels of earlier partitions."""
    exact: dict[str, float] | None = None
    """Precision, recall and F1 on the whole test partition, where every row's answer is known."""
    labelled: dict[str, float] | None = None
    """Where there are reviews, in place of `exact`: the same on the test rows that the ledger labels."""
    validation_f1: float | None = None
    """A reader's weighted F1 on the validation split, where its threshold was chosen."""


class Mined(BaseModel):
    """Where a set of predictors' errors came from."""

    dataset: str = Field(pattern=r"^\w[\w.-]*$")
    version: str
    split: str
    predictors: list[str]
    candidates: int
    """The cases that some answer got wrong."""


class Manifest(BaseModel):
    """`manifest.json`. It holds no path, time, thread count or Hub target."""

    model_config = ConfigDict(extra="allow")

    format_version: int = FORMAT_VERSION
    dataset: str = Field(pattern=r"^\w[\w.-]*$")
    version: str = Field(default="", pattern=r"^\w*$")
    kind: str = "coreset"
    """`coreset`, `golden` or `mined`."""
    mined: Mined | None = Field(None, exclude_if=lambda mined: mined is None)
    unit: StoredUnit
    design: str
    """The name of `drawn_by`."""
    gate: Gate | None = None
    """Read it through `Release.gate`, which also serves older releases."""
    source: SourceInfo
    typologies: list[str]
    strata: list[StratumSize]
    splits: dict[str, list[StratumSize]] = {}
    """The strata of the training and validation splits, of those that the release has."""
    split_labelling: dict[str, Labelling] = {}
    """`labelling`, for each of `splits`."""
    split_typologies: list[str] | None = None
    """Those that the prompts of `splits` name. `typologies` may hold one that only a test row has."""
    case_columns: list[str] = []
    """The further columns of an account's or a customer's case: `period`, `rule`, and those of `show`."""
    periods: list[str] = []
    """The test partition's, where a case is a period of an account or a customer."""
    one_in: int | None = None
    """How rare the prompts say that laundering is, if they say so."""
    conventions: dict[str, str] = {}
    """What the prompts say about reading a case, by topic."""
    threshold: float | None = None
    """The score from which the `scorer` flags a case: its owner's, or one chosen on validation."""
    baselines: list[Baseline] = []
    labelling: Labelling | None = None
    """How many test rows have no label. Read it through `labelling_of`, which also serves older releases."""
    facts: StageFacts = StageFacts()
    inputs: dict[str, str] = {}
    """The SHA-256 of each input file, by role."""
    settings: dict[str, Any]
    stages: dict[str, int]
    """Code versions, in the order of the flow."""
    stage_outputs: dict[str, str] = {}
    """A hash of each stage's output, by which `reproduce` finds the first that differs."""
    libraries: dict[str, str] = {}
    files: dict[Annotated[str, Field(pattern=r"^(data/)?\w[\w.-]*$")], str] = {}
    """The SHA-256 of every other file in the folder."""

    @model_validator(mode="after")
    def _completed(self) -> Self:
        if self.kind == "golden":
            self.unit = self.source.unit = GOLDEN_ACCOUNT
        return self

    @field_serializer("facts")
    def _only_what_was_measured(self, facts: StageFacts) -> dict[str, dict[str, Any]]:
        return facts.as_stored()

    @property
    def full_settings(self) -> dict[str, Any]:
        """`settings`, with what the build did in place of those that did not exist yet."""
        return {name: _IMPLIED.get(name, {}) | section for name, section in self.settings.items()}

    @property
    def limits(self) -> dict[str, float]:
        """Those of the section `limits` that are set."""
        return {name: limit for name, limit in self.settings.get("limits", {}).items() if limit is not None}

    @property
    def scorer(self) -> str:
        """The name of the baseline whose score cut the strata."""
        return self.source.scorer

    @property
    def drawn_by(self) -> Design:
        return design_named(self.design, [each.stratum for each in self.strata if each.label is None])

    def of_split(self, name: str) -> "Manifest":
        """The manifest as it describes the cases of one of `splits`."""
        labelling = self.split_labelling.get(name)
        own = {
            "strata": self.splits[name],
            "design": "banded",
            "baselines": [],
            "labelling": labelling and labelling.model_copy(update={"split": name}),
            "typologies": self.typologies if self.split_typologies is None else self.split_typologies,
        }
        return self.model_copy(update=own)

    @property
    def row_name(self) -> str:
        """What a count of rows counts: `transfer`, say, or `customer-month`."""
        return self.unit if self.source.period in (None, "all") else f"{self.unit}-{self.source.period}"
