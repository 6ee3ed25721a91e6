"""Which golden set is generated."""

from aml_compact_pipeline.section import Section


class GoldenSettings(Section):
    version: str = "v1.2"
    seed: int = 0
