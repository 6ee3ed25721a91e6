"""How the coreset is drawn."""

from typing import Literal

from pydantic import Field

from aml_compact_pipeline.core.settings import Section


class CoresetSettings(Section):
    design: Literal["banded", "paper", "sequential"] = "banded"
    """`banded` samples bands of score rank, and `paper` hard negatives and three terciles. `sequential` puts
    its cases in an order, so that a run may stop as soon as it is sure."""
    benign_ratio: float = Field(2.0, gt=0)
    """Benign cases per illicit one. Except under `paper`, a larger coreset keeps a smaller one's cases."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the draw."""


PAPER = {"design": "paper"}
