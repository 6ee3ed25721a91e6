"""Asking until an interval is narrow enough, or a comparison is decided."""

import math
import time
from bisect import bisect_left
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np

from aml_compact_pipeline.core.console import err, warn
from aml_compact_pipeline.core.display import Result
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.estimation import Look, Metric, Outlook, Seen, Watch
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.evaluation.plain_table import to_score
from aml_compact_pipeline.evaluation.runs import Runs, asking_order
from aml_compact_pipeline.release import CaseSet, census
from aml_compact_pipeline.scoring import Benchmark, money, read_one, saved_evaluations

# A look comes each time the run has grown by 2%, and the slower forecast each time it has grown by a third.
_GROWTH, _LEAST_STEP, _LOOKS_A_FORECAST = 0.02, 16, 15
_SECONDS_A_LINE = 10

Stop = Literal["reached", "out_of_reach", "max_cases", "max_cost", "all_cases"]


@dataclass(frozen=True)
class GoalResult(Result):
    until_width: float | None
    until_decided: str | None
    reached: bool | None
    """Null where only a limit was given."""
    stopped_by: Stop
    cases: int
    width: float | None
    """Of the interval for F1."""
    difference: Metric | None
    """F1 less the other predictor's, with its interval."""
    cases_needed: int | None
    """A forecast, for a goal that was not reached and that some number of cases would reach."""
    statement: str


class Pursuit:
    """The looks lie at fixed lengths, so a run that was killed stops where it would have stopped."""

    def __init__(self, release: CaseSet, options: Options) -> None:
        width, other, max_cases = options.until_width, options.until_decided, options.max_cases
        if width is not None and other is not None:
            raise UserError("Give --until-width or --until-decided, and not both.")
        if width is not None and not 0 < width < 1:
            raise UserError(f"--until-width is a fraction, such as 0.05 for 5 points, and not {width:g}.")
        if release.split_name != "test":
            raise UserError(
                f"The {release.split_name} split is scored only when whole. Leave out --until-width, "
                "--until-decided and --max-cases, or try --limit."
            )
        if not release.design.ordered:
            command = release.rebuilt_with({"coreset.design": "sequential", "coreset.benign_ratio": 40})
            raise UserError(
                "A run can stop on its results only under the sequential design, and these cases have a "
                f"{release.design.name} one." + (f" Build one: {command}" if command else "")
            )
        benchmark = Benchmark.open(to_score(release))
        self._unknown = benchmark.sample.unknown
        self.watch = Watch(release.cases, benchmark.sample.stratification.lines if self._unknown else None)
        if max_cases is not None and max_cases < self.watch.least:
            raise UserError(
                f"A score needs the first {self.watch.least:,} cases. Raise --max-cases, or try --limit."
            )
        self.width, self.other, self.limited = width, other, options.capped
        self.most = min(max_cases or self.watch.total, self.watch.total)
        self.rival = None if other is None else _rival(release, benchmark, other)
        self.line = ""
        self._grid = [self.watch.least]
        while self._grid[-1] < self.most:
            step = max(int(self._grid[-1] * _GROWTH), _LEAST_STEP)
            self._grid.append(min(self._grid[-1] + step, self.most))
        self._out_of_reach = self._passed_rival = False
        self._printed = -np.inf

    @property
    def has_goal(self) -> bool:
        return self.width is not None or self.rival is not None

    def lengths(self, saved: int) -> list[int]:
        return self._grid[bisect_left(self._grid, min(saved, self.most)) :]

    def look(self, runs: Runs) -> bool:
        """Whether to stop. With a limit of the user's own, a goal out of reach is only a warning."""
        seen = _seen(runs)
        look = self.watch.look(seen, self.rival)
        self.line = self._describe(look)
        if not err.is_terminal and time.monotonic() > self._printed + _SECONDS_A_LINE:
            self._printed = time.monotonic()
            err.print(self.line)
        if self._reached(look):
            return True
        if self.rival and look.cases > len(self.rival) and not self._passed_rival:
            self._passed_rival = True
            warn(
                f"{self.other} stopped at {len(self.rival):,} cases, so only this side narrows from here on."
            )
        due = look.cases in self._grid[_LOOKS_A_FORECAST:-1:_LOOKS_A_FORECAST]
        if self.has_goal and due and not self._out_of_reach and not (outlook := self._outlook(seen)).in_reach:
            self._out_of_reach = True
            if self.limited:
                warn(f"The goal is out of reach of {self.most:,} cases. {self._remedy(outlook, runs)}")
        return self._out_of_reach and not self.limited

    def result(self, runs: Runs, spent_up: bool) -> GoalResult:
        seen = _seen(runs)
        look = self.watch.look(seen, self.rival)
        reached = self._reached(look)
        stop: Stop
        if reached:
            stop, why = "reached", "The goal is reached."
        elif spent_up:
            stop, why = "max_cost", "Stopped at --max-cost."
        elif look.cases == self.watch.total:
            stop, why = "all_cases", "Every case is asked."
        elif look.cases >= self.most:
            stop, why = "max_cases", "Stopped at --max-cases."
        else:
            stop, why = "out_of_reach", f"Stopped early, and --max-cases {self.most} would go on."
        outlook = self._outlook(seen) if self.has_goal and not reached else None
        if outlook:
            how = "not reached" if outlook.in_reach else "out of reach"
            why += f" The goal is {how}. {self._remedy(outlook, runs)}"
        return GoalResult(
            until_width=self.width,
            until_decided=self.other,
            reached=reached if self.has_goal else None,
            stopped_by=stop,
            cases=look.cases,
            width=float(look.width),
            difference=look.difference,
            cases_needed=outlook.cases if outlook else None,
            statement=f"{self._describe(look)}. {why}",
        )

    def _reached(self, look: Look) -> bool:
        return bool(look.decided if self.rival else self.width is not None and look.width <= self.width)

    def _outlook(self, seen: Seen) -> Outlook:
        return self.watch.outlook(seen, width=self.width, rival=self.rival, limit=self.most)

    def _describe(self, look: Look) -> str:
        if lead := look.difference:
            ends = f"{100 * lead.low:+.1f} to {100 * lead.high:+.1f}"
            figure = (
                f"{ends} points" if math.isnan(lead.value) else f"{100 * lead.value:+.1f} points ({ends})"
            )
            return f"{look.cases:,} cases: F1 {figure} against {self.other}"
        f1 = look.estimate.f1
        ends = f"{100 * f1.low:.1f} to {100 * f1.high:.1f}"
        figure = f"{ends}%" if math.isnan(f1.value) else f"{f1.value:.1%} ({ends})"
        return f"{look.cases:,} cases: F1 {figure}, {100 * look.width:.1f} points wide"

    def _remedy(self, outlook: Outlook, runs: Runs) -> str:
        if failed := sum(record.ending == "failed" for record in runs):
            return f"Failed requests ({failed:,}) widen the interval, and the same command asks them again."
        if outlook.cases is None and self._unknown:
            return f"No number of cases reaches it while {self._unknown:,} test rows have no known outcome."
        if outlook.cases is None:
            noise = " More --runs of each model shrink the noise of their answers." * (self.rival is not None)
            return f"If the answers go on as so far, no number of cases reaches it.{noise}"
        remedy = f"If the answers go on as so far, it takes about {outlook.cases:,} cases"
        costs = [cost for record in runs if runs.prices and (cost := runs.prices.of(record)) is not None]
        if costs:
            remedy += f", costing about {money(fmean(costs) * outlook.cases * len(runs.numbers))} in all"
        if self.rival and len(self.rival) < outlook.cases <= self.watch.total:
            return (
                f"{remedy}, from both. {self.other} has answered {len(self.rival):,}: repeat its eval "
                f"with --max-cases {outlook.cases}, in place of any --until option."
            )
        if outlook.cases <= self.watch.total or not outlook.benign_ratio:
            return f"{remedy}."
        command = runs.release.rebuilt_with({"coreset.benign_ratio": outlook.benign_ratio})
        how = f" The saved answers carry over to: {command}" if command else ""
        return f"{remedy}, and this release has {self.watch.total:,}.{how}"


def _seen(runs: Runs) -> Seen:
    cases = runs.order[: runs.length()]
    readings = [
        [replies[case_id].read(runs.typologies) for case_id in cases] for replies in runs.replies.values()
    ]
    return Seen(
        np.array([[reading.prediction == 1 for reading in run] for run in readings]),
        np.array([[reading.status == "error" for reading in run] for run in readings]),
    )


def _rival(release: CaseSet, benchmark: Benchmark, other: str) -> Seen:
    """A baseline, a saved evaluation, or files of predictions."""
    known, lines = {}, None
    if baseline := benchmark.baselines.get(other):
        tables, known = benchmark.baseline(other), baseline.exact or baseline.labelled or {}
        lines = census.baseline_lines(benchmark.sample.census.table, other)
    else:
        saved = {} if benchmark.release else saved_evaluations(Home.default(), release)
        tables = read_one(release.cases, benchmark.release, saved.get(other, other), texts=False)
    order = asking_order(release)[: min(map(len, tables))]
    tables = [table.set_index("case_id").loc[order] for table in tables]
    return Seen(
        np.array([table["prediction"].to_numpy(float, na_value=0) == 1 for table in tables]),
        np.array([table["status"].eq("error").to_numpy(bool) for table in tables]),
        known.get("precision"),
        known.get("recall"),
        lines,
        fixed=baseline is not None,
    )
