"""`aml-compact compare`."""

from typing import Annotated, Literal

import typer

from aml_compact_pipeline.commands.options import JsonOption
from aml_compact_pipeline.commands.score import CasesArgument, IntervalOption
from aml_compact_pipeline.core.console import print_json, warn
from aml_compact_pipeline.core.errors import UserError


def command(
    release: CasesArgument,
    predictors: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME=FILE[,FILE]...", help="Each predictor, with a file for each of its runs."
        ),
    ] = None,
    interval: IntervalOption = None,
    baseline: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Add one of the release's baselines.")
    ] = None,
    form: Annotated[
        Literal["text", "json", "csv", "latex"], typer.Option("--format", help="What to print.")
    ] = "text",
    json: JsonOption = False,
) -> None:
    """Rank predictors, and say which differences between them are established."""
    from aml_compact_pipeline.scoring import comparison_text
    from aml_compact_pipeline.scoring.benchmark import Benchmark
    from aml_compact_pipeline.scoring.predictions import read_predictors

    if json and form in ("csv", "latex"):
        raise UserError(f"--json and --format {form} ask for different output. Give one of them.")
    benchmark = Benchmark.open(release)
    runs = read_predictors(benchmark.cases, predictors or [])
    for name in baseline or []:
        if name in runs:
            raise UserError(f"More than one predictor is named {name!r}. Give each its own name.")
        runs[name] = benchmark.baseline(name)
    result = benchmark.compare(runs, interval)
    for message in result["warnings"]:
        warn(message)
    if json or form == "json":
        print_json(result)
    elif form == "csv":
        print(comparison_text.comparison_csv(result), end="")
    elif form == "latex":
        print(comparison_text.comparison_latex(result), end="")
    else:
        comparison_text.print_comparison(result)
