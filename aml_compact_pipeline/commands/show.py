"""`aml-compact show`."""

from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument
from aml_compact_pipeline.commands.prompts import VariantOption
from aml_compact_pipeline.core.console import err, print_json
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.home import Home


def command(
    release: ReleaseArgument,
    case_id: Annotated[
        str | None, typer.Argument(metavar="[CASE_ID]", help="By default, the first case.")
    ] = None,
    variant: VariantOption = "zero-shot",
    out: Annotated[Path | None, typer.Option(help="The picture's .svg file. By default, in work/.")] = None,
    json: JsonOption = False,
) -> None:
    """Print a case's prompt, and draw its graph with the target marked."""
    from aml_compact_pipeline.release.export import outside
    from aml_compact_pipeline.release.locate import load_release
    from aml_compact_pipeline.release.variants import render_variant
    from aml_compact_pipeline.reports.case_graph import case_svg

    if out is not None and out.suffix.lower() != ".svg":
        raise UserError(f"The picture is SVG, so {out} cannot hold it. Give --out a name that ends in .svg.")
    opened = load_release(release)
    ids = opened.cases["case_id"].tolist()
    case_id = ids[0] if case_id is None else case_id
    if case_id not in ids:
        raise UserError(f"{opened.dataset} {opened.version} has no case {case_id!r}. It has {some(ids, 3)}.")
    prompt = render_variant(opened, variant, [case_id])["prompt"].item()
    folder = Home.default().work / opened.dataset / "pictures"
    picture = outside(opened, out or folder / Path(f"{case_id}.svg").name)
    with atomic(picture) as scratch:
        scratch.write_text(
            case_svg(opened.transfers[opened.transfers["case_id"] == case_id]), encoding="utf-8"
        )
    if json:
        print_json({"case_id": case_id, "prompt": prompt, "picture": str(picture)})
    else:
        print(prompt, flush=True)
        err.print(f"\nThe graph of case {case_id} is in {picture}")
