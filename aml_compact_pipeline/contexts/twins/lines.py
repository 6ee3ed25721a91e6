"""The lines of a graph text in any format, with a user's quoted words kept apart from ours."""

import re
from collections.abc import Callable

from aml_compact_pipeline.contexts.wording import QUOTED

_END = r"(?:[AN]\d+|NONE)"
_TRANSFER = re.compile(rf"(?:(0|[+-]\S+) )?{_END}>{_END}(?: |$)|\S+ transfers_to .* time: (\S+)\)")


def unquoted(line: str) -> str:
    return QUOTED.sub('""', line)


def transfer_times(lines: list[str]) -> dict[int, str | None]:
    """By its place, the time that each transfer's line prints. A link between nodes has none.

    Except for nodes, these lines are the rows of the case's table of transfers, in the same order.
    """
    found = ((at, _TRANSFER.match(unquoted(line))) for at, line in enumerate(lines))
    return {at: match[1] or match[2] for at, match in found if match}


def outside_quotes(pattern: str, change: Callable[[str], str], text: str) -> str:
    return re.sub(
        f"({QUOTED.pattern})|{pattern}", lambda match: match[0] if match[1] else change(match[0]), text
    )
