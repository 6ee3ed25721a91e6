from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument
from aml_compact_pipeline.core.console import print_result


def command(
    release: ReleaseArgument,
    case_id: Annotated[str, typer.Argument(metavar="CASE_ID", help="A case of any split.")],
    as_json: JsonOption = False,
) -> None:
    """Lead from a case to its real ids and its lines in the raw files."""
    from aml_compact_pipeline.release import load_release
    from aml_compact_pipeline.release.trace import trace

    found = trace(load_release(release), case_id.strip())
    facts = [("case", found.case_id), *found.ids.items(), ("accounts", ", ".join(found.accounts))]
    facts += [(each.table, f"{each.file}, line {', '.join(map(str, each.lines))}") for each in found.sources]
    lines = [f"{name.capitalize():<14}{value}" for name, value in facts if value != ""]
    print_result(as_json, found.to_dict(), *lines)
