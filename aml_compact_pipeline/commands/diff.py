import json
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption
from aml_compact_pipeline.core.console import out, print_json, print_table


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="The earlier release.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The later release.")],
    as_json: JsonOption = False,
) -> None:
    """Show what changed between two releases, and whether saved answers still apply."""
    from aml_compact_pipeline.release import diff_releases, load_release

    first, second = load_release(a), load_release(b)
    result = diff_releases(first, second)
    if as_json:
        print_json(result)
        return
    out.print(f"A is {first.title}. B is {second.title}.\n")
    rows = [
        (part, name, *(json.dumps(value)[:40] for value in change.values()))
        for part in ("settings", "inputs", "stages", "libraries")
        for name, change in result[part].items()
    ]
    if rows:
        print_table(("Part", "Name", "A", "B"), rows)
    else:
        out.print("Settings, inputs, code and libraries are the same.")
    cases, answers = result["cases"], result["answers"]
    out.print(
        f"\nCases: {cases['kept']:,} kept, {cases['added']:,} added, {cases['removed']:,} removed.\n"
        f"Among those kept, {cases['weight_changed']:,} changed weight, "
        f"{cases['stratum_changed']:,} stratum, {cases['label_changed']:,} label, "
        f"{cases['typology_changed']:,} typology and {cases['prompt_changed']:,} prompt.\n"
        f"Answers saved for A still apply to {answers['still_apply']:,} of B's cases; "
        f"{answers['to_ask']:,} must be asked."
    )
    if answers["few_shot_still_apply"] < answers["still_apply"]:
        out.print("The demonstrations changed, so no few-shot answer applies.")
