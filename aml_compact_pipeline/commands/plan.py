from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption
from aml_compact_pipeline.commands.score import CasesArgument, IntervalOption
from aml_compact_pipeline.core.console import print_result, warn


def command(
    release: CasesArgument,
    trial: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TRIAL]...", help="A saved evaluation's name, or predictions for some of the cases."
        ),
    ] = None,
    width: Annotated[
        float | None, typer.Option(help="The wanted width of the F1 interval; 0.05 is 5 points.")
    ] = None,
    difference: Annotated[
        float | None, typer.Option(help="The F1 difference that compare should establish.")
    ] = None,
    flag_rate: Annotated[
        float | None, typer.Option(help="With no trial: the share of benign rows that the predictor flags.")
    ] = None,
    recall: Annotated[float | None, typer.Option(help="With no trial: its recall (default 0.8).")] = None,
    correlation: Annotated[
        float,
        typer.Option(help="With --difference: how alike the two predictors' errors are, 0 to 1."),
    ] = 0,
    gate: Annotated[
        str | None,
        typer.Option(metavar="SHARE", help="Plan for a reviewer of this share of rows, such as 0.01."),
    ] = None,
    interval: IntervalOption = None,
    tokenizer: Annotated[
        str | None, typer.Option(help="Count tokens with this, and do not estimate them.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the cases and tokens needed for a wanted interval width or difference."""
    from aml_compact_pipeline.scoring import Aim, Benchmark, make_forecast, make_plan, plan_lines, read_one

    goal = Aim(width, difference, correlation)
    benchmark = Benchmark.open(release)
    runs = read_one(benchmark.cases, benchmark.release, trial, trial=True, texts=False) if trial else []
    forecast = make_forecast(benchmark, runs, flag_rate, recall, interval, gate)
    plan = make_plan(benchmark, forecast, goal, tokenizer)
    for message in plan.warnings:
        warn(message)
    print_result(as_json, plan.to_dict(), *plan_lines(plan))
