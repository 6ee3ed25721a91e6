"""A model's conversation with the environment, through Inspect: one case, turn by turn, as one reply."""

import re
from dataclasses import dataclass, field
from typing import Any

from inspect_ai.model import ChatMessage, ChatMessageTool, ChatMessageUser, GenerateConfig, Model, ModelOutput
from inspect_ai.tool import ToolCallError

from aml_compact_pipeline.answers import Reply, parse_answer
from aml_compact_pipeline.contexts import TOOLS, estimate_tokens
from aml_compact_pipeline.evaluation.agent import Agent
from aml_compact_pipeline.evaluation.agent_tools import declared_tools
from aml_compact_pipeline.evaluation.confidence import LOGPROBS
from aml_compact_pipeline.evaluation.endings import notes, request
from aml_compact_pipeline.evaluation.environment import Environment
from aml_compact_pipeline.evaluation.server_check import THEN

_REMINDER = "Call a tool to go on, or call submit with your conclusion."
_MOST_REMINDERS = 2
_COUNTS = ("input_tokens", "output_tokens", "reasoning_tokens", "cache_write_tokens")
# The ways in which chat templates write a call. A server's tool parser takes them out of the text.
_WRITTEN_CALL = re.compile(
    r"""(?:name["']?\s*[:=]\s*["']?|<function=|functions\.|<tool_call>\s*|\[TOOL_CALLS\]|^\[?(?=\w+[({]))"""
    rf"({'|'.join(TOOLS)})\b",
    re.MULTILINE,
)


@dataclass
class Conversation:
    agent: Agent
    model: Model
    config: GenerateConfig
    messages: list[ChatMessage] = field(default_factory=list)
    turns: list[Reply] = field(default_factory=list)
    read: list[int | None] = field(default_factory=list)
    """The server's count of each turn's prompt."""
    tokens: int = 0
    reminders: int = 0
    wrote_calls: bool = False
    made_calls: bool = False

    def __post_init__(self) -> None:
        self.case = Environment(self.agent)

    async def hold(self, case_id: str) -> Reply:
        self.messages.append(ChatMessageUser(content=self.case.reset(case_id)))
        while (reply := await self._take_turn()) is None:
            pass
        transcript = self.case.transcript
        if self.agent.confidence == "logprobs" and reply.from_model:
            reply = await self._with_probability(reply, self.agent.closing_prompt(transcript.shown))
        if self.wrote_calls and not self.made_calls:
            reply.fault = "text_calls"
        return reply.model_copy(update=self._spent() | {"transcript": transcript.as_text()})

    async def _take_turn(self) -> Reply | None:
        """What ends the case, if this turn does."""
        tools = declared_tools(self.case.needs_confidence)
        reply, output = await request(self.model, self.messages, self.config, tools)
        self.turns.append(reply)
        if output is None:
            return reply
        calls = output.message.tool_calls or []
        if ending := self._server_cut(reply, output) or self._over_tokens(reply):
            return ending
        self.messages.append(output.message)
        said = "\n".join(filter(None, (reply.reasoning, reply.text)))
        for at, call in enumerate(calls):
            # Some servers leave the marks of gpt-oss's format around a name.
            call.function = call.function.partition("<|")[0].removeprefix("functions.").strip()
            made = self.case(call.function, call.arguments, said="" if at else said, unread=call.parse_error)
            self.made_calls = True
            if self.case.ending:
                return self.case.ending
            error = None if made.ok else ToolCallError("unknown", str(made))
            self.messages.append(
                ChatMessageTool(content=str(made), tool_call_id=call.id, function=call.function, error=error)
            )
        if not calls and (ending := self._without_call(reply, notes(output).get("bad_call"), said)):
            return ending
        if len(self.turns) >= self.agent.most_turns:
            return Reply(ending="over_limit", text=f"It submitted nothing valid in {len(self.turns)} turns.")
        return None

    def _without_call(self, reply: Reply, refused: str | None, said: str) -> Reply | None:
        """A model that writes its verdict has still answered. A call that no server ran is a bad call."""
        written = _WRITTEN_CALL.search(reply.text or said)
        answer = parse_answer(reply.text, self.agent.release.typologies)
        plain = answer.prediction is not None and not answer.guessed
        if not refused and (reply.ending == "cut_short" or (plain and (self.made_calls or not written))):
            return reply
        self.made_calls |= bool(refused)
        self.wrote_calls |= bool(written)
        self.reminders += not refused
        text = _REMINDER
        if refused or written:
            correction = refused or "A call in the text is not run."
            made = self.case(written[1] if written else "unknown", {}, said=said, unread=correction)
            if self.case.ending or self.reminders > _MOST_REMINDERS:
                return Reply(ending="over_limit", text=f"Its calls could not be run. {correction}")
            text = f"{correction} {text}{made.notice}"
        elif self.reminders > _MOST_REMINDERS or len(self.turns) >= self.agent.most_turns:
            return reply
        self.messages.append(ChatMessageUser(content=text))
        return None

    def _server_cut(self, reply: Reply, output: ModelOutput) -> Reply | None:
        # A provider may make several requests for one turn, and bill their sum.
        read = output.input_context_tokens or reply.input_tokens
        self.read.append(None if notes(output).get("bad_call") else read)
        # After a user's message, such as our reminder, chat templates leave out the earlier reasoning.
        before = self.read[-2] if self.messages[-1].role == "tool" else None
        if not (self.agent.check_counts and before and (read := self.read[-1]) and read <= before):
            return None
        text = f"The server cut the conversation: it read {read:,} tokens, after {before:,} a turn before."
        return Reply(
            ending="too_long", text=text, fault="lost_opening" if read < (self.read[0] or 0) else None
        )

    def _over_tokens(self, reply: Reply) -> Reply | None:
        most = self.agent.max_case_tokens
        # A server that counts no tokens must not lift the limit.
        self.tokens += (reply.input_tokens or 0) + (reply.output_tokens or 0) or estimate_tokens(
            " ".join([*(message.text for message in self.messages), reply.text])
        )
        if most and self.tokens > most:
            return Reply(ending="over_limit", text=f"It used more than {most:,} tokens.")
        return None

    async def _with_probability(self, reply: Reply, prompt: str) -> Reply:
        asked, _ = await request(self.model, prompt, self.config.merge(GenerateConfig(**LOGPROBS)))
        self.turns.append(asked)
        if asked.ending == "failed":
            return asked
        return reply.model_copy(update={"probability": asked.probability, "fault": asked.fault})

    def _spent(self) -> dict[str, Any]:
        def given(name: str) -> list[Any]:
            return [value for turn in self.turns if (value := getattr(turn, name)) is not None]

        return {name: sum(given(name)) if given(name) else None for name in _COUNTS} | {
            "reasoning": "\n".join(given("reasoning")) or None,
            "served": THEN.join(dict.fromkeys(given("served"))) or None,
            "sent": next(iter(given("sent")), None),
        }
