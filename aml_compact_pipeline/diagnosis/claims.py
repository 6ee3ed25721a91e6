"""The accounts, amounts, transfers and shapes that a text cites.

A sentence is cut into tokens, each known by one letter, and transfers are read off the string of
letters. Wording that these few patterns do not cover yields no claim, rather than a wrong one.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice, pairwise, product

from aml_compact_pipeline.diagnosis.amounts import NUMBER, Amount, read_amount
from aml_compact_pipeline.diagnosis.lexical import plain
from aml_compact_pipeline.diagnosis.shapes import SHAPE_WORDS


@dataclass(frozen=True)
class Claim:
    kind: str
    """`account`, `amount`, `transfer` or `shape`."""
    text: str
    accounts: tuple[str, ...] = ()
    """The account; a transfer's sender and receiver; for a shape, those named in its clause."""
    amount: Amount | None = None
    asserted: bool = True
    """False after a denial, a condition or a question."""
    indirect: bool = False
    """The clause speaks of a route, so a transfer may stand for several hops."""


LONGEST_TEXT = 100_000
"""Of a longer text, half as many characters are read at each end."""
# A model that loops writes one endless clause, in which the claims can grow as the square of the length.
_LONGEST_CLAUSE, _MOST_TRANSFERS = 3000, 200

_MASK = "\ue000"
_WORDS = {
    # A phrase that holds "to" or "from" but no direction, or that starts a new thought.
    "x": r"(?:similar|compared|due|prior|related|relative|close|addition|linked|connected|unrelated) to"
    r"|(?:apart|aside|different|differs?) from",
    "S": r"sen(?:t|ds?|ding)|pa(?:id|ys?|ying)|transfer(?:red|ring|s_to)|wired|mov(?:es|ed|ing)|deposited"
    r"|forward(?:s|ed|ing)|pass(?:es|ed|ing)|distribut(?:es|ed|ing)|return(?:s|ed|ing)"
    r"|ma(?:de|kes)(?= (?:\S+ ){0,3}(?:payment|transfer|deposit))"
    # Anywhere else these are nouns, as in "received two transfers from".
    rf"|(?:(?<={_MASK} )|(?<=and )|(?<=then )|(?<=which ))(?:transfers|deposits|wires)",
    "R": r"receiv(?:es?|ed|ing)|collect(?:s|ed|ing)|gather(?:s|ed|ing)|g[eo]ts?",
    "T": r"to|into",
    "F": r"from",
    "W": r"which|who|that",
    "&": r"and",
    # Words that may stand anywhere in these patterns.
    "": r"the|accounts?|nodes?|then|also|later|in turn|has|had|have|[a-z]+ly|back|of|for|both|an?|amount",
}
_TOKENS = [
    ("A", f"{_MASK}+"),
    ("M", NUMBER),
    (">", rf"-{{1,2}}>|=>|→|⟶|➔|>(?= ?{_MASK})"),
    ("&", "[,&]"),
    *((letter, rf"\b(?:{words})\b") for letter, words in _WORDS.items()),
    ("x", r"\w+"),
]
_TOKEN = re.compile("|".join(f"({pattern})" for _, pattern in _TOKENS), re.IGNORECASE)
# "Accounts A3 to A9" is no transfer, and after "(which paid A4) and to" the sender is open.
_RANGE = re.compile(rf"(accounts {_MASK}+ |{_MASK}\),? and )to", re.IGNORECASE)
# In "A2 is paid by A1 and sends", A1 sends nothing.
_PASSIVE = re.compile(rf"(\bby (?:account )?{_MASK}+,? )and(?! (?:account )?{_MASK})", re.IGNORECASE)
_UNASSERTED = re.compile(
    r"\b(?:no|not(?! suspicious)|never|neither|nor|without|lacks?|lacking|absen\w+|cannot|rather than"
    r"|instead of|unlike|if|whether|would|could|might|may|suppose|e\.g|for example|rules? out|ruled out)\b"
    r"|n['’]t\b",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"\W*(?:\w+ ){0,3}?(?:(?:is|are|was|does|do)(?: not|n['’]t)|absent|unlikely|ruled out"
    r"|requires?|means|needs?|would|involves)\b|(?: \w+)?\W*?[:=|-]\W*(?:no|none|not|false|n/a)\b",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_LAST_DIGITS = re.compile(r"[\d,]+(?:\.\d+)?\Z")
_ROUTE = re.compile(r"\b(?:via|through|eventually|ultimately|indirectly|path|route|flows?|hops?)\b", re.I)
_CLAUSE_END = re.compile(r"(?<=[.!?;])(?<!e\.g\.)\s+|\n|\b(?:but|however|although|whereas)\b", re.IGNORECASE)

_GROUP = r"A(?:&+A(?![SR>T]))*"
_MOVE = re.compile(
    rf"(?P<chain>A(?:M?>A)+)"
    rf"|F(?P<senders>{_GROUP})M?T(?P<receivers>{_GROUP})"
    rf"|(?P<subject>A(?:&+A)*)?(?P<link>&{{0,4}}W?)(?P<verb>[SR])(?P<paid>{_GROUP})?"
    rf"|(?P<way>[TF])(?P<others>{_GROUP})"
    rf"|(?P<left>A)T(?P<right>A)"
    # A list that leads nowhere is passed over at once, and not tried again from each of its accounts.
    r"|(?P<listed>(?:A&+(?=A))+)"
)


class ClaimReader:
    """Reads claims about the cases of one release."""

    def __init__(self, accounts: Iterable[str], currencies: Iterable[str]) -> None:
        self._account = re.compile(rf"(?<!\w)(?:{_account_pattern(accounts)})(?!\w)")
        self._currencies = tuple(sorted(set(filter(None, currencies)), key=lambda name: (-len(name), name)))
        # Models repeat their sentences from case to case, and a report reads some traces twice.
        self._claims = lru_cache(maxsize=8192)(lambda clause, last: tuple(self._clause(clause, is_last=last)))

    def read(self, text: str) -> list[Claim]:
        """Each distinct claim, in the order made."""
        *clauses, last = _CLAUSE_END.split(_both_ends(plain(_both_ends(text))))
        distinct = {_start_of(clause, _LONGEST_CLAUSE): False for clause in clauses}
        distinct.setdefault(_start_of(last, _LONGEST_CLAUSE), len(last) <= _LONGEST_CLAUSE)
        found = (self._claims(clause, is_last) for clause, is_last in distinct.items())
        return list(dict.fromkeys(chain.from_iterable(found)))

    def _clause(self, clause: str, *, is_last: bool) -> Iterator[Claim]:
        # Masked, an account's number cannot be taken for an amount.
        masked = self._account.sub(lambda name: _MASK * len(name[0]), clause.replace(_MASK, " "))
        # Every account and amount has a digit, and most of a long trace's sentences have none.
        cites = _PASSIVE.sub(r"\1___", _RANGE.sub(r"\1__", masked)) if _DIGIT.search(clause) else ""
        letters, tokens, amounts = self._tokens(cites)
        for i, cited in amounts.items():
            if is_last and (digits := _LAST_DIGITS.match(clause, tokens[i].start())):
                amounts[i] = replace(cited, last_digits=digits[0].replace(",", ""))
        doubt = _UNASSERTED.search(clause)
        asserted_until = 0 if clause.rstrip().endswith("?") else doubt.start() if doubt else len(clause)
        names = {
            i: cited_name(clause[t.start() : t.end()]) for i, t in enumerate(tokens) if letters[i] == "A"
        }
        named = tuple(dict.fromkeys(names.values()))
        indirect = len(names) > 1 and bool(_ROUTE.search(clause))
        for name in named:
            yield Claim("account", name, (name,))
        for sender, receiver, paid in islice(_moves(letters), _MOST_TRANSFERS):
            amount = amounts.pop(paid) if paid in amounts and not amounts[paid].bound else None
            yield Claim(
                "transfer",
                f"{names[sender]} → {names[receiver]}" + (f" {amount.text}" if amount else ""),
                (names[sender], names[receiver]),
                amount,
                asserted=tokens[max(sender, receiver)].start() < asserted_until,
                indirect=indirect,
            )
        for i, amount in amounts.items():
            yield Claim("amount", amount.text, amount=amount, asserted=tokens[i].start() < asserted_until)
        for found in SHAPE_WORDS.finditer(clause):
            asserted = found.start() < asserted_until and not _DENIED_AFTER.match(clause, found.end())
            shape = str(found.lastgroup).replace("_", "-")
            yield Claim("shape", shape, named, asserted=asserted)

    def _tokens(self, clause: str) -> tuple[str, list[re.Match[str]], dict[int, Amount]]:
        letters, tokens, amounts, read_to = "", [], {}, 0
        for token in _TOKEN.finditer(clause):
            letter = _TOKENS[(token.lastindex or 0) - 1][0]
            if not letter or token.start() < read_to:
                continue
            if letter == "M":
                amount, read_to = read_amount(clause, token.start(), token.end(), self._currencies)
                if amount:
                    amounts[len(letters)] = amount
                else:
                    letter = "x"
            letters += letter
            tokens.append(token)
        return letters, tokens, amounts


def _start_of(text: str, length: int) -> str:
    """It ends between words, since half an amount would be a false claim."""
    return text if len(text) <= length else text[:length].rpartition(" ")[0]


def _both_ends(text: str) -> str:
    if len(text) <= LONGEST_TEXT:
        return text
    # The second part starts with a whole clause, since half of one may have lost its denial.
    ending = _CLAUSE_END.split(text[-LONGEST_TEXT // 2 + 1 :], maxsplit=1)[1:]
    return f"{_start_of(text, LONGEST_TEXT // 2)}\n{''.join(ending)}"


@lru_cache(maxsize=4096)
def cited_name(name: str) -> str:
    """An alias, or the number in the paper format's `"bank"/"number"`, which answers often cite alone."""
    return name.rpartition("/")[2].strip('"')


def _account_pattern(accounts: Iterable[str]) -> str:
    """Any name of the release's form, so that an invented account is found as well as a real one."""
    names = {cited_name(name) for name in accounts}
    if all(re.fullmatch(r"[A-Z]\d{1,5}", name) for name in names):
        return rf"[{''.join(sorted({name[0] for name in names})) or 'A'}]\d{{1,5}}"
    shortest, longest = min(map(len, names)), max(map(len, names))
    number = rf"(?=[A-Z]*\d)[0-9A-Z]{{{shortest},{longest}}}(?![.,]\d)"
    if shortest < 7:  # on its own, so short a number may be a count or an amount
        return rf'(?:"\w+"/)?"{number}"|(?<=[Aa]ccount ){number}'
    return rf'(?:"?\w+"?/)?"?{number}"?'


def _moves(letters: str) -> Iterator[tuple[int, int, int | None]]:
    """The positions of each transfer's sender, its receiver and its amount, if it has one of its own."""
    subject: list[int] = []
    verb, last, read_to = "", [], 0

    def accounts(move: re.Match[str], group: str) -> list[int]:
        return [i for i in range(*move.span(group)) if letters[i] == "A"]

    for move in _MOVE.finditer(letters):
        if move["listed"]:
            continue
        pairs: Iterable[tuple[int, int]] = []
        if move["chain"]:
            pairs, last = pairwise(accounts(move, "chain")), accounts(move, "chain")[-1:]
        elif move["senders"]:
            last = accounts(move, "receivers")
            pairs = _pairs(accounts(move, "senders"), last)
        elif move["left"]:
            pairs, last = [(move.start("left"), move.start("right"))], [move.start("right")]
        elif move["verb"]:
            if move["subject"]:
                subject = accounts(move, "subject")
            elif "W" in move["link"]:  # "... to A2, which sent"
                subject = last[-1:] if last and last[-1] + 1 == move.start() else []
            elif not move["link"]:  # "... the funds moved" has a subject that is no account
                subject = []
            verb = move["verb"]
            if move["paid"] and verb == "S":
                last = accounts(move, "paid")
                pairs = _pairs(subject, last)
            else:
                read_to = move.end()
                continue
        else:
            last = accounts(move, "others")
            near = re.fullmatch(r"&?x{0,4}M?x{0,4}", letters[read_to : move.start()])
            if near and (verb, move["way"]) == ("S", "T"):
                pairs = _pairs(subject, last)
            elif near and (verb, move["way"]) == ("R", "F"):
                pairs = _pairs(last, subject)
        pairs = list(pairs)
        paid = _amount_of(letters, read_to, move) if len(pairs) == 1 else None
        read_to = move.end() + (paid == move.end())
        yield from ((sender, receiver, paid) for sender, receiver in pairs)


def _amount_of(letters: str, read_to: int, move: re.Match[str]) -> int | None:
    """An amount inside the move, or else the one just before it, or else the one just after it."""
    if "M" in move.group():
        return letters.index("M", move.start())
    if before := re.search(r"Mx{0,2}S?$", letters[read_to : move.start()]):
        return read_to + before.start()
    return move.end() if re.match(r"M(?!x{0,2}[TF])", letters[move.end() :]) else None


def _pairs(senders: list[int], receivers: list[int]) -> Iterable[tuple[int, int]]:
    """Several accounts that pay several others leave open who paid whom."""
    return product(senders, receivers) if min(len(senders), len(receivers)) == 1 else []
