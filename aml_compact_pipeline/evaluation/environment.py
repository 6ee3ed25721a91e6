"""The environment: open a case, call tools, submit, get a reward.

Our own agent, the MCP server and a trainer all go through it, so they get the same text, limits and
transcripts.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import Any

from aml_compact_pipeline.answers import Reply
from aml_compact_pipeline.contexts import Call, Investigation, ShownTransfer, Submission, Toolbox, Transcript
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.evaluation.agent import FROM_TARGET, Agent, agent_for
from aml_compact_pipeline.evaluation.reward import NO_TEST_REWARD, Reward, open_split, training_row
from aml_compact_pipeline.prompts import AGENT_VARIANTS
from aml_compact_pipeline.release import Release, handed_out

_OVER = "That was one call too many. The case has ended with no answer."


class Environment(Toolbox):
    """One case at a time. TRL makes a tool of every public method but `reset` and `get_reward`: add none."""

    def __init__(
        self, agent: Agent, reward: Reward | None = None, order: Iterator[str] | None = None
    ) -> None:
        self._agent, self._reward, self._order = agent, reward, order
        self._opened: Investigation | None = None
        self.needs_confidence = agent.confidence == "stated"
        self.calls: list[Call] = []
        self.ending: Reply | None = None
        """The answer, once the case is submitted or has passed a limit."""

    def reset(self, case_id: str | None = None, *, drawn: bool | None = False, **row: Any) -> str:
        """Open a case, or else the next that is drawn, and give its prompt. TRL passes a dataset's row."""
        self._opened, self.calls, self.ending = None, [], None
        if case_id is None:
            assert self._order
            case_id, drawn = next(self._order), True
        self._opened, self._case_id, self._drawn = self._agent.open(case_id), case_id, bool(drawn)
        return self._agent.prompt(case_id)

    def __call__(
        self, tool: str, arguments: dict[str, Any], *, said: str = "", unread: str | None = None
    ) -> Call:
        """`said` is what the model wrote before the call, and `unread` the reason if it could not be read."""
        case, most = self._case, self._agent.max_calls
        if self.ending:
            return _refused(tool, "The case is already submitted." if case.submission else _OVER)
        left = most - sum(each != "submit" for each in (tool, *(call.tool for call in self.calls)))
        if unread or left >= 0:
            made = _refused(tool, unread) if unread else case(tool, arguments)
            self.calls.append(made := made.model_copy(update={"said": said}))
        if case.submission:
            self.ending = _submitted(case.submission, self.needs_confidence)
        elif left < 0:
            self.ending = Reply(ending="over_limit", text=f"It asked for more than {most} calls.")
        elif len(self.calls) > most + self._agent.most_turns:
            self.ending = Reply(
                ending="over_limit", text=f"It submitted nothing valid in {len(self.calls)} calls."
            )
        else:
            made.notice = f"\nCalls left: {left}." + " Submit now." * (not left)
        return _refused(tool, _OVER) if self.ending and not case.submission else made

    def get_reward(self) -> float:
        """By default 0 until the case is submitted, since a score counts no answer as not flagged."""
        if self._reward is None:
            raise UserError(NO_TEST_REWARD)
        transcript = self.transcript
        verdict = None if transcript.submission is None else transcript.submission.is_suspicious
        return self._reward.of(self._case_id, verdict, self._drawn, transcript)

    @property
    def shown(self) -> dict[str, ShownTransfer]:
        return self._opened.shown if self._opened else {}

    @property
    def submission(self) -> Submission | None:
        return self._opened.submission if self._opened else None

    @property
    def transcript(self) -> Transcript:
        return self._case.transcript().model_copy(update={"calls": list(self.calls)})

    @property
    def _case(self) -> Investigation:
        if self._opened is None:
            raise UserError("No case is open. Call reset() first.")
        return self._opened


@dataclass(frozen=True)
class Environments:
    """Each call makes an `Environment`. They all share one ledger."""

    _agent: Agent
    _reward: Reward | None
    _seed: int

    def __call__(self) -> Environment:
        # All draw the same cases in step, since GRPO compares rollouts that it takes for the same prompt.
        order = self._reward.draws(self._seed) if self._reward else cycle(self.case_ids)
        return Environment(self._agent, self._reward, order)

    @cached_property
    def case_ids(self) -> list[str]:
        """Shuffled, so that a case's place says nothing of its label."""
        release = self._agent.release
        return handed_out(release, release.cases[["case_id"]])["case_id"].tolist()

    def draw(self, count: int) -> list[dict[str, Any]]:
        """A trainer's dataset, drawn by stake. `reset` adds the text of each prompt."""
        if self._reward is None:
            raise UserError(NO_TEST_REWARD)
        return [training_row(case_id, "") for case_id in self._reward.first(count, self._seed)]


def environment(
    release: Release | str | Path,
    split: str | None = None,
    *,
    variant: str = FROM_TARGET,
    max_calls: int | None = None,
    target_f1: float | None = None,
    evidence: float = 0.0,
    no_answer: float = 0.0,
    seed: int = 0,
) -> Environments:
    """A factory of environments, which is what TRL's `environment_factory` takes.

    `split` is `train` unless you name another, and `test` gives no reward. `target_f1` is the reward's
    threshold, and `evidence` the share by which citing all of the true evidence raises a true flag's reward.
    `no_answer` is the share of its stake that a case loses if it is never submitted.
    """
    opened = open_split(release, split)
    agent = agent_for(opened, with_tools(variant), max_calls)
    assert agent
    # This refuses a release with no ledger, and reads the ledger once, before any thread or fork can.
    agent.open(opened.cases["case_id"][0])
    reward = None if opened.split_name == "test" else Reward(opened, target_f1, evidence, no_answer)
    return Environments(agent, reward, seed)


def with_tools(variant: str) -> str:
    if variant.lower().replace("_", "-") not in AGENT_VARIANTS:
        raise UserError(f"The variant {variant!r} has no tools. Choose from {some(AGENT_VARIANTS)}.")
    return variant


def _refused(tool: str, why: str) -> Call:
    return Call(tool=tool, arguments={}, output=why, ok=False)


def _submitted(submission: Submission, stated: bool) -> Reply:
    """The verdict is kept apart, so that no word of the explanation can be taken for it."""
    pattern = submission.pattern or "none"
    lines = {
        "Conclusion": submission.conclusion,
        "Explanation": submission.explanation,
        "Pattern": pattern,
        "Evidence": " ".join(submission.evidence),
    }
    return Reply(
        text="\n".join(f"{name}: {value}" for name, value in lines.items() if value),
        verdict=json.dumps({"conclusion": submission.conclusion, "pattern": pattern}),
        probability=submission.probability if stated else None,
    )
