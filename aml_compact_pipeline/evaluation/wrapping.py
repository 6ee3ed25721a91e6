"""A step around each request of one model. Inspect's own hooks see no request, and serve every model."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspect_ai.model import GenerateConfig, Model

Send = Callable[["GenerateConfig"], Awaitable[Any]]
"""Makes the request. It gives an output, or a pair of an output or error and the provider's call."""
Step = Callable[[Send, list[Any], "GenerateConfig"], Awaitable[Any]]


def wrap_requests(model: "Model", name: str, step: Step) -> None:
    """Pass each attempt through `step(send, messages, config)`, unless a step of that name is there."""
    api: Any = model.api
    names = vars(api).setdefault("_aml_compact_steps", set())
    if name in names:
        return
    names.add(name)
    inner = api.generate

    async def generate(input: list[Any], tools: Any, tool_choice: Any, config: "GenerateConfig") -> Any:
        return await step(partial(inner, input, tools, tool_choice), input, config)

    api.generate = generate
