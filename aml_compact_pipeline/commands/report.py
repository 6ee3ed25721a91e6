"""`aml-compact report`."""

from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.compare import AllOption
from aml_compact_pipeline.commands.diagnose import PredictorsArgument
from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument
from aml_compact_pipeline.commands.score import ByOption, GateOption, IntervalOption
from aml_compact_pipeline.core.console import out, print_json, warn
from aml_compact_pipeline.core.home import Home

_USUAL = Path("report.html")


def command(
    release: ReleaseArgument,
    predictions: PredictorsArgument = None,
    path: Annotated[Path, typer.Option("--out", metavar="FILE", help="The HTML file to write.")] = _USUAL,
    all_saved: AllOption = False,
    gate: GateOption = None,
    interval: IntervalOption = None,
    by: ByOption = None,
    trained: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Mark a predictor that trained on labels.")
    ] = None,
    max_cases: Annotated[
        int | None, typer.Option(min=0, help="The most cases in the page: 1,000, or 0 of a private ledger.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Write one offline HTML page: the tiers, differences, a diagnosis and the errors.

    With no predictions, it describes the release and its baselines.
    """
    from aml_compact_pipeline.release import load_release
    from aml_compact_pipeline.reports import report
    from aml_compact_pipeline.scoring import saved_evaluations

    opened = load_release(release)
    result = report(
        opened,
        predictions or (),
        path,
        interval=interval,
        by=by,
        trained=trained or (),
        max_cases=max_cases,
        gate=gate,
        all_saved=all_saved,
    )
    if not (predictions or all_saved) and saved_evaluations(Home.default(), opened):
        warn("This report leaves out the saved evaluations. To show them, add --all.")
    if json:
        print_json(result.to_dict())
    else:
        out.print(f"Wrote {path} ({result.path.stat().st_size / 1e6:.1f} MB).")
