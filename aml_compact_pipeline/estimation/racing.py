"""Whom a race asks next. Its tiers hold wherever it stops, so this rule bears only on its cost."""

from collections.abc import Mapping
from typing import NamedTuple

from aml_compact_pipeline.estimation.question import Question
from aml_compact_pipeline.estimation.ranks import Contest, Entrant, Ranks

PLACES = 3
"""How many of the first places a race decides. To order the rest would cost as much as not racing."""
# All pairs are judged after a round, which takes too long to do at every look of a sequential design.
_ROUND_GROWTH = 1.25


class RaceRound(NamedTuple):
    lengths: dict[str, int]
    """Those to ask, each with how many of the question's `order` it should then have. None ends the race."""
    ranks: Ranks
    """Empty until each has reached a look."""
    behind: list[str]
    """Those that are established to be in none of the first places."""


def next_round(
    question: Question, entrants: Mapping[str, Entrant], most: Mapping[str, int], places: int = PLACES
) -> RaceRound:
    """`most` names those that can be asked, and how far. It is decided by the answers so far alone.

    Those furthest behind go first, since a pair is judged on the cases that both have answered.
    """
    contest = Contest.on(question, entrants)
    reached = dict.fromkeys(most, 0) | dict(contest.lengths)
    ranked = len(reached) > 1 and min(reached.values()) > 0
    ranks = Ranks.of(contest) if ranked else Ranks([], {}, [])
    behind = [name for name in ranks.above if ranks.span(name)[0] > places]

    def has_company(name: str) -> bool:
        others = (max(length, most.get(other, 0)) for other, length in reached.items() if other != name)
        return max(others, default=most[name]) > reached[name]

    going = [
        name
        for name in most
        if name not in (*ranks.settled, *behind) and reached[name] < most[name] and has_company(name)
    ]
    rear = min((reached[name] for name in going), default=0)
    length = next(each for each in _round_lengths(question) if each > rear or not going)
    lengths = {name: min(length, most[name]) for name in going if reached[name] == rear}
    return RaceRound(lengths, ranks, behind)


def _round_lengths(question: Question) -> list[int]:
    lengths = question.looks[:1]
    for look in question.looks[1:-1]:
        if look >= _ROUND_GROWTH * lengths[-1]:
            lengths.append(look)
    return [*lengths, question.looks[-1]]
