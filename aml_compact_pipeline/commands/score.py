"""`aml-compact score`."""

from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, SplitOption
from aml_compact_pipeline.core.console import print_json, warn
from aml_compact_pipeline.core.loading import loading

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
        help="guaranteed, anytime or envelope. Default: guaranteed, but anytime for a sequential "
        "release and envelope for a paper release.",
    ),
]
ByOption = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Add figures for each value of a column, such as typology."),
]
ThresholdOption = Annotated[
    str | None,
    typer.Option(
        metavar="f1|SHARE",
        help="Flag by probability, at the validation split's best F1 or at an alert budget such as 1%.",
    ),
]
GateOption = Annotated[
    str | None,
    typer.Option(
        metavar="SHARE",
        help="The share of rows, highest scores first, that a model judges as a reviewer, such as 0.01; "
        "or alerts. Default: the release's own.",
    ),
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
    gate: GateOption = None,
    by: ByOption = None,
    split: SplitOption = "test",
    threshold: ThresholdOption = None,
    validation: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Validation answers for --threshold, if eval did not save them."),
    ] = None,
    trained: Annotated[bool, typer.Option("--trained", help="Mark it as trained on labels.")] = False,
    json: JsonOption = False,
) -> None:
    """Estimate what a predictor would score on the whole test partition, alone and behind the gate."""
    with loading():
        from aml_compact_pipeline.core.display import print_blocks
        from aml_compact_pipeline.scoring import score

    result = score(
        release,
        predictions or None,
        baseline=baseline,
        interval=interval,
        by=by,
        split=split,
        threshold=threshold,
        validation=validation or None,
        trained=trained,
        gate=gate,
    )
    for message in result.warnings:
        warn(message)
    if json:
        print_json(result.to_dict())
    else:
        print_blocks(result.blocks())
