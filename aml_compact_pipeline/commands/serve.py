"""`aml-compact serve`"""

from typing import Annotated, Literal

import typer

from aml_compact_pipeline.commands.options import ReleaseArgument, SetOption, SplitOption
from aml_compact_pipeline.core.errors import require_extra
from aml_compact_pipeline.core.home import Home


def command(
    release: ReleaseArgument,
    name: Annotated[str, typer.Option(help="The name under which the answers are kept.")],
    split: SplitOption = "test",
    gate: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE", help="Offer only the cases behind a gate: a share such as 0.01, or alerts."
        ),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="A trial: offer only the first so many cases.")
    ] = None,
    run: Annotated[int, typer.Option(min=1, max=1000, help="Which run of the same agent this is.")] = 1,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Listen on 127.0.0.1, and not on stdio. 0 is any port."),
    ] = None,
    variant: Annotated[str, typer.Option(help="investigate or investigate-graph.")] = "investigate",
    max_calls: Annotated[int | None, typer.Option(min=1, help="Tool calls in a case. Unset, 20.")] = None,
    confidence: Annotated[Literal["stated"] | None, typer.Option(help="Make submit insist on one.")] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Offer the skipped cases again.")] = False,
    overrides: SetOption = None,
) -> None:
    """Offer the cases and tools to an agent of your own, over MCP, and keep its answers."""
    require_extra("mcp", "serve")
    from aml_compact_pipeline.evaluation import Desk, remote_allowed, serve
    from aml_compact_pipeline.release import load_release

    opened = load_release(release).split(split)
    desk = Desk(
        opened, name, variant=variant, gate=gate, limit=limit, run=run, max_calls=max_calls, retry=retry,
        confidence=confidence, allow_remote_models=remote_allowed(Home.default(), opened, overrides or ()),
    )  # fmt: skip
    serve(desk, port)
