from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption
from aml_compact_pipeline.commands.score import CasesArgument, IntervalOption
from aml_compact_pipeline.core.console import print_json, print_result, warn
from aml_compact_pipeline.core.errors import UserError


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
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="At a bank: find the reviews that would settle this model's limits."
        ),
    ] = None,
    affordable: Annotated[
        int | None, typer.Option(min=1, help="With --baseline: the most reviews in a round (default 2,000).")
    ] = None,
    rules_find: Annotated[
        float | None,
        typer.Option(help="With --baseline: the share of laundering that is known already (default 0.67)."),
    ] = None,
    interval: IntervalOption = None,
    tokenizer: Annotated[
        str | None, typer.Option(help="Count tokens with this, and do not estimate them.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Find the cases needed for an interval's width or a difference, or the reviews that settle a limit."""
    from aml_compact_pipeline.core.display import print_blocks
    from aml_compact_pipeline.scoring import (
        Aim,
        Benchmark,
        make_forecast,
        make_plan,
        plan_lines,
        plan_reviews,
        read_one,
    )

    if baseline is not None:
        if (
            trial
            or correlation
            or {width, difference, flag_rate, recall, gate, interval, tokenizer} != {None}
        ):
            raise UserError(
                "--baseline plans reviews, and takes only --affordable and --rules-find beside it."
            )
        reviews = plan_reviews(Benchmark.open(release, texts=False), baseline, affordable, rules_find)
        if as_json:
            print_json(reviews.to_dict())
        else:
            print_blocks(reviews.blocks())
        return
    if (affordable, rules_find) != (None, None):
        raise UserError("--affordable and --rules-find plan a bank's reviews. Give --baseline NAME too.")
    goal = Aim(width, difference, correlation)
    benchmark = Benchmark.open(release)
    runs = read_one(benchmark.cases, benchmark.release, trial, trial=True, texts=False) if trial else []
    forecast = make_forecast(benchmark, runs, flag_rate, recall, interval, gate)
    plan = make_plan(benchmark, forecast, goal, tokenizer)
    for message in plan.warnings:
        warn(message)
    print_result(as_json, plan.to_dict(), *plan_lines(plan))
