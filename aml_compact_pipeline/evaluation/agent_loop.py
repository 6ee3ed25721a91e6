"""One case on Inspect's `react` loop, within its limits, as one reply."""

import json
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from inspect_ai.agent import Agent as InspectAgent
from inspect_ai.agent import AgentState, AgentSubmit, agent, react
from inspect_ai.dataset import Sample
from inspect_ai.log import transcript as inspect_transcript
from inspect_ai.log._samples import active_sample, sample_active
from inspect_ai.model import ChatMessage, ChatMessageTool, ChatMessageUser, GenerateConfig, Model, ModelOutput
from inspect_ai.tool import Tool, ToolCall
from inspect_ai.util import LimitExceededError

from aml_compact_pipeline.contexts import Call, Investigation, Submission, estimate_tokens
from aml_compact_pipeline.evaluation.agent_tools import declared_tools, inspect_tools
from aml_compact_pipeline.evaluation.confidence import LOGPROBS, probability_of
from aml_compact_pipeline.evaluation.endings import request
from aml_compact_pipeline.scoring import Reply, parse_answer

if TYPE_CHECKING:
    from aml_compact_pipeline.evaluation.agent import Agent

_REMINDER = "Call a tool to go on, or call submit with your conclusion."
_MOST_REMINDERS = 2
_COUNTS = ("input_tokens", "output_tokens", "reasoning_tokens")


@dataclass
class Conversation:
    agent: "Agent"
    case: Investigation
    model: Model
    config: GenerateConfig
    turns: list[Reply] = field(default_factory=list)
    lookups: int = 0
    tokens: int = 0
    reminders: int = 0
    ending: Reply | None = None
    """What ended the case, unless `submit` did."""
    asked: list[tuple[ToolCall, str]] = field(default_factory=list)
    """Each call that was let through, with what the model wrote before it."""

    async def hold(self, prompt: str) -> Reply:
        # Inspect would declare the tools strict, and a strict tool may have no optional argument.
        if hasattr(self.model.api, "strict_tools"):
            self.model.api.strict_tools = False
        *tools, submit = inspect_tools(self.case, lenient=True, footer=self._calls_left)
        # One attempt only: a second is granted by the scorer, and so would tell the label.
        loop = react(
            prompt=None,
            tools=tools,
            model=_turns_of(self),
            attempts=1,
            submit=AgentSubmit(tool=submit, keep_in_messages=True),
            on_continue=self._go_on,
        )
        state = AgentState(messages=[ChatMessageUser(content=prompt)])
        try:
            async with _within_a_sample(self.model):
                state = await loop(state)
        except LimitExceededError as limit:  # one of `inspect eval`'s own
            self.ending = Reply(ending="over_limit", text=str(limit))
        transcript = self.case.transcript().model_copy(update={"calls": self._calls(state.messages)})
        reply = _submitted(self.case.submission) if self.case.submission else self.ending
        assert reply is not None
        if self.agent.confidence == "stated" and self.case.submission:
            reply.probability = self.case.submission.probability
        if self.agent.confidence == "logprobs" and reply.from_model:
            reply = await self._with_probability(reply, self.agent.closing_prompt(transcript.shown))
        return reply.model_copy(update=self._spent() | {"transcript": transcript.as_text()})

    async def take_turn(self, state: AgentState) -> AgentState:
        tools = declared_tools(self.case.needs_confidence)
        reply, output = await request(self.model, state.messages, self.config, tools)
        self.turns.append(reply)
        self.ending = self._over_limit(state.messages, reply, output) if output else reply
        if self.ending or not output:
            # With no call to make, the loop asks `_go_on`, which stops it.
            state.output = ModelOutput.from_content(str(self.model), "")
            return state
        said = "\n".join(filter(None, (reply.reasoning, reply.text)))
        self.asked += [(call, "" if at else said) for at, call in enumerate(output.message.tool_calls or [])]
        state.output = output
        state.messages.append(output.message)
        return state

    def _over_limit(self, messages: list[ChatMessage], reply: Reply, output: ModelOutput) -> Reply | None:
        calls, limits = output.message.tool_calls or [], self.agent
        self.lookups += sum(call.function != "submit" for call in calls)
        # A server that counts no tokens must not lift the limit.
        self.tokens += (reply.input_tokens or 0) + (reply.output_tokens or 0) or estimate_tokens(
            " ".join([*(message.text for message in messages), reply.text])
        )
        # After a user's message, such as our reminder, chat templates leave out the earlier reasoning.
        before = self.turns[-2].input_tokens if messages[-1].role == "tool" else None
        if limits.check_counts and before and reply.input_tokens and reply.input_tokens <= before:
            counts = f"it read {reply.input_tokens:,} tokens, after {before:,} in the turn before"
            return Reply(ending="too_long", text=f"The server cut the conversation: {counts}.")
        if self.lookups > limits.max_calls:
            return Reply(ending="over_limit", text=f"It asked for more than {limits.max_calls} calls.")
        if limits.max_case_tokens and self.tokens > limits.max_case_tokens:
            return Reply(ending="over_limit", text=f"It used more than {limits.max_case_tokens:,} tokens.")
        return None

    async def _go_on(self, state: AgentState) -> bool | str:
        if self.ending:
            return False
        last, called = self.turns[-1], bool(state.output.message.tool_calls)
        out_of_turns = len(self.turns) >= self.agent.most_turns
        if not called and (out_of_turns or self._is_final(last)):
            self.ending = last
        elif out_of_turns:
            self.ending = Reply(
                ending="over_limit", text=f"It submitted nothing valid in {len(self.turns)} turns."
            )
        self.reminders += not called
        return not self.ending and (called or _REMINDER)

    def _is_final(self, reply: Reply) -> bool:
        """A model that writes its verdict in place of submitting it has still answered."""
        answer = parse_answer(reply.text, self.agent.release.manifest.typologies)
        plain = answer.prediction is not None and not answer.guessed
        return plain or reply.ending == "cut_short" or self.reminders == _MOST_REMINDERS

    def _calls_left(self) -> str:
        left = self.agent.max_calls - self.lookups
        return "" if self.case.submission else f"\nCalls left: {left}." + " Submit now." * (not left)

    def _calls(self, messages: list[ChatMessage]) -> list[Call]:
        """The case's own calls, and among them those that Inspect could not parse or had no tool for."""
        made, calls = iter(self.case.calls), []
        results = (message for message in messages if isinstance(message, ChatMessageTool))
        for (asked, said), result in zip(self.asked, results, strict=False):
            if result.error and result.error.type == "parsing":
                call = Call(
                    tool=asked.function, arguments=asked.arguments, output=result.error.message, ok=False
                )
            else:
                call = next(made)
            calls.append(call.model_copy(update={"said": said}))
        return calls

    async def _with_probability(self, reply: Reply, prompt: str) -> Reply:
        asked, output = await request(self.model, prompt, self.config.merge(GenerateConfig(**LOGPROBS)))
        self.turns.append(asked)
        if asked.ending == "failed":
            return asked
        return reply.model_copy(update={"probability": output and probability_of(output)})

    def _spent(self) -> dict[str, Any]:
        counts = {
            name: [n for turn in self.turns if (n := getattr(turn, name)) is not None] for name in _COUNTS
        }
        thoughts = "\n".join(turn.reasoning for turn in self.turns if turn.reasoning)
        spent = {name: sum(each) if each else None for name, each in counts.items()}
        return spent | {"reasoning": thoughts or None, "sent": self.turns[0].sent if self.turns else None}


def _within_a_sample(model: Model) -> AbstractAsyncContextManager[object]:
    """`react` runs only inside a sample. `inspect eval` has opened one, but `eval` keeps its own records."""
    if sample_active():
        return nullcontext()
    return active_sample(
        task="cases", log_location="", model=str(model), sample=Sample("", id=1), epoch=1, eval_id="",
        sample_uuid=uuid4().hex, transcript=inspect_transcript(), fails_on_error=False,
        message_limit=None, token_limit=None, cost_limit=None, time_limit=None, working_limit=None,
    )  # fmt: skip


@agent(name="investigator")
def _turns_of(conversation: Conversation) -> InspectAgent:
    async def turn(state: AgentState, tools: list[Tool]) -> AgentState:
        """Ask the model for its next calls.

        Args:
            state: The conversation so far.
            tools: Those that the loop will run. The model is sent their full schemas instead.
        """
        return await conversation.take_turn(state)

    return turn


def _submitted(submission: Submission) -> Reply:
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
    )
