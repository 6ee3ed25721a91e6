"""A case's tools as Inspect's."""

from functools import cache
from typing import Any

from inspect_ai.tool import ToolDef, ToolError, ToolInfo, ToolParams

from aml_compact_pipeline.contexts import TOOLS, Investigation

# Every provider knows these. The descriptions give the defaults and the bounds.
_KEYWORDS = ("type", "enum", "items")


def inspect_tools(case: Investigation) -> list[ToolDef]:
    """`account`, `transfers`, `paths` and `submit`, for any Inspect agent."""

    def tool(info: ToolInfo) -> ToolDef:
        async def execute(**kwargs: Any) -> str:
            call = case.call(info.name, kwargs)
            if not call.ok:
                raise ToolError(call.output)
            return call.output

        return ToolDef(execute, info.name, info.description, info.parameters)

    return [tool(info) for info in declared_tools(case.needs_confidence)]


@cache
def declared_tools(needs_confidence: bool) -> list[ToolInfo]:
    declared = []
    for name, arguments in TOOLS.items():
        schema = arguments.model_json_schema()
        required = schema["required"] + ["confidence"] * (needs_confidence and name == "submit")
        properties = {key: _declared(field, key in required) for key, field in schema["properties"].items()}
        parameters = ToolParams.model_validate({"properties": properties, "required": required})
        declared.append(ToolInfo(name=name, description=schema["description"], parameters=parameters))
    return declared


def _declared(field: dict[str, Any], required: bool) -> dict[str, Any]:
    """Models send null for what they do not mean to give, and some servers check each call."""
    value = {key: value for key, value in (field | field.get("anyOf", [{}])[0]).items() if key in _KEYWORDS}
    value = value if required else {"anyOf": [value, {"type": "null"}]}
    return value | {"description": field["description"]}
