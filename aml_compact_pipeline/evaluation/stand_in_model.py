"""The `stand-in/` models: fixed rules that answer as a model would, for trying things out."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inspect_ai.model import GenerateConfig, Logprob, Logprobs, ModelAPI, ModelOutput, ModelUsage, TopLogprob

from aml_compact_pipeline.answers import CONCLUSIONS
from aml_compact_pipeline.contexts import TARGET_MARK, Followed, Follower, Hop, Tolerance, estimate_tokens
from aml_compact_pipeline.core.currencies import UNITS_PER_DOLLAR
from aml_compact_pipeline.core.errors import UserError

_HEADER = "Transfers (time from the target, sender>receiver"
_LINE = re.compile(r"^(?P<time>0|[+-]\w+) (?P<sender>A\d+)>(?P<receiver>A\d+) (?P<rest>.*)$", re.MULTILINE)
_PERIOD = re.compile(
    r"^This period: (?:received \d+ for ([\d.]+)[^,\n]*(?:, )?)?(?:sent \d+ for ([\d.]+))?", re.MULTILINE
)
_RECENT_HOURS = 96
_HOURS = {"d": 24, "h": 1, "m": 1 / 60, "s": 1 / 3600}
ALMOST_WHOLE_AND_SOON = Tolerance(kept=0.03, hours=6, strays=2)


@dataclass(frozen=True)
class TargetSigns:
    amount: str
    ach: bool
    new_pair: bool
    other_ach: bool
    """Either account has a recent ACH transfer with a third."""
    value: float
    like_sized: int
    """How many of those transfers are within three times the target's value."""
    target: Hop
    lines: list[Hop]

    @classmethod
    def read(cls, prompt: str) -> "TargetSigns | None":
        """From the prompt's last case, in the focused, valued or compact format."""
        _, header, case = prompt.rpartition(_HEADER)
        lines = list(_LINE.finditer(case)) if header else []
        target = next((line for line in lines if line["rest"].endswith(TARGET_MARK)), None)
        if target is None:
            return None
        # The valued format names a line's payment format only where it differs from the target's.
        valued = re.search(r"^Target: (\S+)", case, re.MULTILINE)
        ach = ", format unless ACH)" in case if valued else " ACH" in target["rest"]
        pair = target["sender"], target["receiver"]
        earlier = any(line.group("sender", "receiver") == pair for line in lines[: lines.index(target)])
        others = [
            line["rest"]
            for line in lines
            if len({line["sender"], line["receiver"]} - set(pair)) == 1
            and line["sender"] != line["receiver"]
            and _hours(line["time"]) <= _RECENT_HOURS
        ]
        by_ach = [_value(rest) for rest in others if " ACH" in rest or (valued and ach and " " not in rest)]
        value = _value(target["rest"])
        listed = list(map(_line, lines))
        return cls(
            amount=valued[1] if valued else target["rest"].split()[0],
            ach=ach,
            new_pair=" is a new pair" in case if valued else not earlier,
            other_ach=bool(by_ach),
            value=value,
            like_sized=sum(value / 3 <= each <= 3 * value for each in by_ach),
            target=listed[lines.index(target)],
            lines=listed,
        )

    @cached_property
    def trail(self) -> Followed:
        return Follower(self.lines).trail(self.target, ALMOST_WHOLE_AND_SOON)

    def flows(self, least: int) -> bool:
        return self.ach and self.new_pair and self.value >= 1000 and self.like_sized >= least


def _value(rest: str) -> float:
    number = re.match(r"\d+(?:\.\d+)?", rest)
    return float(number[0]) if number else 0.0


def _hours(time: str) -> float:
    return sum(int(count) * _HOURS[unit] for count, unit in re.findall(r"(\d+)([dhms])", time))


def _line(line: re.Match[str]) -> Hop:
    """An amount that is written with its currency is turned into dollars."""
    after = line["rest"].partition(" ")[2]
    rate = next((rate for currency, rate in UNITS_PER_DOLLAR.items() if after.startswith(currency)), 1)
    hours = _hours(line["time"]) * (-1 if line["time"].startswith("-") else 1)
    return Hop(hours, _value(line["rest"]) / rate, line["sender"], line["receiver"])


def _money(signs: TargetSigns) -> float:
    return 0.8 if signs.trail.passes_twice else 0.05 if any(signs.trail) else 0.01


def _rules(signs: TargetSigns) -> float:
    if signs.ach and signs.new_pair:
        return 0.8 if signs.other_ach else 0.3
    return 0.05 if signs.ach or signs.new_pair else 0.01


# The probabilities are round figures that rank the cases. They are fitted to nothing.
_PROBABILITIES: dict[str, Callable[[TargetSigns], float]] = {
    "rules": _rules,
    "naive": lambda signs: 0.6 if signs.new_pair else 0.1,
    "format": lambda signs: 0.6 if signs.ach else 0.1,
    "flows": lambda signs: 0.8 if signs.flows(1) else 0.1,
    "cautious": lambda signs: 0.9 if signs.flows(5) else 0.1,
    "money": _money,
    "large": lambda signs: 0.6 if signs.value >= 20_000 else 0.1,
}


class StandInRules(ModelAPI):
    def __init__(self, model_name: str, *arguments: Any, **options: Any) -> None:
        if model_name not in _PROBABILITIES:
            raise UserError(f"The stand-ins are {', '.join(f'stand-in/{name}' for name in _PROBABILITIES)}.")
        super().__init__(model_name)

    async def generate(self, input: Any, tools: Any, tool_choice: Any, config: GenerateConfig) -> ModelOutput:
        prompt = input[-1].text
        if tools or (judged := _judge(self.model_name, prompt)) is None:
            raise UserError(
                "A stand-in reads only a case of transfers in the focused, valued or compact format, and "
                "calls no tools. stand-in/rules also reads a party's period. Use a language model for these "
                "prompts."
            )
        probability, reason = judged
        text = _answer(prompt, reason, probability)
        output = ModelOutput.from_content(self.model_name, text)
        read, written = estimate_tokens(prompt), estimate_tokens(text)
        output.usage = ModelUsage(input_tokens=read, output_tokens=written, total_tokens=read + written)
        if config.logprobs:
            output.choices[0].logprobs = _logprobs(text, probability)
        return output


def _judge(name: str, prompt: str) -> tuple[float, str] | None:
    """The probability and its reason, or None for a case that the stand-in cannot read."""
    if signs := TargetSigns.read(prompt):
        reason = _trail(signs) if name == "money" else _pair(signs)
        return _PROBABILITIES[name](signs), f"the target of {signs.amount} {reason}"
    if name != "rules" or not (flows := _PERIOD.findall(prompt)):
        return None
    received, sent = (float(each or 0) for each in flows[-1])
    passed_on = received >= 5000 and received / 2 <= sent <= received
    return 0.8 if passed_on else 0.1, f"it received {received:.0f} and sent {sent:.0f}"


def _pair(signs: TargetSigns) -> str:
    return "goes to a new pair" if signs.new_pair else "goes to a known pair"


def _trail(signs: TargetSigns) -> str:
    accounts = round(signs.trail.before + signs.trail.after) + signs.trail.beside
    return f"is part of a sum that passes on almost whole through {accounts} of the accounts"


def _answer(prompt: str, reason: str, probability: float) -> str:
    answer: dict[str, object] = {
        "conclusion": CONCLUSIONS[probability > 0.5],
        "explanation": f"A fixed rule, and no language model: {reason}.",
        "pattern": "none",
    }
    if re.search(r'^"?probability"?:', prompt, re.IGNORECASE | re.MULTILINE):
        answer["probability"] = probability
    if "one JSON object" in prompt:
        return json.dumps(answer)
    return "\n".join(f"{key.capitalize()}: {value}" for key, value in answer.items())


def _logprobs(text: str, probability: float) -> Logprobs:
    chances = {"Suspicious": math.log(probability), "Not": math.log(1 - probability)}
    before, verdict, after = text.partition("Suspicious" if probability > 0.5 else "Not")
    both = [TopLogprob(token=token, logprob=logprob) for token, logprob in chances.items()]
    opening = Logprob(token=verdict, logprob=chances[verdict], top_logprobs=both)
    return Logprobs(content=[Logprob(token=before, logprob=0), opening, Logprob(token=after, logprob=0)])
