"""A case's tools as Inspect's."""

from functools import cache
from typing import Any

from inspect_ai.tool import ToolDef, ToolError, ToolInfo, ToolParams

from aml_compact_pipeline.contexts import TOOLS, Toolbox


def inspect_tools(case: Toolbox) -> list[ToolDef]:
    """`account`, `transfers`, `paths` and `submit`, for any Inspect agent."""

    def tool(info: ToolInfo) -> ToolDef:
        async def execute(**kwargs: Any) -> str:
            call = case(info.name, kwargs)
            if not call.ok:
                raise ToolError(str(call))
            return str(call)

        return ToolDef(execute, info.name, info.description, info.parameters)

    return [tool(info) for info in declared_tools(case.needs_confidence)]


@cache
def declared_tools(needs_confidence: bool) -> list[ToolInfo]:
    return [
        ToolInfo(
            name=name,
            description=each.__doc__ or "",
            parameters=ToolParams(**each.declared(needs_confidence)),
        )
        for name, each in TOOLS.items()
    ]
