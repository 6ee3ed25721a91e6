"""A case's tools as Inspect's."""

from collections.abc import Callable
from functools import cache
from typing import Any

from inspect_ai.tool import ToolDef, ToolError, ToolInfo, ToolParams

from aml_compact_pipeline.contexts import TOOLS, Investigation

# Every provider knows these. The descriptions give the defaults and the bounds.
_KEYWORDS = ("type", "description", "enum", "items")


def inspect_tools(
    case: Investigation, *, lenient: bool = False, footer: Callable[[], str] = str
) -> list[ToolDef]:
    """`account`, `transfers`, `paths` and `submit`, for any Inspect agent.

    Inspect refuses a call that strays from the schema, as `"5"` does for 5. `lenient` tools leave that to
    the case, but then the model must be sent `declared_tools`. `footer` is added to each result.
    """

    def tool(info: ToolInfo) -> ToolDef:
        async def execute(**kwargs: Any) -> str:
            call = case.call(info.name, kwargs)
            if not call.ok:
                raise ToolError(call.output + footer())
            return call.output + footer()

        parameters = ToolParams(additionalProperties=True) if lenient else info.parameters
        return ToolDef(execute, info.name, info.description, parameters)

    return [tool(info) for info in declared_tools(case.needs_confidence)]


@cache
def declared_tools(needs_confidence: bool) -> list[ToolInfo]:
    declared = []
    for name, arguments in TOOLS.items():
        schema = arguments.model_json_schema()
        properties = {
            argument: {
                key: value for key, value in (field | field.get("anyOf", [{}])[0]).items() if key in _KEYWORDS
            }
            for argument, field in schema["properties"].items()
        }
        required = schema["required"] + ["confidence"] * (needs_confidence and name == "submit")
        parameters = ToolParams.model_validate({"properties": properties, "required": required})
        declared.append(ToolInfo(name=name, description=schema["description"], parameters=parameters))
    return declared
