"""The sizes and seeds of the studies."""

from aml_compact_pipeline.section import Section


class StudySettings(Section):
    seed: int = 0
