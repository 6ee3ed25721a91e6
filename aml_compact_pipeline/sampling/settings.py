"""How the coreset is drawn."""

import math
from typing import Annotated, Literal

from pydantic import Field

from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.sampling.designs.catalogue import sampler_named
from aml_compact_pipeline.sampling.designs.design import Sampler

_USUAL_RATIO = 2.0


class CoresetSettings(Section):
    design: Literal["staged", "banded", "paper", "sequential"] = "staged"
    """`banded` samples bands of score rank. `staged` adds cases behind the gate, and lets a run stop early or
    go on to more cases. It gives way to `banded` if `illicit` is set or a test row's outcome is unknown.
    `paper` samples hard negatives and three terciles. `sequential` lets a run stop after any case."""
    gate: Annotated[float, Field(gt=0, le=1)] | Literal["alerts"] | None = None
    """The share of test rows, highest scores first, that a model judges as a reviewer, or `alerts` for the
    ledger's own. Unset, it is the alerts where rows without one have no outcome. Otherwise it is 0.01, or a
    wider share if more than 1% of the validation rows are illicit."""
    benign_ratio: float | None = Field(None, gt=0)
    """Benign cases per illicit one. Unset, it is 2, or as much as gives 500 benign cases. `staged` fills the
    gate up to as many again. Under `paper` it is always 2 unless set. Under the other designs, a larger
    coreset keeps a smaller one's cases."""
    grown: int = Field(0, ge=0, le=20)
    """How often a `staged` draw has grown. `eval` raises it when a run needs more cases."""
    illicit: int | None = Field(None, ge=1)
    """The most illicit cases. Unset, every illicit test row is a case, and recall is exact."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the draw."""

    @property
    def sampler(self) -> Sampler:
        return sampler_named(self.design)

    def ratio_for(self, illicit: int) -> float:
        """The benign ratio in force, for a test partition with so many illicit rows."""
        if self.benign_ratio is not None:
            return self.benign_ratio
        illicit = min(illicit, self.illicit or illicit)
        return max(_USUAL_RATIO, float(math.ceil(self.sampler.least_benign / illicit)))


PAPER = {"design": "paper"}
