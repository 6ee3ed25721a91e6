"""Asking until an interval is narrow enough, or a comparison is decided."""

import math
import time
from bisect import bisect_left
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from aml_compact_pipeline.core.console import err, warn
from aml_compact_pipeline.core.display import Result
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home, is_dataset_name
from aml_compact_pipeline.estimation import Entrant, Goal, Look, Metric, Outlook
from aml_compact_pipeline.evaluation.advice import eval_command
from aml_compact_pipeline.evaluation.course import Course, usual_gate
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.scoring import find_saved, money, read_one, saved_evaluations

USUAL_CEILING = 20_000
"""The most cases that are made for a goal, unless the user gives a limit."""
# A forecast is slow, so under the sequential design it comes each time the run has grown by a third.
_LOOKS_A_FORECAST = 15
_SECONDS_A_LINE = 10

Stop = Literal["reached", "out_of_reach", "max_cases", "max_cost", "all_cases", "other_stopped"]


@dataclass(frozen=True)
class GoalResult(Result):
    until_width: float | None
    until_decided: str | None
    gate: float | None
    """The share of the gate behind which the goal is set, or null for the predictor alone."""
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
    command: str | None
    """What to run next, where something would help."""


class Pursuit:
    """The looks lie at fixed lengths, so a run that was killed stops where it would have stopped."""

    def __init__(self, runs: Runs, options: Options) -> None:
        self.runs, self.options, course = runs, options, runs.course
        self.total = len(course.order)
        self.most = course.cut(options.max_cases or self.total)
        self.ceiling = options.max_cases or (math.inf if options.capped else max(USUAL_CEILING, self.total))
        rival = _rival(course, options.until_decided) if options.until_decided else None
        self.goal = Goal(course.question, options.until_width, rival)
        self.line = ""
        self.no_more = ""
        """Why more cases could not be made."""
        self._grid = [*(length for length in course.question.looks if length < self.most), self.most]
        self._rival_cases = self.total
        if rival:
            if not (look := course.question.reached(rival.answered)):
                raise UserError(self._rival_lacks())
            self._rival_cases = look.length
        self._aim: float | None = None
        self._warned = False
        self._printed = time.monotonic()

    def lengths(self) -> list[int]:
        return self._grid[bisect_left(self._grid, min(self.runs.course.cut(self.runs.length()), self.most)) :]

    def look(self) -> bool:
        """Whether to stop. With a limit of the user's own, a goal out of reach is only a warning."""
        own = self.runs.entrant()
        look = self.goal.look(own)
        self.line = self._describe(look)
        if not err.is_terminal and time.monotonic() > self._printed + _SECONDS_A_LINE:
            self._printed = time.monotonic()
            err.print(self.line)
        if self.goal.met(look):
            return True
        if look.cases > self._rival_cases:
            if self._aim is None:
                self._aim = self.goal.outlook(own).within(self.ceiling) or 0
                warn(f"{self.options.until_decided} stopped at {self._rival_cases:,} cases.")
            return look.cases >= self._aim and not self.options.capped
        due = look.cases in self._grid[_LOOKS_A_FORECAST:-1:_LOOKS_A_FORECAST]
        if not (self.options.has_goal and due) or self._warned:
            return False
        outlook = self.goal.outlook(own)
        if not self.options.capped:
            return not outlook.within(self.total)
        if not outlook.within(self.ceiling):
            self._warned = True
            warn(f"The goal is out of reach of {self.most:,} cases. {self._forecast(outlook)}")
        return False

    def cases_wanted(self) -> int | None:
        """How many the goal is likely to take, if that is within the limit and more than the release has."""
        own = self.runs.entrant()
        if not (self.options.has_goal and self.goal.question.reached(own.answered)):
            return None
        aim = self.goal.outlook(own).within(self.ceiling)
        return aim if aim and aim > self.total and self._can_have(aim) else None

    def result(self, spent_up: bool) -> GoalResult | None:
        """None if the answers are too few for the goal's question."""
        own, options = self.runs.entrant(), self.options
        if not self.goal.question.reached(own.answered):
            return None
        look = self.goal.look(own)
        reached = self.goal.met(look)
        stop: Stop
        if reached:
            stop, why = "reached", "The goal is reached."
        elif spent_up:
            stop, why = "max_cost", "Stopped at --max-cost."
        elif look.cases > self._rival_cases:
            stop, why = "other_stopped", f"{options.until_decided} has answered {self._rival_cases:,}."
        elif self.most <= look.cases < self.total:
            stop, why = "max_cases", "Stopped at --max-cases."
        elif look.cases == self.total:
            stop, why = "all_cases", "Every case is asked."
        else:
            stop, why = "out_of_reach", "Stopped early."
        outlook, command = self.goal.outlook(own) if options.has_goal and not reached else None, None
        if outlook:
            how = "not reached" if outlook.within(self.ceiling) and not self.no_more else "out of reach"
            advice, command = self._advice(outlook, own, stop)
            parts = [why, f"The goal is {how}.", self._forecast(outlook), self.no_more, advice]
            why = " ".join(filter(None, parts)) + (f"\n  {command}" if command else "")
        return GoalResult(
            until_width=options.until_width,
            until_decided=options.until_decided,
            gate=self.goal.question.share,
            reached=reached if options.has_goal else None,
            stopped_by=stop,
            cases=look.cases,
            width=float(look.width),
            difference=look.difference,
            cases_needed=outlook.cases if outlook else None,
            statement=f"{self._describe(look)}. {why}",
            command=command,
        )

    def _describe(self, look: Look) -> str:
        opening = f"{look.cases:,} cases: F1 {'alone' if self.runs.gate is None else 'behind the gate'}"
        if lead := look.difference:
            ends = f"{100 * lead.low:+.1f} to {100 * lead.high:+.1f}"
            figure = (
                f"{ends} points" if math.isnan(lead.value) else f"{100 * lead.value:+.1f} points ({ends})"
            )
            return f"{opening} {figure} against {self.options.until_decided}"
        f1 = look.estimate.f1
        ends = f"{100 * f1.low:.1f} to {100 * f1.high:.1f}"
        figure = f"{ends}%" if math.isnan(f1.value) else f"{f1.value:.1%} ({ends})"
        return f"{opening} {figure}, {100 * look.width:.1f} points wide"

    def _forecast(self, outlook: Outlook) -> str:
        runs, sample = self.runs, self.goal.question.whole
        if failed := sum(record.ending == "failed" for record in runs):
            return f"Failed requests ({failed:,}) widen the interval, and the same command asks them again."
        if outlook.cases is None and sample.unknown:
            return f"No number of cases reaches it while {sample.unknown:,} test rows have no known outcome."
        if not runs.release.design.ordered:
            return f"The {runs.release.design.name} design has a fixed size, so no more cases are made."
        if outlook.cases is None:
            noise = " More --runs of each model shrink the noise of their answers." * bool(self.goal.rival)
            return f"If the answers go on as so far, no number of cases reaches it.{noise}"
        said = f"If the answers go on as so far, it takes about {outlook.cases:,} cases"
        costs = [cost for record in runs if runs.prices and (cost := runs.prices.of(record)) is not None]
        if costs:
            said += f", costing about {money(fmean(costs) * outlook.cases * len(runs.numbers))} in all"
        return f"{said}."

    def _advice(self, outlook: Outlook, own: Entrant, stop: Stop) -> tuple[str, str | None]:
        """Words, and the command that they lead to."""
        release, options, name = self.runs.release, self.options, self.runs.store.name
        other, needed, words, command = str(options.until_decided), outlook.cases, [], None
        goal = {key: getattr(options, key) for key in ("gate", "until_width", "until_decided", "max_cost")}
        if (gate := usual_gate(release)) and options.gate is None:
            behind = replace(self.goal, question=Course(release, gate).question)
            if behind.met(behind.look(own)):
                words.append(f"With --gate {gate}, these answers reach it already")
                command = eval_command(release, name, **goal | {"gate": gate})
        if stop == "other_stopped" and outlook.within(self.ceiling):
            words.append(f"To go on, {other} must answer the same cases")
            limits = {"gate": options.gate, "max_cases": options.max_cases}
            command = eval_command(release, other, until_decided=name, **limits) if self._is_saved() else None
        elif needed and needed > self.ceiling and stop != "max_cost" and self._can_have(needed):
            # A forecast is rough, and a limit just short of a look would buy nothing.
            command = eval_command(release, name, **goal, max_cases=math.ceil(1.5 * needed))
            words.append("To go on, give a higher --max-cases")
        return ". ".join(words) + (":" if command else ".") * bool(words), command

    def _can_have(self, cases: int) -> bool:
        """Whether both predictors could answer so many. A file has no answers to new cases."""
        rival = self.goal.rival
        if rival and rival.baseline is None and not self._is_saved():
            return cases <= self._rival_cases
        return cases <= self.total or not self.no_more

    def _is_saved(self) -> bool:
        other = str(self.options.until_decided)
        return is_dataset_name(other) and find_saved(Home.default(), self.runs.release, other) is not None

    def _rival_lacks(self) -> str:
        other = str(self.options.until_decided)
        command = self._is_saved() and eval_command(self.runs.release, other, gate=self.options.gate)
        return (
            f"{other} has answered too few cases for this question. If it was asked behind a gate, give the "
            "same --gate here." + (f" Or ask it the rest first:\n  {command}" if command else "")
        )


def _rival(course: Course, other: str) -> Entrant:
    """A baseline, a saved evaluation, or files of predictions."""
    benchmark = course.benchmark
    if other in benchmark.baselines:
        return benchmark.baseline_entrant(other)
    plain = benchmark.release is None and is_dataset_name(other)
    saved = saved_evaluations(Home.default(), course.release) if plain else {}
    runs = read_one(benchmark.cases, benchmark.release, saved.get(other, other), texts=False)
    return benchmark.entrant(runs)
