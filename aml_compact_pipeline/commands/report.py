"""`aml-compact report`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.diagnose import PredictorsArgument
from aml_compact_pipeline.commands.options import ReleaseArgument
from aml_compact_pipeline.commands.score import IntervalOption
from aml_compact_pipeline.core.console import out, warn
from aml_compact_pipeline.core.errors import UserError


def command(
    release: ReleaseArgument,
    path: Annotated[Path, typer.Option("--out", metavar="FILE", help="The HTML file to write.")],
    predictions: PredictorsArgument = None,
    interval: IntervalOption = None,
    max_cases: Annotated[int, typer.Option(min=0, help="The most cases in the browser of errors.")] = 1000,
) -> None:
    """Write one offline HTML page: leaderboard, paired differences, diagnosis and errors.

    With no predictions, it describes the release and its baselines.
    """
    from aml_compact_pipeline.core.home import Home
    from aml_compact_pipeline.evaluation.store import saved_evaluations
    from aml_compact_pipeline.release.locate import load_release
    from aml_compact_pipeline.reports.page import write_report
    from aml_compact_pipeline.scoring.predictions import read_predictors

    # A forgotten name must not make the report overwrite a file of answers.
    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        raise UserError(f"{path} exists and is no HTML file. Give --out a name such as report.html.")
    opened = load_release(release)
    predictors = read_predictors(opened.cases, predictions or [])
    if not predictors and (saved := saved_evaluations(Home.default(), opened)):
        arguments = (f"{name}={','.join(map(str, paths))}" for name, paths in saved.items())
        warn(f"This report leaves out the saved evaluations. To show them, add: {shlex.join(arguments)}")
    write_report(opened, predictors, path, interval=interval, max_cases=max_cases)
    out.print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB).")
