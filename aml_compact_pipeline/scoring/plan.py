"""What `plan` reports: the coreset that meets a goal, and what it costs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts import token_counter
from aml_compact_pipeline.core.display import Result
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.estimation import (
    ALPHA,
    ANYTIME,
    ASSURANCE,
    FIXED_LENGTH,
    Forecast,
    forecast_from_trial,
)
from aml_compact_pipeline.release import Labelling, question_of, rebuild_command
from aml_compact_pipeline.sampling import USUAL_GATE, Sampler, sampler_named
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.wording import percent, points, provenance

_GUESSED_RECALL = 0.8


@dataclass(frozen=True)
class Aim:
    """An F1 interval at most `width` wide, or an F1 `difference` established; one of the two."""

    width: float | None = None
    difference: float | None = None
    correlation: float = 0
    """Of the two predictors' flags on benign rows, within a stratum."""
    assurance: float = ASSURANCE
    """The share of draws in which it is to be met."""

    def __post_init__(self) -> None:
        wanted = [value for value in (self.width, self.difference) if value is not None]
        if len(wanted) != 1:
            raise UserError("Give one goal: --width or --difference, as a fraction of F1 such as 0.05.")
        if not 0 < wanted[0] < 1:
            raise UserError(f"The goal is {wanted[0]:g}. Give a fraction between 0 and 1: 0.05 is 5 points.")
        _check_share("--correlation", self.correlation)

    def outcome(self, forecast: Forecast, sampled: np.ndarray) -> dict[str, float]:
        if self.difference is None:
            return {"width": forecast.width(sampled)}
        return {"power": forecast.power(sampled, self.difference, self.correlation)}

    def is_met(self, outcome: dict[str, float]) -> bool:
        return outcome["power"] >= ASSURANCE if self.width is None else outcome["width"] <= self.width


@dataclass(frozen=True)
class Expectation(Result):
    f1: float
    recall: float
    flag_rate: float


@dataclass(frozen=True)
class PlannedSize(Result):
    cases: int
    prompt_tokens: int | None
    width: float | None = None
    power: float | None = None
    benign_ratio: float | None = None


@dataclass(frozen=True, kw_only=True)
class BudgetPlan(Result):
    dataset: str | None
    version: str | None
    simulated: bool | None
    labelling: Labelling | None
    design: str
    interval: str
    confidence: float
    assumption: str | None
    cases: int
    population: int
    gate: float | None
    """The share of rows that the predictor judges, if not all. The forecast and the sizes are of those."""
    goal: Aim
    forecast: Expectation
    tokenizer: str | None
    current: PlannedSize
    needed: PlannedSize
    reachable: bool
    """False if answer noise would defeat the goal even with every row as a case, which is then `needed`."""
    command: str | None
    """What builds the `needed` cases, if these come from a release."""
    caveats: list[str]
    warnings: list[str]

    def to_dict(self) -> dict[str, Any]:
        # The goal that was not asked for is null, and not absent.
        return super().to_dict() | {"goal": vars(self.goal)}


def make_forecast(
    benchmark: Benchmark,
    trial: list[pd.DataFrame],
    flag_rate: float | None,
    recall: float | None,
    interval: str | None,
    gate: float | str | None = None,
) -> Forecast:
    sample, design = benchmark.sample, benchmark.sample.design
    if not isinstance(design, Sampler):
        raise UserError(
            f"These cases have a {design.name} design, which has no budget to change. "
            "Plan on a release that build made."
        )
    if sample.illicit_sampled:
        raise UserError(
            "A plan needs every illicit row to be a case, and here they are sampled or unknown. Plan on a "
            "release without coreset.illicit, reviews or unlabelled test rows. To plan a bank's reviews "
            "instead, give --baseline and the model's name."
        )
    if bool(trial) == (flag_rate is not None) or (trial and recall is not None):
        raise UserError("Give either a trial's predictions, or a guess with --flag-rate and --recall.")
    release = benchmark.release
    question = question_of(release, benchmark.cases, sample, gate)
    if question.behind and not (
        question.counted and question.sample.illicit.any() and question.sample.strata
    ):
        raise UserError(
            "A plan behind a gate needs to know how many rows of each stratum pass it, and both illicit and "
            "benign rows among them. Plan on a release of the staged design, with a share as the gate."
        )
    grown = release.setting("coreset.grown") if release else 0
    design = sampler_named(design.name).for_gate(question.share or USUAL_GATE, grown or 0)
    if flag_rate is None:
        return forecast_from_trial(question, design, trial, benchmark.interval(interval))
    rates = np.full(len(question.sample.strata), _check_share("--flag-rate", flag_rate))
    recall = _check_share("--recall", _GUESSED_RECALL if recall is None else recall)
    return Forecast(question, design, rates, recall, benchmark.interval(interval))


def make_plan(
    benchmark: Benchmark, forecast: Forecast, goal: Aim, tokenizer: str | None = None
) -> BudgetPlan:
    if not forecast.recall:
        raise UserError(
            "This predictor flags no illicit case, so its F1 is 0 at any budget. "
            "Give a larger trial, or a guess with --flag-rate and a --recall above 0."
        )
    if (goal.difference or 0) > forecast.f1:
        raise UserError(
            f"This predictor's F1 would be about {forecast.f1:.3g}, so it cannot lead another by "
            f"{goal.difference:g}. Ask for a smaller difference."
        )
    sample, cases = forecast.sample, benchmark.cases[forecast.question.used]
    ratio = forecast.least_ratio(lambda sampled: goal.is_met(goal.outcome(forecast, sampled)))
    tokens = np.array(list(map(token_counter(tokenizer), cases["prompt"]))) if "prompt" in cases else None

    def size(sampled: np.ndarray, ratio: float | None = None) -> PlannedSize:
        # Each case stands for its share of the stratum's new size, since prompts' lengths differ by stratum.
        copies = np.ones(len(cases))
        copies[~sample.illicit] = (sampled / sample.sampled)[sample.codes]
        spent = None if tokens is None else round(tokens @ copies)
        outcome = goal.outcome(forecast, sampled)
        return PlannedSize(forecast.judged + int(sampled.sum()), spent, **outcome, benign_ratio=ratio)

    stoppable = sample.design.takes_turns and forecast.interval != ANYTIME
    assumptions = [FIXED_LENGTH.format(forecast.interval)] if stoppable else []
    flag_rate = forecast.false_positives / float(sample.population.sum())
    needed, release = size(forecast.sampled(ratio), ratio), benchmark.release
    return BudgetPlan(
        **benchmark.origin,
        labelling=release.manifest.labelling if release else None,
        design=sample.design.name,
        interval=forecast.interval,
        confidence=1 - ALPHA,
        assumption=" ".join(assumptions) or None,
        cases=len(benchmark.cases),
        population=benchmark.sample.rows,
        gate=forecast.question.share,
        goal=goal,
        forecast=Expectation(forecast.f1, forecast.recall, flag_rate),
        tokenizer=tokenizer,
        current=size(sample.sampled),
        needed=needed,
        reachable=needed.power is None or needed.power >= ASSURANCE,
        command=rebuild_command(release.manifest, {"coreset.benign_ratio": ratio}) if release else None,
        caveats=[*assumptions, *benchmark.caveats],
        warnings=[*sample.warnings, *forecast.warnings],
    )


def plan_lines(plan: BudgetPlan) -> list[str]:
    goal, forecast, needed = plan.goal, plan.forecast, plan.needed

    def describe(size: PlannedSize) -> str:
        tokens = "" if size.prompt_tokens is None else f", about {size.prompt_tokens:,} prompt tokens a run"
        if size.width is not None:
            return f"{size.cases:,} cases{tokens}; at most {points(size.width)[1:]} points wide."
        return f"{size.cases:,} cases{tokens}; established in {size.power:.0%} of draws."

    wanted = (
        f"an F1 difference of {100 * goal.difference:g} points established"
        if goal.difference
        else f"an F1 interval at most {100 * (goal.width or 0):g} points wide"
    )
    flags = f"flags {percent(forecast.flag_rate)} of benign rows, with recall {percent(forecast.recall)}"
    if plan.gate:
        flags = (
            f"behind a gate of {100 * plan.gate:g}%, it flags {percent(forecast.flag_rate)} of the benign "
            f"rows and {percent(forecast.recall)} of the illicit ones"
        )
    lines = [
        provenance(vars(plan)),
        f"Predictor: {flags}, so F1 is about {percent(forecast.f1)}.",
        f"Goal: {wanted}, in {goal.assurance:.0%} of draws.",
        f"Now: {describe(plan.current)}",
        f"{'Needed' if plan.reachable else 'With every row'}: {describe(needed)}",
    ]
    if not plan.reachable:
        remedy = "Plan for a larger difference, give each model several --runs, or use more test data."
        lines.append(f"No number of benign cases is enough, because of answer noise. {remedy}")
        return lines + plan.caveats
    if needed.cases <= plan.current.cases:
        # Fewer would leave too little to judge a predictor alone.
        fewer = "" if plan.gate else f"; coreset.benign_ratio={needed.benign_ratio:g} would do"
        lines.append(f"These cases are enough{fewer}.")
    else:
        draw = f"Draw it with benign_ratio={needed.benign_ratio:g}."
        lines.append(f"Build it with: {plan.command}" if plan.command else draw)
        if sampler_named(plan.design).nested:
            lines.append(
                f"It keeps every case of this one, so {needed.cases - plan.current.cases:,} are new."
            )
    if sampler_named(plan.design).ordered:
        option = f"--until-width {goal.width:g}" if goal.width else "--until-decided OTHER"
        option += f" --gate {plan.gate:g}" if plan.gate else ""
        lines.append(f"With {option}, eval stops as soon as the goal is met.")
    return lines + plan.caveats


def _check_share(option: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise UserError(f"{option} is {value:g}. Give a fraction from 0 to 1: 0.8 is 80%.")
    return value
