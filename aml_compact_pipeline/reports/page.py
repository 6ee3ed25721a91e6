"""The report: one HTML file that needs no network and no other file."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.diagnosis import wording
from aml_compact_pipeline.diagnosis.diagnose import diagnose
from aml_compact_pipeline.diagnosis.hybrids import TRIAGE_CAVEAT
from aml_compact_pipeline.diagnosis.outcomes import Predictors, reference_of, run_of
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.reports.browser import error_browser
from aml_compact_pipeline.reports.leaderboard import comparison, leaderboard
from aml_compact_pipeline.scoring.comparison_text import comparison_notes
from aml_compact_pipeline.scoring.wording import (
    caveats,
    ends,
    established_word,
    margin_points,
    point_ends,
    points,
)


def write_report(
    release: Release,
    predictors: Predictors,
    path: Path,
    *,
    interval: str | None = None,
    max_cases: int = 1000,
) -> None:
    """With no predictors, the ensemble or the rules are diagnosed in their place."""
    reference, manifest = reference_of(release), release.manifest
    examined = predictors or {reference.name: [run_of(release.cases, reference.flagged)]}
    board = leaderboard(release, predictors, interval)
    diagnosis = diagnose(release, examined, interval=interval)
    style, script = (
        files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
        for name in ("report.css", "report.js")
    )
    page = (
        _environment()
        .get_template("report.html.jinja")
        .render(
            manifest=manifest,
            unit=manifest.unit,
            weighted=bool((release.cases["ht_weight"] > 1).any()),
            population=board[0]["population"],
            has_predictions=bool(predictors),
            reference=reference.name,
            board=board,
            caveats=list(dict.fromkeys(note for row in board for note in caveats(row))),
            comparison=comparison(release, predictors, interval),
            diagnosis=diagnosis,
            browser=error_browser(release, examined, max_cases),
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    with atomic(path) as scratch:
        scratch.write_bytes(page.encode(errors="replace"))


def _along(value: float, low: float, high: float) -> float:
    """A value's place on a scale, in percent of its length."""
    return round(100 * (value - low) / (high - low), 2) if high > low else 0.0


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update(
        along=_along,
        percent=wording.rate,
        count=wording.count,
        figure=wording.figure,
        ends=ends,
        points=points,
        margin=margin_points,
        point_ends=point_ends,
    )
    environment.globals.update(
        zip=zip,
        comparison_notes=comparison_notes,
        established_word=established_word,
        OVERLAP=wording.OVERLAP,
        CONCENTRATION=wording.CONCENTRATION,
        TRIAGE_CAVEAT=TRIAGE_CAVEAT,
    )
    return environment
