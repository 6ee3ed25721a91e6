"""The cases that one question needs, in the order of asking, and which answers to them make a sample."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from aml_compact_pipeline.estimation import Question
from aml_compact_pipeline.evaluation.plain_table import to_score
from aml_compact_pipeline.release import CaseSet, Release, question_of
from aml_compact_pipeline.scoring import Benchmark

GateOption = float | str
"""A share of the rows, or `alerts`."""


def usual_gate(release: CaseSet) -> GateOption | None:
    """The gate that a release states, as `--gate` takes it."""
    return release.gate.option if isinstance(release, Release) and release.gate else None


@dataclass(frozen=True, eq=False)
class Course:
    release: CaseSet
    gate: GateOption | None = None
    """None for a predictor alone."""

    @cached_property
    def benchmark(self) -> Benchmark:
        return Benchmark.open(to_score(self.release))

    @cached_property
    def question(self) -> Question:
        benchmark = self.benchmark
        return question_of(benchmark.release, benchmark.cases, benchmark.sample, self.gate)

    @cached_property
    def order(self) -> list[str]:
        cases = self.release.cases
        asked = self.release.design.in_order(cases) if self.gate is None else cases.iloc[self.question.order]
        return asked["case_id"].tolist()

    @cached_property
    def least(self) -> int:
        """The fewest cases of `order` that can be scored."""
        return self.release.design.least(self.release.cases) if self.gate is None else self.question.looks[0]

    def cut(self, length: int) -> int:
        """The most cases, up to so many, that can be scored. It is 0 if they are too few."""
        if length < self.least:
            return 0
        if self.gate is None:
            return len(self.release.design.first(self.release.cases, length))
        look = self.question.at(length)
        return look.length if look else 0

    def sampled(self, answered: Container[str]) -> list[str]:
        return self.order[: self.cut(len(list(takewhile(answered.__contains__, self.order))))]
