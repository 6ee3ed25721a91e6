"""How the coreset is drawn."""

from typing import Literal

from pydantic import Field

from aml_compact_pipeline.core.settings import Section


class CoresetSettings(Section):
    design: Literal["banded", "paper"] = "banded"
    """`banded` samples bands of score rank; `paper` samples hard negatives and three terciles."""
    benign_ratio: float = Field(2.0, gt=0)
    """Benign cases per illicit one. A larger `banded` coreset keeps every case of a smaller one."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The seed of the draw."""


PAPER = {"design": "paper"}
