"""Telling a model's reasoning from its answer.

Every family of models has markers of its own, so they are known by their form. What is listed here is the
opposite: the few names that are known to hold an answer. A section under any other name is reasoning.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_MARKER = re.compile(
    r"(?=[<\[◁a.#*hf])(?:"
    r"<\|channel\|?>\s?(?P<channel>[a-z]{1,20})"
    r"|(?P<tag><[|｜]?/?[a-z][\w:.▁-]{0,40}+(?: [a-z-]{1,20}+=\"[^\"<>\n]{0,80}+\"){0,5}[|｜]?>"
    r"|◁/?\w{1,40}+▷|\[/?[a-z][a-z_ ]{2,40}+\])"
    # Some servers strip the brackets, and some families were taught a phrase.
    r"|assistantfinal|\.\.\.done thinking\.|\bhere(?: is|'s) my (?:final )?response:"
    r"|^[#* ]{0,8}+final response\b[:*]{0,3})",
    re.IGNORECASE | re.MULTILINE,
)
_THOUGHT = re.compile(r"think|thought|reason|reflect|scratch|analy|inner|draft|\bcot\b")
_OPENING, _CLOSING = {"begin", "start", "open", "prefix"}, {"end", "close", "stop", "suffix"}
_FINAL = {"final", "answer", "response", "solution", "output", "content"}
_TURN = {"im", "turn", "text", "sentence", "endoftext", "eot", "eos", "eom", "return", "assistant", "user"}
_WITHIN_ANSWERS = _FINAL | {
    "conclusion", "verdict", "decision", "classification", "prediction", "label", "result", "explanation",
    "observed", "pattern", "typology", "probability", "confidence", "is", "not", "suspicious", "uncertain",
    "none", "target", "message", "constrain", "box", "json",
    "a", "b", "i", "u", "s", "p", "h", "br", "em", "strong", "span", "font", "mark", "div", "code", "pre",
    "ul", "ol", "li", "table", "thead", "tbody", "tr", "td", "th", "html", "body",
}  # fmt: skip
_GOES_ON = re.compile(r"\s*(?:<[^<>]{1,30}>\s*)?(?:<[|｜])?(?:assistant|model)\b", re.IGNORECASE)
_ROLE = re.compile(r"(?:assistant|model)\b", re.IGNORECASE)
_BLANK = re.compile(r"\s+")
_WORDS_NEXT = re.compile(r"\s*+(?:<[^<>]{1,40}+>\s*+){0,8}+[^<\s]")


class _Marker(NamedTuple):
    does: Literal["open", "close", "answer", "turn", "nothing"]
    name: str = ""
    thought: bool = False
    """Its name says that it marks reasoning."""
    special: bool = False
    """It is a tokenizer's token, which no model writes as part of a sentence."""


_TEXT = _Marker("nothing", "text")
"""What only looks like a marker, and stays in the answer."""
_ANSWER = _Marker("answer")
_MOST_TAGS = 5000


class Visible(NamedTuple):
    text: str
    """The reply with its reasoning blanked out, so that every other character keeps its place."""
    reasoned: bool = False
    """Reasoning was seen to end, so what follows is known to be the answer."""
    wrapped: str = ""
    """The last section under a name that says nothing. It may be a wrapper around the answer."""


def without_thoughts(text: str) -> Visible:
    found = list(_markers(text))
    last_closed = {marker.name: match.start() for match, marker in found if marker.does == "close"}
    last_seen = {marker.name: match.start() for match, marker in found}
    kept: list[tuple[int, int]] = []
    inside: _Marker | None = None
    start, opened_by, reasoned, wrapped = 0, "", False, ""
    first_word = len(text) - len(text.lstrip())
    for match, marker in found:
        if match.start() < start:
            continue
        if inside:
            paired = marker.name == inside.name or (marker.thought and inside.thought)
            # Reserved tokens, such as <unused94> and <unused95>, differ in their number alone.
            closes = marker.does == "close" or (marker.name == inside.name and match[0] != opened_by)
            if not ((paired and closes) or marker.does in ("answer", "turn")):
                continue
            wrapped = "" if inside.thought else text[start : match.start()]
            inside, reasoned = None, True
        elif marker.does == "open" and not _stands_between(marker, match, first_word, last_seen):
            leads = match.start() <= first_word
            if not (
                leads or marker.thought or marker.special or last_closed.get(marker.name, 0) > match.start()
            ):
                continue
            kept.append((start, match.start()))
            inside, opened_by = marker, match[0]
        elif marker.does == "turn" and match.start() > first_word and not _continues(text, match):
            # The turn is over, and what follows is made up.
            return Visible(_only(text, [*kept, (start, match.start())]), reasoned, wrapped)
        elif marker.does == "nothing" or not (marker.thought or _WORDS_NEXT.match(text, match.end())):
            kept.append((start, match.start()))
        else:
            # Some chat templates open the reasoning themselves, so that only its end is in the reply.
            kept, reasoned = [], reasoned or match.start() > first_word
        role = _ROLE.match(text, match.end()) if marker.does == "turn" else None
        start = (role or match).end()
        first_word = blank.end() if (blank := _BLANK.match(text, start)) else start
    return Visible(_only(text, kept if inside else [*kept, (start, len(text))]), reasoned, wrapped)


def _stands_between(
    marker: _Marker, match: re.Match[str], first_word: int, last_seen: dict[str, int]
) -> bool:
    """A lone token in the middle of a reply, such as <|sep|> or <unused95>, parts reasoning from answer."""
    return marker.special and not marker.thought and first_word < match.start() == last_seen[marker.name]


def _continues(text: str, turn: re.Match[str]) -> bool:
    return "assistant" in turn[0].lower() or bool(_GOES_ON.match(text, turn.end()))


def _markers(text: str) -> Iterator[tuple[re.Match[str], _Marker]]:
    tags: dict[str, _Marker] = {}
    for match in _MARKER.finditer(text):
        if channel := match["channel"]:
            yield match, _ANSWER if channel.lower() == "final" else _Marker("open", "channel", True, True)
        elif not (tag := match["tag"]):
            yield match, _ANSWER
        else:
            # No family has many markers, so past these only a model's babble is left out.
            if tag not in tags and len(tags) < _MOST_TAGS:
                tags[tag] = _tag(tag)
            if (marker := tags.get(tag, _TEXT)) is not _TEXT:
                yield match, marker


def _tag(tag: str) -> _Marker:
    lower = tag.lower()
    words = re.findall("[a-z]+", lower if tag[0] == "[" else lower.partition(" ")[0])
    opens, closes = not _OPENING.isdisjoint(words), not _CLOSING.isdisjoint(words)
    names = [
        word for word in words if word not in _OPENING and word not in _CLOSING and word not in ("of", "id")
    ]
    left, right = tag[1] in "|｜", tag[-2] in "|｜"
    numbered = re.search(r"[a-z_]{4}\d+>", lower) is not None
    special = left or right or tag[0] == "◁" or numbered or (bool(names) and (opens or closes))
    closes |= "/" in tag[:3] or (right and not left)
    thought = bool(_THOUGHT.search(lower))
    # Square brackets also hold asides, such as "[see the end of the list]".
    if tag[0] == "[" and not (tag.isupper() or (" " not in tag and (thought or closes))):
        return _TEXT
    if not thought and _TURN.issuperset(names):
        return _Marker("turn") if special or "eos" in names else _TEXT
    if not thought and _WITHIN_ANSWERS.issuperset(names):
        if not special:
            return _TEXT
        return _Marker("answer" if _FINAL.issuperset(names) and not closes else "nothing")
    return _Marker("close" if closes else "open", " ".join(names), thought, special)


def _only(text: str, spans: list[tuple[int, int]]) -> str:
    parts, end = [], 0
    for start, stop in spans:
        parts += ["\n" * (start - end), text[start:stop]]
        end = stop
    return "".join(parts)
