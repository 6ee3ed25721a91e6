"""`aml-compact score`."""

from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption
from aml_compact_pipeline.core.console import print_json, warn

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
        help="guaranteed, anytime, envelope or model. Default: guaranteed, but anytime for a sequential "
        "release and envelope for a paper release.",
    ),
]
ByOption = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Add figures for each value of a column, such as typology."),
]


def command(
    release: CasesArgument,
    predictions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PREDICTIONS...",
            help="A saved evaluation's name, or a CSV, JSON Lines or Parquet file for each run.",
        ),
    ] = None,
    interval: IntervalOption = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="Score one of the release's baselines instead.")
    ] = None,
    by: ByOption = None,
    json: JsonOption = False,
) -> None:
    """Estimate what a predictor would score on the whole test partition."""
    from aml_compact_pipeline.scoring.api import score
    from aml_compact_pipeline.scoring.score_text import print_score

    result = score(release, predictions or None, baseline=baseline, interval=interval, by=by)
    for message in result.warnings:
        warn(message)
    if json:
        print_json(result.to_dict())
    else:
        print_score(result)
