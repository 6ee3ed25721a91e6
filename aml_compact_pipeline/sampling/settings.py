"""How the coreset is drawn."""

import math
from typing import Literal

from pydantic import Field

from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.sampling.designs.catalogue import sampler_named
from aml_compact_pipeline.sampling.designs.design import Sampler

_USUAL_RATIO = 2.0


class CoresetSettings(Section):
    design: Literal["banded", "paper", "sequential"] = "banded"
    """`banded` samples bands of score rank, and `paper` hard negatives and three terciles. `sequential` puts
    its cases in an order, so that a run may stop as soon as it is sure."""
    benign_ratio: float | None = Field(None, gt=0)
    """Benign cases per illicit one. Unset, it is 2, or as much as gives 500 benign cases. Under
    `paper` it is then always 2. Under the other designs, a larger coreset keeps a smaller one's cases."""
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
