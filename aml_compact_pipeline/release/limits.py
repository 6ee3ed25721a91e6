"""The limits that a user sets before seeing any result. They enter the release, and so its version."""

from pydantic import Field

from aml_compact_pipeline.core.settings import Section


class LimitSettings(Section):
    min_recall: float | None = Field(default=None, ge=0, le=1)
    """The least share of illicit rows that a predictor must flag."""
    min_precision: float | None = Field(default=None, ge=0, le=1)
    """The least share of its alerts that must be illicit."""
    max_alerts_per_period: float | None = Field(default=None, ge=0)
    """The most rows that it may flag in a period, or in the whole test partition if there are no periods."""
    max_missed_per_period: float | None = Field(default=None, ge=0)
    """The most illicit rows that it may miss in a period."""
    min_false_alerts_closed: float | None = Field(default=None, ge=0, le=1)
    """The least share of the ledger's own false alerts that it must leave unflagged."""
    max_true_alerts_lost: float | None = Field(default=None, ge=0, le=1)
    """The greatest share of the ledger's own true alerts that it may leave unflagged."""
