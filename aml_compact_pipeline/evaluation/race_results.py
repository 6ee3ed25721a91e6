"""What `eval --all` gives: the cost before, and the leaderboard after."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Any, Self

from aml_compact_pipeline.core.display import NOTHING, Block, Figure, TextTable, Title
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.advice import reference
from aml_compact_pipeline.evaluation.course import Course, usual_gate
from aml_compact_pipeline.evaluation.results import Asked, DryRun, Evaluation
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.release import Release, gate_named
from aml_compact_pipeline.scoring import Comparison, money

_COSTS = {"input_cost": "Cost of input", "expected_cost": "Likely cost", "max_cost": "Greatest cost"}


class Finish(StrEnum):
    """Why a predictor was asked no further."""

    SETTLED = "settled"
    BEHIND = "behind"
    ALL_CASES = "all_cases"
    MAX_CASES = "max_cases"
    MAX_COST = "max_cost"
    OWN_RULE = "own_rule"
    TRIAL = "trial"
    FAILED = "failed"


_WORDS = {
    Finish.SETTLED: "its tier is settled",
    Finish.BEHIND: "out of the first places",
    Finish.ALL_CASES: "every case is asked",
    Finish.MAX_CASES: "at max_cases",
    Finish.MAX_COST: "at max_cost",
    Finish.OWN_RULE: "by its own rule",
    Finish.TRIAL: "a trial, not ranked",
    Finish.FAILED: "FAILED",
}


@dataclass(frozen=True)
class Outcome:
    name: str
    predictor: str
    cases: int
    spending: Asked
    stopped_by: Finish
    error: str | None

    @classmethod
    def of(cls, runs: Runs, spending: Asked, stopped_by: Finish, error: str | None) -> Self:
        return cls(runs.store.name, runs.label, len(runs.replies[1]), spending, stopped_by, error)

    @staticmethod
    def total(spendings: Iterable[Asked]) -> Asked:
        """Its cost is that of the models that have prices."""
        each = list(spendings)
        costs = [own.spent for own in each if own.spent is not None]
        return replace(sum(each, Asked()), spent=sum(costs) if costs else None)

    def to_dict(self) -> dict[str, Any]:
        own = asdict(self)
        return own.pop("spending") | own

    def cells(self) -> dict[str, str]:
        return {
            "Predictor": self.name,
            "Answered": f"{self.cases:,}",
            "Asked now": f"{self.spending.asked:,}",
            "Cost now": _money(self.spending.spent),
            "Stopped": _WORDS[self.stopped_by],
        }


@dataclass(frozen=True)
class RaceResult(Figure):
    about: dict[str, Any]
    outcomes: list[Outcome]
    comparison: Comparison | None
    report_command: str

    @classmethod
    def of(cls, course: Course, outcomes: list[Outcome], comparison: Comparison | None) -> Self:
        release = course.release
        assert isinstance(release, Release)
        split, gate, where = release.split_name, course.gate, reference(release)
        # Of a release from the Hub, --all would give the results that are published there.
        at_home = release.folder.is_relative_to(Home.default().releases)
        names = ["--all"] if at_home or not comparison else [each.name for each in comparison.predictors]
        words = ["aml-compact", "report" if split == "test" else "compare", where, *names]
        if gate and not (gate == usual_gate(release) and course.benchmark.ranks_behind_gate):
            words += ["--gate", str(gate)]
        words += ["--split", split] * (split != "test")
        return cls(_about(course), outcomes, comparison, " ".join(words))

    @property
    def got_worse(self) -> list[str]:
        checked = self.comparison.regressions if self.comparison else None
        return [each.sentence for each in checked or () if each.worse]

    @property
    def spending(self) -> Asked:
        return Outcome.total(each.spending for each in self.outcomes)

    @property
    def failed(self) -> list[str]:
        return [each.name for each in self.outcomes if each.error]

    def to_dict(self) -> dict[str, Any]:
        ranked = self.comparison.to_dict() if self.comparison else {"tiers": []}
        models = [each.to_dict() for each in self.outcomes]
        return ranked | self.about | asdict(self.spending) | {"models": models, "failed_models": self.failed}

    def blocks(self) -> Iterator[Block]:
        yield TextTable.of((each.cells() for each in self.outcomes), "Answers")
        unpriced = sum(each.spending.spent is None for each in self.outcomes)
        partly = f" The cost leaves out {unpriced} with no price." * (0 < unpriced < len(self.outcomes))
        yield from ("", f"{self.spending}{partly}")
        if found := self.comparison:
            yield Title(found.title)
            yield from found.leaderboard.tables()
            yield from ("", *found.verdict, "", *found.meanings(), *found.caveats)
            yield f"For more: {self.report_command}"


@dataclass(frozen=True)
class RacePlan(Figure):
    """The most that a race may ask, which it does if no place is settled early."""

    about: dict[str, Any]
    models: dict[str, DryRun]
    least_requests: int
    question: str

    @classmethod
    def of(cls, course: Course, plans: Mapping[str, Evaluation], least: int) -> Self:
        gate = gate_named(course.benchmark.release, course.gate)
        question = f"{len(course.order):,} cases" + (f" behind the gate, {gate.title}" if gate else "")
        models = {name: each.dry_run for name, each in plans.items() if each.dry_run}
        return cls(_about(course), models, least, question)

    def total(self, name: str) -> float | None:
        """None unless it is known for every predictor that has something to ask."""
        values = [getattr(each, name) for each in self.models.values() if each.requests]
        return None if None in values else sum(values)

    def to_dict(self) -> dict[str, Any]:
        totals = {name: self.total(name) for name in ("requests", "input_tokens", *_COSTS)}
        models = [{"name": name, **asdict(each)} for name, each in self.models.items()]
        return (
            self.about | totals | {"dry_run": True, "least_requests": self.least_requests, "models": models}
        )

    def blocks(self) -> Iterator[Block]:
        def row(name: str, figures: Mapping[str, Any]) -> dict[str, str]:
            counts = {"Requests": figures["requests"], "Input tokens": figures["input_tokens"]}
            costs = {title: _money(figures[key] or None) for key, title in _COSTS.items()}
            return {"Predictor": name} | {title: f"{value:,}" for title, value in counts.items()} | costs

        yield f"Dry run on {self.question}. Nothing was asked."
        rows = [row(name, asdict(each)) for name, each in self.models.items()]
        yield TextTable.of([*rows, row("All", self.to_dict())], "At the most")
        yield ""
        if not self.total("requests"):
            yield "Every place is settled or at its limit, so there is nothing to ask."
            return
        yield (
            f"The race makes at least {self.least_requests:,} requests, and drops each predictor once its "
            "place is settled."
        )
        if any(each.requests_per_case > 1 for each in self.models.values()):
            yield "An agent makes several requests for a case, and only its first is counted here."
        if self.total("input_cost") is None:
            yield "For the cost, give each model input_price and output_price, for a million tokens."
        elif self.total("max_cost") is None:
            yield "Output costs more. With max_tokens, the greatest cost is shown too."


def _about(course: Course) -> dict[str, Any]:
    release = course.release
    names = {"dataset": release.dataset, "version": release.version, "split": release.split_name}
    return names | {"gate": course.question.share}


def _money(amount: float | None) -> str:
    return NOTHING if amount is None else money(amount)
