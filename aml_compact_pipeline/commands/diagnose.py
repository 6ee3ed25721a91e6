from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument
from aml_compact_pipeline.commands.score import IntervalOption
from aml_compact_pipeline.core.console import print_json

PredictorsArgument = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[[NAME=]FILE[,FILE]]...",
        help="Predictions, or a saved evaluation's name. Files without a NAME are grouped by predictor.",
    ),
]


def command(
    release: ReleaseArgument,
    predictions: PredictorsArgument = None,
    interval: IntervalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show why predictors fail: error overlap, over-prediction, typologies, grounding, hybrids and shortcuts.

    With no files, it takes the release's saved evaluations.
    """
    from aml_compact_pipeline.core.display import print_blocks
    from aml_compact_pipeline.core.home import Home
    from aml_compact_pipeline.diagnosis import given_or_saved
    from aml_compact_pipeline.diagnosis.diagnose import diagnose
    from aml_compact_pipeline.release import load_release

    opened = load_release(release)
    result = diagnose(opened, given_or_saved(Home.default(), opened, predictions), interval=interval)
    if as_json:
        print_json(result.to_dict())
    else:
        print_blocks(result.blocks())
