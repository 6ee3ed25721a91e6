"""Guessing the verdict and the typology of an answer that is not in the form that was asked for.

A wrong guess would be scored as the model's opinion, so text that does not commit itself gives none.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal

Verdict = Literal["illicit", "benign", "abstained"]

_REACH = 3000
"""A guess reads this many characters at each end of an answer, and after its last heading."""

_ILLICIT = r"(?:suspicious|illicit|fraudulent|(?:money[ -])?laundering)"
_BENIGN = r"(?:(?:not|non-? ?|un)suspicious|benign|legitimate|licit|normal(?! (?:for|to|that)\b))"
_UNSURE = (
    r"(?:uncertain|unsure|unclear|unknown|undetermined|indeterminate|inconclusive|abstain"
    r"|not (?:sure|certain)|(?:insufficient|not enough) (?:information|evidence|data)"
    r"|(?:cannot|can not|unable to)(?: be)? (?:determined?|tell|say|decide|assess|help|assist))"
)
_DEGREE = (
    r"(?:(?:very|highly|most|likely|probably|possibly|potentially|clearly|definitely|indeed|actually|still"
    r"|mildly|moderately|somewhat|sufficiently|enough|necessarily|leaning|on balance,?|overall,?"
    r"|therefore|particularly|inherently|considered|deemed|classified|flagged|to|be|as|an?|part of) ){0,5}"
)
_NEGATION = r"(?:not|no|unlikely|nothing)[ -](?:(?:\w+ )?(?:evidence|signs?|indications?|indicative) of )?"
_CLAIM = rf"{_DEGREE}(?P<negated>{_NEGATION})?{_DEGREE}(?:(?P<benign>{_BENIGN})|{_ILLICIT})\b"
# A verdict's word is no verdict in a copy of the prompt's choices, or as the start of a longer phrase.
_NO_VERDICT = re.compile(
    rf" ?(?:[|/]|,? ?or\b|vs\b) ?(?:$|not\b|{_ILLICIT}|{_BENIGN}|{_UNSURE})| ?\?"
    r"| (?:(?:activity|patterns?|transactions?|transfers?) )?(?:is|are|was|were|would|means|looking)\b"
    r"(?! (?:detected|present|found|observed|evident|identified))"
    r"| \w+ (?:have|has|often|usually|can|may|involves?)\b|-looking\b| explanations?\b(?! ?:)"
)
# Where a verdict ends and its reasons begin.
_CLAUSE_END = (
    r" ?(?:$|[\n.,;!])| (?:because|due|based|given|as|since|with|here|in|from|even|although|though|despite"
    r"|but|and|explanation ?:|pattern ?:)(?!\w)"
)
# "Laundering risk is low" opens with the opposite of what it says.
_DISMISSED = re.compile(
    r"(?: (?:activity|patterns?|indicators|risk|likelihood))?(?: (?:is|are|was|were) | ?[:=] ?| )"
    r"(?:(?:very )?(?:unlikely|(?<!suspicious )(?<!illicit )low)|no|none|false|absent|ruled out"
    rf"|not (?:detected|present|found|observed|evident|apparent|identified|indicated|supported))"
    rf"(?:{_CLAUSE_END})| - (?:no|false) ?(?:$|[\n.])"
)
_DENIAL = re.compile(r"\b(?:not|cannot|no|unlikely|absent|unproven|ruled out)\b")

_HEADING = (
    r"\b(?:final |overall |revised )?"
    r"(?P<name>conclusion|verdict|answer|decision|classification|prediction|label|assessment|result)"
    r"(?: ?[:=|-]| ?\n| is\b:?)[\s|>-]{0,12}"
)
_NOT_ITS_OWN = re.compile(r"\b(?:opposite|alternative|other|contrary|competing|wrong|naive|tempting) $")
_FLAG = r"(?:^|,|\bis (?:it |this )?) ?(?:suspicious|illicit|laundering) ?[:=?] ?(true|yes|1|false|no|0)\b"
_YES_NO = r"(true|yes|1|false|no|0) ?(?:$|[,!]|(?<!\d)\.|- )"
_RETRACTION = r"(?:^|[.!?] )(?:but )?(?:wait|correction|on second thoughts?)\b"
_SECOND_THOUGHT = rf"{_RETRACTION}|(?:^|[.!?] )(?:but )?(?:actually|on (?:reflection|closer \w+))\b"
_EXPLANATION = r"\bexplanation ?[:\n](?:(?s:(?!\bexplanation ?[:\n]).)*?(?=\n[\d. -]*pattern\b)|.*)"
_SUBJECT = (
    r"(?:\b(?:this|that|the|target|marked|subject) (?:\w+ )?(?:transaction|transfer|payment|activity|case"
    r"|account|node)(?: (?:from|between) \w+ (?:to|and) \w+| \w{1,3}\d+| marked (?:as )?\w+(?: \w+){0,2}?)?"
    r"|\bit|\bthis)"
)
_STATEMENT = re.compile(
    rf"(?:{_SUBJECT} (?P<denied>does not |cannot |should not )?(?:should |can )?"
    r"(?:is|be|looks?|appears?|seems?)"
    rf"|\bi (?:would )?(?P<declined>(?:do )?not )?(?:classify|flag|consider|find|label) {_SUBJECT})"
    rf" {_CLAIM}"
)
_SUPPOSED = re.compile(
    r"\b(?:if|whether|unless|why|when|not (?:think|believe|mean|say)|cannot|no evidence)\b"
)
_TURNING = re.compile(
    r"\b(?:at first|initially|however|wait|let me|let us|let s|okay|hmm+|maybe|draft"
    r"|(?:i|we) (?:need|should))\b"
)
_FIELDS = "conclusion|explanation|(?:observed )?pattern|probability"
_OPENING = re.compile(
    r"(?:json\n|(?:(?:sure|certainly)[,.!] )?here(?: is| s) (?:my|the) (?:answer|analysis|assessment)"
    r".{0,40}\n)?"
    rf"[\d. |-]*(?:final )?(?:(?:{_FIELDS}|verdict|answer|suspicious)(?: ?[:=|-]\s?|\n)"
    r"|(?:not )?suspicious(?:$|[.,!]))"
)
_SUMMING_UP = re.compile(r"\b(?:therefore|thus|hence|overall|so|in (?:conclusion|summary)|conclude)\b")
# Having answered, a base model goes on to make up the next example, with a verdict of its own.
_RUNNING_ON = re.compile(
    r"\A(conclusion\b(?:.*\n){1,6}?pattern\b.*)\n(?:example ?\d*:?\n|transfers time from the target)(?s:.*)"
)
_TYPOLOGY_HEADING = (
    r"(?m)(^[\d. >-]*(?:final |revised )?)?\b(?:pattern|typology)(?: type| observed| name)?"
    r"(?: ?[:=|]| - |(?<=^pattern)-| ?\n)[\s|>-]{0,12}(?=(.*))"
)


def guessed_verdict(text: str, *, cut_short: bool, may_be_reasoning: bool) -> Verdict | None:
    """`text` is from `plain_words`. Where it may be reasoning, only a verdict that opens it can count."""
    if may_be_reasoning and _retracts(text):
        return None
    if may_be_reasoning and not _opens_with_verdict(text):
        return _verdict_up_front(text)
    return _stated_verdict(text) or (_verdict_up_front if cut_short else _verdict_in_prose)(text)


def plain_words(answer: str) -> str:
    """The parts of an answer where a verdict can stand. Their length is bounded, and so a guess's time."""
    return _RUNNING_ON.sub(r"\1", _plain(_telling_parts(answer.strip())))


def _telling_parts(text: str) -> str:
    if len(text) <= 3 * _REACH:
        return text
    middle = text[_REACH:-_REACH].lower()
    heading = max(middle.rfind(f"{name}{end}") for name in ("conclusion", "verdict") for end in ':*"\n')
    # A part starts at the start of a line or a sentence, so that no "not" is cut off its verdict.
    starts = [_REACH + heading - 40] if heading >= 0 else []
    parts = [text[start : start + _REACH] for start in (*starts, len(text) - _REACH)]
    return "\n".join([text[:_REACH], *(re.split(r"\n|[.!?] |\Z", part, maxsplit=1)[1] for part in parts)])


def _opens_with_verdict(text: str) -> bool:
    """Whether a heading comes first, with no musing before it or in place of an explanation."""
    opening = _OPENING.match(text)
    if not opening:
        return False
    rest = text[opening.end() :].partition("\n")[2]
    return bool(re.match(rf"[\d. -]*(?:{_FIELDS})\b", rest)) or not (
        _TURNING.search(rest) or rest[:3] == "but"
    )


def _plain(text: str) -> str:
    """Lower-case words, in which JSON, XML, Markdown and LaTeX have all become `heading: value`."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    text = _telling_parts(unicodedata.normalize("NFKC", text).casefold())
    for pattern, replacement in (
        (r"[\u200b-\u200d\u2060\ufeff]", ""),
        (r"[\u00ad\u2010-\u2015\u2212]", "-"),
        (r"\bcan['’]t\b", "cannot"),
        (r"n['’]t\b", " not"),
        (r"\b(it|this)['’]s\b", r"\1 is"),
        (r"~~.*?~~|(?:\[ \]|☐)[* ]*(?:not |non-)?\w+|\[x\]", " "),
        (r"\b(suspicious|illicit|benign|legitimate|laundering)[*_ ]*\(", r"\1, "),
        (r"\b(conclusion|verdict) \([^()\n]*\)(?=\**:)", r"\1"),
        (r"(?m)^ *\|(.*)\| *$", r"\1"),
        (r"\\boxed\b", "\nfinal answer: "),
        (r"\\text(?:bf)?\b", " "),
        (r"<(?:final_)?(?:answer|output|response)>", "\nfinal answer: "),
        (r"<(conclusion|verdict|pattern|typology|explanation)>", r"\n\1: "),
        (r"\r|\\n|</\w+>|<br ?/?>|<\|\w+\|>|(?<=[\"'\]]),(?= ?[\"'])", "\n"),
        (r"[^\w\n.,:;!?|/=-]|_", " "),
        (r" +", " "),
        (r" ?\n[\n ]*", "\n"),
        (r": not\n", ": not "),
    ):
        text = re.sub(pattern, replacement, text)
    return text.strip()


def _verdict_of(claim: re.Match[str], *, denied: bool = False) -> Verdict:
    return "illicit" if (bool(claim["negated"]) != denied) == bool(claim["benign"]) else "benign"


def _opening_verdict(text: str) -> Verdict | None:
    if re.match(rf"(?:i (?:am )?)?{_UNSURE}\b(?! ?[|/] ?(?:not )?{_ILLICIT})", text):
        return "abstained"
    if not (claim := re.match(_CLAIM, text)):
        return None
    if _verdict_of(claim) == "illicit" and _DISMISSED.match(text, claim.end()):
        return "benign"
    if _NO_VERDICT.match(text, claim.end()):
        return None
    # In "Normal business cannot explain this", the first word is the subject of a sentence.
    rest = "" if claim["negated"] else re.split(f"{_CLAUSE_END}| ?[:|-]", text[claim.end() :], maxsplit=1)[0]
    if rest and (_DENIAL.search(rest) or _verdict_in_prose(text) not in (None, _verdict_of(claim))):
        return None
    return _verdict_of(claim)


def _statements(text: str) -> Iterator[tuple[str, Verdict]]:
    """Each sentence that says of the case itself that it is, or is not, suspicious."""
    for sentence in re.split(r"(?<=[.!?;]) |\n", text):
        for claim in _STATEMENT.finditer(sentence):
            supposed = _SUPPOSED.search(sentence, 0, claim.start()) or re.match(
                r" (?:only )?(?:if|when|unless)\b", sentence[claim.end() :]
            )
            if not (supposed or sentence.endswith("?") or _NO_VERDICT.match(sentence, claim.end())):
                yield sentence, _verdict_of(claim, denied=bool(claim["denied"] or claim["declined"]))


def _yes_or_no(word: str) -> Verdict:
    return "illicit" if word in ("true", "yes", "1") else "benign"


def _headed_verdict(name: str, value: str) -> Verdict | None:
    value = re.sub(r"^\d\. (?=\w)", "", value)
    if short := re.match(_YES_NO, value):
        # "Result: no" answers the question of some step, whatever that was.
        return None if name == "result" else _yes_or_no(short[1])
    return _opening_verdict(value) or _verdict_in_prose(value)


def _retracts(explanation: str) -> bool:
    return bool(re.search(_RETRACTION, explanation, re.MULTILINE))


def _stated_verdict(text: str) -> Verdict | None:
    """The last verdict under a heading, or a later one that takes it back."""
    stated: dict[int, Verdict] = {}
    passing: dict[int, Verdict] = {}
    arguing = [range(*part.span()) for part in re.finditer(_EXPLANATION, text) if not _retracts(part[0])]
    for heading in re.finditer(rf"{_HEADING}(?=(?P<value>.{{0,300}}))", text):
        lead = re.split(r"[.!?;] |\n", text[max(heading.start() - 300, 0) : heading.start()])[-1]
        in_prose = bool(re.search(r" is\b", heading[0]))
        if _NOT_ITS_OWN.search(lead) or (in_prose and _SUPPOSED.search(lead)):
            continue
        if verdict := _headed_verdict(heading["name"], heading["value"]):
            # Words such as "result" also head the steps of an explanation, so they never overrule.
            is_final = heading["name"] in ("conclusion", "verdict") or heading[0].startswith("final")
            # Nor does "a firm conclusion is uncertain", or any "conclusion is" within the explanation.
            aside = in_prose and (
                re.search(r"\ban? (?:\w+ )?$", lead) or any(heading.start() in part for part in arguing)
            )
            (stated if is_final and not aside else passing)[heading.start()] = verdict
    for flag in re.finditer(_FLAG, text, re.MULTILINE):
        passing[flag.start()] = _yes_or_no(flag[1])
    if not (stated or passing) and (first := _opening_verdict(text)):
        claim = re.match(_CLAIM, text)
        if claim and re.match(r" ?(?:$|[\n.,;!]|- )", text[claim.end() :]):
            stated[0] = first
    if not (stated := stated or passing):
        return None
    before, _, ending = text.rpartition("\n")
    # A last line of nothing but a verdict comes after any draft, unless a heading makes it a mere value.
    if re.fullmatch(r"(?:not )?suspicious\.?", ending) and before.endswith("."):
        return "benign" if ending.startswith("not") else "illicit"
    last = max(stated)
    # Within the explanation, "actually" and its like belong to the argument, and take nothing back.
    rest = re.sub(_EXPLANATION, lambda part: part[0] if _retracts(part[0]) else "", text[last:])
    if doubt := re.search(_SECOND_THOUGHT, rest, re.MULTILINE):
        return _verdict_in_prose(rest[doubt.end() :].lstrip(":,.- ")) or stated[last]
    return stated[last]


def _verdict_in_prose(text: str) -> Verdict | None:
    statements = list(_statements(text))
    statements += [
        (line, _verdict_of(claim))
        for line in text.splitlines()
        if (claim := re.fullmatch(rf"(?:yes, |no, )?{_CLAIM}(?: activity)?(?: detected| found)?[.!]?", line))
    ]
    if len({verdict for _, verdict in statements}) == 1:
        return statements[0][1]
    if summed_up := [verdict for sentence, verdict in statements if _SUMMING_UP.search(sentence)]:
        return summed_up[-1]
    if not statements and re.search(rf"^{_UNSURE}\b|\b(?:i|i am|i m|there is|it is) {_UNSURE}\b", text):
        return "abstained"
    return None


def _verdict_up_front(text: str) -> Verdict | None:
    """The verdict of a first, whole sentence, if nothing in the text suggests that it was about to turn."""
    opening = re.match(r".*?[.!](?:\s|$)", text)
    if not opening or _TURNING.search(text):
        return None
    verdict = _verdict_in_prose(opening[0].strip())
    return verdict if verdict == _verdict_in_prose(text) else None


def guessed_typology(text: str, typologies: Sequence[str]) -> str | None:
    """`text` is from `plain_words`."""
    # Longest first, so that "layered fan-in" is not read as "fan-in".
    spellings = {
        name: r"[ ./-]*".join(words)
        for name in sorted(typologies, key=len, reverse=True)
        if (words := re.findall(r"\w+", _plain(name)))
    }
    if not spellings:
        return None
    names = list(spellings)
    any_name = r"\b(?:" + "|".join(f"({spelling})" for spelling in spellings.values()) + r")s?\b"

    def named(part: str, before: str = "", after: str = "") -> list[str]:
        found = (
            names[(match.lastindex or 0) - 1]
            for match in re.finditer(before + any_name + after, part)
            if not re.search(r"\b(?:not|no|nor|than|unlike) (?:an? )?$", part[: match.start()][-12:])
        )
        return list(dict.fromkeys(found))

    if headings := list(re.finditer(_TYPOLOGY_HEADING, text)):
        # One that opens its line outranks "a clear pattern: ..." in a sentence.
        value = ([heading for heading in headings if heading[1] is not None] or headings)[-1][2]
        listed = [] if re.match(r"(?:none|null|n/a)\b", value) else named(value)
        # Three names or more are the prompt's list, copied, unless the first is then explained.
        explained = re.match(rf"{any_name}.*\b(?:followed by|possibly|i\.e)\b", value)
        by_its_parts = set(listed[1:]) == {"fan-in", "fan-out"}
        return listed[0] if listed and (len(listed) < 3 or explained or by_its_parts) else None
    # Names such as "random" and "stack" are everyday words, so prose must offer them as a pattern.
    offered = named(text, after=r" (?:pattern|typology|scheme|structure)") or named(
        text, before=r"\b(?:suspicious[ ,:;-]+|(?:pattern|typology) is (?:an? )?|consistent with (?:an? )?)"
    )
    return offered[0] if len(offered) == 1 else None
