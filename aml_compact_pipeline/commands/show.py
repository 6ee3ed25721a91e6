from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument
from aml_compact_pipeline.commands.prompts import VariantOption
from aml_compact_pipeline.core.console import err, print_json, print_text
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.home import Home


def command(
    release: ReleaseArgument,
    case_id: Annotated[
        str | None, typer.Argument(metavar="[CASE_ID]", help="By default, the first case.")
    ] = None,
    variant: VariantOption = "zero-shot",
    replay: Annotated[
        str | None,
        typer.Option(
            help="Play an investigation back: a saved name, a run's file, follow_money or two_accounts."
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The picture's .svg file. By default, in work/.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print a case's prompt or its investigation, and draw its graph with the target marked."""
    from aml_compact_pipeline.core.tables import some_ids
    from aml_compact_pipeline.evaluation import agent_for
    from aml_compact_pipeline.release import load_release, outside, render_variant
    from aml_compact_pipeline.reports import case_svg, find_replay

    if out is not None and out.suffix.lower() != ".svg":
        raise UserError(f"The picture is SVG, so {out} cannot hold it. Give --out a name that ends in .svg.")
    opened, home = load_release(release), Home.default()
    ids = opened.cases["case_id"].tolist()
    if case_id is not None and case_id not in ids:
        raise UserError(
            f"{opened.dataset} {opened.version} has no case {some_ids([case_id])}. It has {some(ids, 3)}."
        )
    if replay is not None:
        played = find_replay(home, opened, replay, case_id)
        case_id, text, svg, facts = played.case_id, str(played), played.svg, played.to_dict()
    else:
        case_id, agent = case_id or ids[0], agent_for(opened, variant)
        text = agent.prompt(case_id) if agent else render_variant(opened, variant, [case_id])["prompt"].item()
        svg = case_svg(opened.transfers[opened.transfers["case_id"] == case_id])
        facts = {"case_id": case_id, "prompt": text}
    name = Path(f"{case_id}{'-replay' if replay else ''}.svg").name
    picture = outside(opened, out or home.work / opened.dataset / "pictures" / name)
    with atomic(picture) as scratch:
        scratch.write_text(svg, encoding="utf-8")
    if as_json:
        print_json(facts | {"picture": str(picture)})
    else:
        print_text(f"{text}\n")
        err.print(f"\nThe graph of case {case_id} is in {picture}")
