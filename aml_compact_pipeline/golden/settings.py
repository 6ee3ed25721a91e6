"""Which golden set is generated."""

from typing import Literal

from pydantic import Field

from aml_compact_pipeline.core.settings import Section


class GoldenSettings(Section):
    version: Literal["v1", "v1.1", "v1.2"] = "v1.2"
    """Each version contains the one before."""
    seed: int = Field(0, ge=0)
    """0 gives the released cases. Another seed gives fresh cases of the same kinds."""
