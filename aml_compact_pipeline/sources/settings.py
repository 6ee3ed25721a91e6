"""How raw files are read."""

from aml_compact_pipeline.section import Section


class SourceSettings(Section):
    pass
