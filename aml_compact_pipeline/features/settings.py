"""Which graph features are computed."""

from aml_compact_pipeline.section import Section


class FeatureSettings(Section):
    feature_set: str = "paper"
