"""From what a model wrote to a verdict and a typology, in time linear in its length.

Reasoning is set aside, and the lines or the JSON that the prompt asks for are tried. Only then is there a
guess, which the answer records.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from aml_compact_pipeline.answers.prose import Verdict, guessed_typology, guessed_verdict, plain_words
from aml_compact_pipeline.answers.thoughts import without_thoughts

PARSER_VERSION = 2
"""Raised whenever the same reply could be read otherwise."""


class Answer(NamedTuple):
    prediction: int | None = None
    status: str | None = None
    """Why there is no prediction."""
    typology: str | None = None
    guessed: bool = False
    """The verdict was read from other wording than the prompt asks for."""
    probability: float | None = None
    """The chance of laundering that the answer states."""


class _Asked(NamedTuple):
    """What stands in the asked-for form."""

    verdict: Verdict
    offset: int
    pattern: str | None
    probability: str = ""
    opens: bool = True
    """Nothing comes before it."""
    settled: bool = True
    """Nothing around it makes it look like a draft."""


_VERDICTS: dict[str, Verdict] = {
    "suspicious": "illicit",
    "not suspicious": "benign",
    "uncertain": "abstained",
}
_VERDICT = "|".join(_VERDICTS)
_LINE = re.compile(
    r"^[-*#>\d. \t]{0,12}+(?:observed )?(conclusion|explanation|pattern|probability)\*{0,2}:[* \t]{0,8}+(.*)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)
_JSON_VERDICT = re.compile(rf'"conclusion"\s{{0,9}}:\s{{0,9}}"({_VERDICT})"', re.IGNORECASE | re.ASCII)
_SECOND_THOUGHT = re.compile(
    r"(?:^|[.!?] )\W{0,4}+(?:but )?(?:wait|correction|actually|on (?:second|reflection|closer)"
    r"|(?:final|revised|overall) (?:answer|verdict|conclusion|decision)|verdict)\b|\\boxed|<answer>",
    re.IGNORECASE | re.MULTILINE,
)
_PROBABILITY = re.compile(
    r"[~≈ ]{0,2}(\d{1,3}(?:[.,]\d{1,20})?|\.\d{1,20})(e-\d\d?)? ?(%?)(?![.,]?\d| ?[-–/] ?\d| to |\w)"
)
_STATED = re.compile(r"\bprobability[\"*]{0,2} ?[:=][\"* ]{0,4}(.{0,40})", re.IGNORECASE)


def parse_answer(text: str | None, typologies: Sequence[str], *, cut_short: bool = False) -> Answer:
    """Read an answer. `cut_short` says that the token limit ended it, so musing does not count."""
    text = text or ""
    # The strings of a JSON answer may hold anything, markers too.
    if asked := _asked_json(text):
        return _answer(asked.verdict, asked, text, typologies, guessed=False)
    visible, reasoned, wrapped = without_thoughts(text)
    unwrapped = not cut_short and not visible.strip() and _is_whole_answer(wrapped)
    visible = wrapped if unwrapped else visible
    # A chat template may have opened the reasoning, and then nothing in the reply marks it.
    may_be_reasoning = cut_short and not reasoned
    asked = _asked_json(visible) or _asked_lines(visible)
    if asked and may_be_reasoning and not (asked.opens and asked.settled):
        asked = None
    if asked and asked.settled:
        return _answer(asked.verdict, asked, visible, typologies, guessed=unwrapped)
    words = plain_words(visible)
    verdict = guessed_verdict(words, cut_short=cut_short, may_be_reasoning=may_be_reasoning)
    if verdict := verdict or (asked.verdict if asked else None):
        agreed = asked if asked and asked.verdict == verdict else None
        return _answer(verdict, agreed, visible, typologies, guessed=not (agreed and agreed.opens))
    return Answer(status="overrun" if cut_short else "unparsed" if words else "empty")


def verdict_offset(text: str) -> int | None:
    """Where the verdict's first word starts in a reply that has the asked-for form."""
    asked = _asked_json(text)
    if not asked:
        visible = without_thoughts(text).text
        asked = _asked_json(visible) or _asked_lines(visible)
    return asked.offset if asked else None


def _answer(
    verdict: Verdict, asked: _Asked | None, text: str, typologies: Sequence[str], *, guessed: bool
) -> Answer:
    stated = asked.probability if asked and asked.probability else ["", *_STATED.findall(text)][-1]
    answer = Answer(guessed=guessed, probability=_probability(stated))
    if verdict == "abstained":
        return answer._replace(status=verdict)
    if verdict == "benign":
        return answer._replace(prediction=0)
    pattern = asked.pattern if asked else None
    if pattern not in typologies or pattern == "none":
        pattern = guessed_typology(plain_words(f"Pattern: {pattern}" if pattern else text), typologies)
    return answer._replace(prediction=1, typology=pattern)


def _asked_json(text: str) -> _Asked | None:
    body = text.strip().removeprefix("```").removeprefix("json").removesuffix("```").strip()
    if not body.startswith("{") or not (found := _JSON_VERDICT.search(text)):
        return None
    verdict = _VERDICTS[found[1].lower()]
    try:
        fields = {key.lower(): value for key, value in json.loads(body, strict=False).items()}
    except json.JSONDecodeError as error:
        # An object that was cut short still holds the verdict that opens it.
        torn = error.msg.startswith("Unterminated") or error.pos == len(body)
        return (
            _Asked(verdict, found.start(1), None) if torn and _JSON_VERDICT.match(body[1:].lstrip()) else None
        )
    except (ValueError, RecursionError):
        return None
    if fields.get("conclusion") != found[1]:
        return None
    pattern = fields.get("pattern")
    return _Asked(
        verdict,
        found.start(1),
        pattern if isinstance(pattern, str) else None,
        str(fields.get("probability", "")),
    )


def _asked_lines(text: str) -> _Asked | None:
    lines = list(_LINE.finditer(text))
    conclusions = [line for line in lines if line[1].lower() == "conclusion"]
    said = {line[2].rstrip("*. \t\r").lower() for line in conclusions}
    if len(said) != 1 or (verdict := _VERDICTS.get(said.pop())) is None:
        return None
    last, values = conclusions[-1], {line[1].lower(): line[2].strip() for line in lines}
    alone = len(values) == 1 and bool(text[last.end() :].strip())
    return _Asked(
        verdict,
        last.start(2),
        values.get("pattern"),
        values.get("probability", ""),
        opens=not text[: lines[0].start()].strip(),
        settled=not alone and not _SECOND_THOUGHT.search(text, last.end()),
    )


def _is_whole_answer(text: str) -> bool:
    """Whether it is the asked-for form and no more, as reasoning never is."""
    fields = re.sub(r"<(conclusion|explanation|pattern)>[^<]*</\1>", "", text)
    return "conclusion" in text.lower() and (bool(_asked_json(text)) or not _LINE.sub("", fields).strip())


def _probability(stated: str) -> float | None:
    if not (number := _PROBABILITY.match(stated)):
        return None
    value = float(number[1].replace(",", ".") + (number[2] or "")) / (100 if number[3] else 1)
    return value if value <= 1 else None
