"""How the boosters are trained."""

from aml_compact_pipeline.section import Section


class BoosterSettings(Section):
    pass
