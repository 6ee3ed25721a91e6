"""A gate, with the predictors that any other is set against behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from aml_compact_pipeline.estimation import Answers, Contest, Entrant, Estimate, Question, Sample
from aml_compact_pipeline.release import Gate
from aml_compact_pipeline.sampling import ALERTS
from aml_compact_pipeline.scoring.wording import EVERYTHING


@dataclass(frozen=True)
class Gating:
    question: Question
    gate: Gate
    baselines: Mapping[str, Entrant]
    rivals: list[list[str]]
    """Groups of baselines. A predictor has to beat the best of each."""
    scorer: str | None
    """The baseline that flags by the gate's own score, at its own threshold."""
    scorer_title: str
    _fixed: dict[tuple[str, int], tuple[Sample, Answers]] = field(default_factory=dict, init=False)

    def contest(self, entrants: Mapping[str, Entrant], interval: str) -> Contest:
        """Of these, the baselines and flagging everything, which are counted once for all contests."""
        own = Contest.on(self.question, entrants, interval)

        def cut(name: str, length: int) -> tuple[Sample, Answers]:
            if name in entrants:
                return own.cut(name, length)
            if (name, length) not in self._fixed:
                look = self.question.at(length) or self.question
                self._fixed[name, length] = look.sample, self._answers(look, name)
            return self._fixed[name, length]

        whole = dict.fromkeys({EVERYTHING, *self.baselines} - set(entrants), self.question.length)
        return replace(own, lengths={**own.lengths, **whole}, cut=cut)

    def passes_all_from(self, score: float) -> bool:
        """Whether every row with this score or a higher one is known to be behind it."""
        cases, behind = self.question.cases, self.question.behind
        if self.gate.chosen_by == ALERTS or not behind:
            return False
        return bool((cases["score"].to_numpy(float)[behind.marks == 1] < score).any())

    def reference(self, name: str, interval: str) -> Estimate:
        return self.question.estimate(self.contest({}, interval).answers(name), interval).stated()

    def _answers(self, look: Question, name: str) -> Answers:
        if name == EVERYTHING:
            return look.everything
        own = self.baselines[name]
        return look.answers(own.flags, baseline=own.baseline)
