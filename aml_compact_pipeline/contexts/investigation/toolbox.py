"""The four tools as methods, with the signatures and docstrings from which a trainer declares them."""

# `_tool` gives each method its body.
# mypy: disable-error-code="empty-body"
# ruff: noqa: B027

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, TypeVar, cast

from aml_compact_pipeline.contexts.investigation.arguments import TOOLS
from aml_compact_pipeline.contexts.investigation.transcript import Call

_Method = TypeVar("_Method", bound=Callable[..., Call])


def _tool(signature: _Method) -> _Method:
    """A missing or unknown argument is no `TypeError`: it is corrected and counted, as any bad call is."""
    name = signature.__name__
    fields = TOOLS[name].model_fields

    @wraps(signature)
    def method(self: "Toolbox", /, *values: Any, **named: Any) -> Call:
        return self(name, dict(zip(list(fields)[: len(values)], values, strict=True)) | named)

    described = (f"    {key}: {field.description}" for key, field in fields.items())
    method.__doc__ = "\n".join([f"{TOOLS[name].__doc__}\n", "Args:", *described])
    return cast(_Method, method)


class Toolbox(ABC):
    needs_confidence = False
    """Whether `submit` insists on one."""

    @abstractmethod
    def __call__(self, tool: str, arguments: dict[str, Any]) -> Call:
        """Any tool by name. A bad call raises nothing: its output is a correction, and `ok` is false."""

    @_tool
    def account(self, account: str) -> Call: ...

    @_tool
    def transfers(
        self,
        account: str,
        direction: Literal["in", "out", "both"] | None = None,
        from_hours: float | None = None,
        to_hours: float | None = None,
        counterparty: str | None = None,
        limit: int | None = None,
        page: int | None = None,
    ) -> Call: ...

    @_tool
    def paths(self, source: str, target: str | None = None, max_hops: int | None = None) -> Call: ...

    @_tool
    def submit(
        self,
        conclusion: Literal["Suspicious", "Not Suspicious"],
        pattern: str | None = None,
        explanation: str | None = None,
        evidence: list[str] | None = None,
        confidence: float | None = None,
    ) -> Call: ...
