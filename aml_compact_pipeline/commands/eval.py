"""`aml-compact eval`"""

from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument, SetOption
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.prompts.render import VARIANTS

VariantOption = Annotated[str, typer.Option(help=f"{', '.join(VARIANTS)}, or the path of a template.")]


def command(
    release: ReleaseArgument,
    model: Annotated[
        str, typer.Option(help="PROVIDER/MODEL, as in Inspect; openai-api/local/MODEL for a server of yours.")
    ],
    base_url: Annotated[
        str | None, typer.Option(help="The server, such as http://127.0.0.1:8000/v1.")
    ] = None,
    variant: VariantOption = "zero-shot",
    runs: Annotated[int, typer.Option(min=1, max=100, help="How many answers each case should have.")] = 1,
    limit: Annotated[
        int | None, typer.Option(min=1, help="A trial: ask only the first so many cases.")
    ] = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="A trial: 22 cases a typology, and 22 benign.")
    ] = False,
    name: Annotated[str | None, typer.Option(help="The name under which the answers are kept.")] = None,
    temperature: Annotated[float | None, typer.Option(min=0, help="Unset, the provider chooses.")] = None,
    top_p: Annotated[float | None, typer.Option(min=0, max=1, help="Unset, the provider chooses.")] = None,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The most tokens in an answer.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The first run's seed; each run adds 1.")] = None,
    reasoning_effort: Annotated[str | None, typer.Option(help="Such as low, medium or high.")] = None,
    max_connections: Annotated[
        int, typer.Option(min=1, help="Requests at once.")
    ] = Connection.max_connections,
    max_retries: Annotated[int, typer.Option(min=0, help="Retries of a request.")] = Connection.max_retries,
    timeout: Annotated[int, typer.Option(min=1, help="Seconds for one attempt.")] = Connection.timeout,
    retry_overruns: Annotated[
        bool, typer.Option("--retry-overruns", help="Send again the prompts that were refused as too long.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count what would be asked; ask nothing.")
    ] = False,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Ask a model about each case, keep its answers, and score them. Run it again to resume."""
    from aml_compact_pipeline.core.home import Home
    from aml_compact_pipeline.evaluation import summary
    from aml_compact_pipeline.evaluation.models import open_model
    from aml_compact_pipeline.evaluation.privacy import remote_allowed
    from aml_compact_pipeline.evaluation.runner import plan_evaluation
    from aml_compact_pipeline.release.locate import load_release
    from aml_compact_pipeline.scoring.answers.predictor import decoding_settings

    home = Home.default()
    opened = load_release(release, home)
    allowed = remote_allowed(home, opened, overrides or ())
    decoding = decoding_settings(
        temperature=temperature,
        top_p=top_p,
        max_tokens=max_tokens,
        seed=seed,
        reasoning_effort=reasoning_effort,
    )
    evaluation = plan_evaluation(
        home, opened, model, variant, decoding,
        name=name, runs=runs, limit=limit, probe=probe, retry_overruns=retry_overruns,
    )  # fmt: skip
    if dry_run:
        summary.show_plan(evaluation, as_json=as_json)
        return
    evaluation.ask(
        open_model(model, base_url, local_only=opened.manifest.source.private and not allowed),
        Connection(max_connections, max_retries, timeout),
        named=name is not None,
    )
    if evaluation.stopped:
        raise UserError(
            f"Stopped. {evaluation.stopped}\nThe answers so far are kept in {evaluation.store.folder}. "
            "Run the same command again to go on."
        )
    summary.show_result(evaluation, as_json=as_json)
