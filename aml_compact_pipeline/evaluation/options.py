"""The options of `eval` that say what is asked of one model. A models file has the same keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from aml_compact_pipeline.answers import decoding_settings
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.scoring import STATUSES

_RANGES = {
    **dict.fromkeys(("limit", "max_cases", "max_tokens", "max_connections", "timeout"), (1, None)),
    **dict.fromkeys(("temperature", "seed", "max_retries"), (0, None)),
    "runs": (1, 100),
    "top_p": (0, 1),
}


@dataclass(frozen=True)
class Options:
    model: str
    base_url: str | None = None
    variant: str = "zero-shot"
    name: str | None = None
    gate: float | str | None = None
    runs: int = 1
    limit: int | None = None
    probe: bool = False
    stress: bool = False
    until_width: float | None = None
    until_decided: str | None = None
    max_cases: int | None = None
    max_cost: float | None = None
    input_price: float | None = None
    output_price: float | None = None
    confidence: Literal["logprobs", "stated"] | None = None
    max_calls: int | None = None
    max_case_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    max_connections: int = Connection.max_connections
    max_retries: int = Connection.max_retries
    timeout: int = Connection.timeout
    retry: str | Sequence[str] = ()
    ignore_token_counts: bool = False

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and (value < least or (most and value > most)):
                span = f"from {least} to {most}" if most and value > least else f"{least} or more"
                raise UserError(f"{name} must be {span}, and is {value}.")
        if (width := self.until_width) is not None and self.until_decided is not None:
            raise UserError("Give --until-width or --until-decided, and not both.")
        if width is not None and not 0 < width < 1:
            raise UserError(f"--until-width is a fraction, such as 0.05 for 5 points, and not {width:g}.")
        if self.trial and (self.has_goal or self.max_cases):
            raise UserError(
                "A trial (--limit, --probe) has no interval to wait for. Use --max-cases instead."
            )

    @property
    def trial(self) -> bool:
        return self.probe or self.limit is not None

    @property
    def has_goal(self) -> bool:
        return self.until_width is not None or self.until_decided is not None

    @property
    def capped(self) -> bool:
        """Whether the user has stated a limit of cost or cases."""
        return self.trial or self.max_cases is not None or self.max_cost is not None

    @property
    def decoding(self) -> dict[str, Any]:
        others = {name: getattr(self, name) for name in ("max_tokens", "seed", "reasoning_effort")}
        return decoding_settings(self.temperature, self.top_p, **others)

    @property
    def connection(self) -> Connection:
        return Connection(self.max_connections, self.max_retries, self.timeout)

    @property
    def to_retry(self) -> frozenset[str]:
        listed = self.retry if isinstance(self.retry, str) else ",".join(self.retry)
        statuses = frozenset(listed.lower().replace(",", " ").replace("-", "_").split())
        if unknown := sorted(statuses - {*STATUSES, "too_long", "changed"}):
            raise UserError(
                f"--retry takes too-long, changed or the statuses {', '.join(STATUSES)}, "
                f"and not {some(unknown)}."
            )
        return statuses
