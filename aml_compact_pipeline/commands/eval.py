"""`aml-compact eval`"""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from aml_compact_pipeline.commands.compare import GOT_WORSE
from aml_compact_pipeline.commands.options import JsonOption, SetOption, SplitOption
from aml_compact_pipeline.commands.score import CasesArgument
from aml_compact_pipeline.core.console import err, print_json
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.evaluation import Connection
from aml_compact_pipeline.prompts import VARIANTS

if TYPE_CHECKING:
    from aml_compact_pipeline.evaluation import Race

VariantOption = Annotated[
    str,
    typer.Option(help=f"{', '.join(VARIANTS)}, investigate, investigate-graph, or the path of a template."),
]

PURPOSES = {
    "The model": "model all_models base_url name temperature top_p max_tokens seed reasoning_effort",
    "What it is asked": "variant gate split prompts stress runs confidence max_calls max_case_tokens",
    "Trying first": "dry_run limit probe",
    "When to stop": "until_width until_decided max_cases max_cost input_price output_price",
    "The server": "max_connections max_retries timeout retry ignore_token_counts",
}


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Typer would keep the last of two values, and so ask another predictor than was meant."""
        given: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or option.is_flag):
                raise UserError(
                    f"{option.opts[0]} is given twice. Run one eval for each value, or use --all."
                )
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        left = {each.name: record for each in self.get_params(ctx) if (record := each.get_help_record(ctx))}
        for title, names in {"Arguments": "release", **PURPOSES, "Other": ""}.items():
            with formatter.section(title):
                formatter.write_dl([left.pop(name) for name in names.split() or list(left)])


def command(
    context: typer.Context,
    release: CasesArgument,
    model: Annotated[
        str | None,
        typer.Option(
            help="PROVIDER/MODEL, as in Inspect; openai-api/local/MODEL for a server of yours. "
            "Leave it out to go on with the saved evaluation that --name gives."
        ),
    ] = None,
    all_models: Annotated[
        bool,
        typer.Option("--all", help="Race the models of raw/NAME_Models.toml, and print the leaderboard."),
    ] = False,
    base_url: Annotated[
        str | None, typer.Option(help="The server, such as http://127.0.0.1:8000/v1.")
    ] = None,
    variant: VariantOption = "zero-shot",
    gate: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE", help="Ask only the cases behind a gate: a share such as 0.01, or alerts."
        ),
    ] = None,
    split: SplitOption = "test",
    prompts: Annotated[
        Path | None, typer.Option(help="For a plain table of cases: a table of case_id and prompt.")
    ] = None,
    runs: Annotated[int, typer.Option(min=1, max=100, help="How many answers each case should have.")] = 1,
    limit: Annotated[
        int | None, typer.Option(min=1, help="A trial: ask only the first so many cases.")
    ] = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="A trial: 22 cases a typology, and 22 benign.")
    ] = False,
    stress: Annotated[
        bool, typer.Option("--stress", help="Also ask altered twins of some cases: does it use the evidence?")
    ] = False,
    until_width: Annotated[
        float | None, typer.Option(help="Stop once F1's interval is this narrow, such as 0.05.")
    ] = None,
    until_decided: Annotated[
        str | None,
        typer.Option(
            metavar="OTHER", help="Stop once this is ahead of, or behind, a baseline, saved name or file."
        ),
    ] = None,
    max_cases: Annotated[
        int | None, typer.Option(min=1, help="Stop at so many cases, and score them.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(help="Stop before the answers cost more, saved ones included.")
    ] = None,
    input_price: Annotated[float | None, typer.Option(help="For a million input tokens.")] = None,
    output_price: Annotated[float | None, typer.Option(help="For a million output tokens.")] = None,
    confidence: Annotated[
        Literal["logprobs", "stated"] | None, typer.Option(help="Where to read a probability for each case.")
    ] = None,
    max_calls: Annotated[
        int | None, typer.Option(min=1, help="For investigate: tool calls in a case. Unset, 20.")
    ] = None,
    max_case_tokens: Annotated[
        int | None, typer.Option(min=1, help="For investigate: input and output tokens over a case's turns.")
    ] = None,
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
    retry: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STATUS",
            help="Ask again the cases that are empty, unparsed, overrun or abstained. "
            "too-long takes only the overruns whose prompts did not fit. changed agrees to pay again "
            "for cases whose default prompt has changed.",
        ),
    ] = None,
    ignore_token_counts: Annotated[
        bool,
        typer.Option("--ignore-token-counts", help="Go on although the server seems to cut the prompts."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count what would be asked; ask nothing.")
    ] = False,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Ask a model about each case, keep its answers, and score them. Run it again to resume."""
    from aml_compact_pipeline import evaluation
    from aml_compact_pipeline.core.home import Home
    from aml_compact_pipeline.pipeline import more_cases

    home = Home.default()
    typed = {
        key for key in context.params if getattr(context.get_parameter_source(key), "name", "") != "DEFAULT"
    }
    given = {
        each.name: context.params[each.name] for each in fields(evaluation.Options) if each.name in typed
    }
    if not (all_models or model or name):
        raise UserError("Give --model PROVIDER/MODEL, --all for the file of models, or a saved --name.")
    opened = evaluation.open_cases(release, prompts, split)
    allowed = evaluation.remote_allowed(home, opened, overrides or ())
    if all_models:
        given |= {"split": split} if "split" in typed else {}
        _race(evaluation.Race.of(home, opened, given, allow_remote=allowed), dry_run, as_json)
        return
    options = evaluation.Options(model) if model else evaluation.saved_options(home, opened, str(name))
    options = replace(options, **given)
    if dry_run:
        result = evaluation.rehearse_one(home, opened, options)
    else:
        result = evaluation.ask_one(home, opened, options, opened.private and not allowed, more_cases)
    if as_json:
        print_json(result.to_dict())
    else:
        result.print()


def _race(race: "Race", dry_run: bool, as_json: bool) -> None:
    from aml_compact_pipeline.core.display import print_blocks

    result = None if dry_run else race.run()
    shown = result or race.plan()
    if as_json:
        print_json(shown.to_dict())
    else:
        print_blocks(shown.blocks())
    if result and result.got_worse:
        err.print("\n".join(f"Failed: {each}" for each in result.got_worse))
        raise typer.Exit(GOT_WORSE)
    if result and result.failed:
        raise UserError(f"{some(result.failed)} dropped out, as said above. The same command tries again.")
