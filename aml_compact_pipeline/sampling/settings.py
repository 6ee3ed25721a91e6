"""How the coreset is drawn."""

from aml_compact_pipeline.section import Section


class CoresetSettings(Section):
    design: str = "banded"
    benign_ratio: float = 2
    seed: int = 0
