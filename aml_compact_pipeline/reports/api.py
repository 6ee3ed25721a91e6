"""`report`, for Python and for the command."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aml_compact_pipeline.core.display import html_table
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.threads import limited
from aml_compact_pipeline.release import Release, load_release, outside
from aml_compact_pipeline.reports.page import MOST_CASES, write_report
from aml_compact_pipeline.scoring import Benchmark, Leaderboard, Named, read_with_trials, scorable
from aml_compact_pipeline.scoring import all_saved as every_saved


@dataclass(frozen=True)
class Report:
    """A page that has been written. It can stand wherever a path can."""

    path: Path
    release: str
    predictors: list[str]
    tiers: list[list[str]]
    gated: Leaderboard | None
    verdict: list[str]
    caveats: list[str]

    def __fspath__(self) -> str:
        return str(self.path)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"path": str(self.path), "gated": self.gated and self.gated.to_dict()}

    def _repr_html_(self) -> str:
        row = {"Report": str(self.path), "Predictors": ", ".join(self.predictors) or "the baselines"}
        return html_table(self.release, [row], [*self.verdict, *self.caveats])


def usual_cases(release: Release) -> int:
    """A page is passed around, so it holds no case, answer or replay of a private ledger unless asked."""
    return 0 if release.manifest.source.private else MOST_CASES


@limited()
def report(
    release: Release | str | Path,
    predictors: Named = (),
    out: str | Path = "report.html",
    *,
    interval: str | None = None,
    by: str | None = None,
    trained: str | Sequence[str] = (),
    max_cases: int | None = None,
    gate: float | str | None = None,
    all_saved: bool = False,
) -> Report:
    """Write one offline HTML page: the tiers, differences, a diagnosis and the errors.

    `predictors`, `gate` and `all_saved` are as in `compare`. With no predictor, the page describes the
    release and its baselines.
    A trial is not scored, and its answers can be read and replayed.
    `by` adds figures for each value of a column, and `max_cases` limits the cases that the page holds:
    by default 1,000, or none of a private ledger.
    `trained` names the predictors that trained on labels.
    """
    path = Path(out).expanduser()
    # A forgotten name must not make the report overwrite a file of answers.
    if path.is_dir() or (path.exists() and path.suffix.lower() not in (".html", ".htm")):
        raise UserError(f"{path} exists and is no HTML file. Give --out a name such as report.html.")
    if max_cases is not None and max_cases < 0:
        raise UserError(f"max_cases is {max_cases}. Give 0 or more.")
    opened = release if isinstance(release, Release) else load_release(release)
    max_cases = usual_cases(opened) if max_cases is None else max_cases
    runs, trials = read_with_trials(opened, predictors)
    if all_saved:
        saved, _ = read_with_trials(opened, [each for each in every_saved(opened) if each.name not in runs])
        runs |= {name: saved[name] for name in scorable(Benchmark.of(opened, texts=False, gate=gate), saved)}
    trained = [trained] if isinstance(trained, str) else trained
    if strangers := [name for name in trained if name not in runs]:
        raise UserError(
            f"--trained takes one of your predictors ({some(runs) or 'none'}), not {some(strangers)}."
        )
    compared = write_report(
        opened,
        runs,
        outside(opened, path),
        interval=interval,
        by=by,
        trained=trained,
        max_cases=max_cases,
        trials=trials,
        gate=gate,
    )
    caveats = [*compared.caveats, *compared.warnings]
    return Report(path, opened.title, list(runs), compared.tiers, compared.gated, compared.verdict, caveats)
