"""`aml-compact score`."""

from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption
from aml_compact_pipeline.core.console import print_json, warn
from aml_compact_pipeline.core.errors import UserError

CasesArgument = Annotated[
    str,
    typer.Argument(
        metavar="RELEASE",
        help="A release (its folder, a dataset's name, or OWNER/NAME:DATASET[@VERSION]), "
        "or a Parquet or CSV table with case_id, label, stratum and ht_weight.",
    ),
]
IntervalOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="guaranteed, envelope or model. Default: guaranteed, or envelope for a paper release.",
    ),
]


def command(
    release: CasesArgument,
    predictions: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PREDICTIONS...", help="CSV, JSON Lines or Parquet: a file for each run."),
    ] = None,
    interval: IntervalOption = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Score one of the release's baselines instead.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Estimate what a predictor would score on the whole test partition."""
    from aml_compact_pipeline.scoring.benchmark import Benchmark
    from aml_compact_pipeline.scoring.predictions import read_runs
    from aml_compact_pipeline.scoring.score_text import print_score

    if bool(predictions) == (baseline is not None):
        raise UserError("Give either files of predictions or --baseline NAME.")
    benchmark = Benchmark.open(release)
    if baseline is None:
        result = benchmark.score(read_runs(benchmark.cases, predictions or []), interval)
    else:
        result = benchmark.score_baseline(baseline, interval)
    for message in result["warnings"]:
        warn(message)
    (print_json if json else print_score)(result)
