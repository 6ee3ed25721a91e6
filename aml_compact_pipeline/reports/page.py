"""The report: one HTML file that needs no network and no other file."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from aml_compact_pipeline.core import display
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.diagnosis import Grounder
from aml_compact_pipeline.diagnosis.diagnose import diagnose
from aml_compact_pipeline.diagnosis.outcomes import Predictors, reference_of
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.reports import charts, leaderboard
from aml_compact_pipeline.reports.browser import error_browser
from aml_compact_pipeline.reports.investigations import investigations
from aml_compact_pipeline.sampling import design_named
from aml_compact_pipeline.scoring import (
    ALONE_MEANING,
    EVERYTHING,
    FIGURES,
    MODEL,
    Background,
    Benchmark,
    Comparison,
    ends,
    listed,
    point_ends,
    points,
    validation_of,
)

MOST_CASES = 1000
_MOST_TRACES = 500
_IN_DOCUMENT = ("committee", "drift", "fairness")


def write_report(
    release: Release,
    predictors: Predictors,
    path: Path,
    *,
    interval: str | None = None,
    by: str | None = None,
    trained: Sequence[str] = (),
    max_cases: int = MOST_CASES,
    trials: Mapping[str, pd.DataFrame] | None = None,
    home: Home | None = None,
    gate: float | str | None = None,
) -> Comparison:
    """With no predictors, the ensemble or the rules are diagnosed in their place. `trials` are only read."""
    benchmark = Benchmark.of(release, texts=False, gate=gate)
    cases, reference = benchmark.cases, reference_of(release, benchmark.cases)
    titles = {name: f"{name} (yours)" if name in benchmark.baselines else name for name in predictors}
    named = {titles[name]: runs for name, runs in predictors.items()}
    trials = {f"{name} (trial)": run for name, run in (trials or {}).items()}
    backgrounds = {titles[name]: Background(None, None, True) for name in trained}
    rivals = leaderboard.rivals(benchmark, reference.name, alone=not predictors)
    compared = benchmark.compare(named, interval, baselines=rivals, by=by, backgrounds=backgrounds)
    standings = {each.name: each for each in compared.predictors}
    in_order = dict.fromkeys([*(each.name for each in compared.leaderboard.places), *standings])
    own = [standings[name] for name in in_order if standings[name].kind == MODEL]
    baselines = leaderboard.baselines(benchmark, compared)
    scorer = next((each for each in baselines if each.name == reference.name), None)
    scorer_title = benchmark.gating.scorer_title if benchmark.gating else reference.name
    examined = {each.name: named[each.name] for each in own} or {reference.name: [reference.as_run(cases)]}
    grounder, prevalence = Grounder(release, _MOST_TRACES), compared.flag_everything.precision
    # With no predictors, the scores that came with the ledger are the ones to plot.
    ranked = own or [each for each in compared.predictors if each.name == reference.name and each.committee]
    validation = validation_of(benchmark, compared, named, home or Home.default())
    headings = {
        key: each.heading for key in FIGURES for each in compared.figures(key).values() if each.heading
    }
    style = "\n".join(_asset(f"{part}.css") for part in ("report", "investigations", "validation"))
    script = "\n".join(_asset(f"{part}.js") for part in ("report", "investigations"))
    page = (
        _environment()
        .get_template("report.html.jinja")
        .render(
            manifest=release.manifest,
            unit=release.manifest.row_name,
            validation=validation,
            stability=charts.stability_charts(list(validation.subjects.values()) if validation else []),
            headings=headings,
            notes=list(compared.notes(key for key in FIGURES if key not in {*headings, *_IN_DOCUMENT})),
            ranked=ranked,
            cases=len(cases),
            weighted=compared.population > compared.cases,
            reference=reference.name,
            comparison=compared,
            own=own,
            standings=standings,
            rivals=rivals,
            references={
                each.title: leaderboard.references(each, compared, scorer, scorer_title)
                for each in compared.leaderboards
            },
            baselines=baselines,
            pair_groups=leaderboard.pair_groups(compared, benchmark.baselines),
            curve_chart=charts.precision_recall_chart(ranked, prevalence),
            calibration_chart=charts.calibration_chart(ranked, prevalence),
            cost_chart=charts.cost_chart(own, compared.leaderboard),
            diagnosis=diagnose(release, examined, interval=interval, grounder=grounder, home=home, gate=gate),
            browser=error_browser(
                release, examined if own or not trials else {}, max_cases, grounder, trials
            ),
            investigations=investigations(release, named, trials, max_cases),
            trials=trials,
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    try:
        with atomic(path) as scratch:
            scratch.write_bytes(page.encode(errors="replace"))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}. Give --out another place.") from error
    return compared


def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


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
        reach=leaderboard.reach,
        percent=display.percent,
        count=display.count,
        figure=display.figure,
        ends=ends,
        listed=listed,
        points=points,
        point_ends=point_ends,
    )
    environment.globals.update(
        zip=zip, design_named=design_named, Metric=Metric, EVERYTHING=EVERYTHING, ALONE_MEANING=ALONE_MEANING
    )
    return environment
