"""The rule baseline. A rule reads a case's facts alone, and returns the transfers that made it fire."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.golden.case import (
    CASH,
    DAY,
    LAYERING,
    MULE_NETWORK,
    NORMAL,
    STRUCTURING,
    SUBJECT,
    Facts,
    Payment,
)

RULES_VERSION = "r1"  # Changed with any threshold, since difficulty is relative to it.

_WEEK = 7 * DAY
# Transfers by their place in the case.
Numbered = dict[int, Payment]


def _credits(facts: Facts, dollars: int) -> Numbered:
    return {n: t for n, t in enumerate(facts.transfers) if t.target == SUBJECT and t.cents >= 100 * dollars}


def _debits(facts: Facts, dollars: int) -> Numbered:
    return {n: t for n, t in enumerate(facts.transfers) if t.source == SUBJECT and t.cents >= 100 * dollars}


def _during(transfers: Numbered, first: int, last: int) -> Numbered:
    return {n: t for n, t in transfers.items() if first <= t.hour <= last}


def _total(transfers: Numbered) -> int:
    return sum(t.cents for t in transfers.values())


def _passes_on(paid: Payment, then: Payment, hours: int) -> bool:
    in_time = paid.hour < then.hour <= paid.hour + hours
    return then.source == paid.target and in_time and 85 * paid.cents <= 100 * then.cents <= 100 * paid.cents


def _structuring(facts: Facts) -> Iterable[int]:
    band = {n: t for n, t in _credits(facts, 8000).items() if t.payment_format == CASH and t.cents <= 990_000}
    weeks = (_during(band, t.hour, t.hour + _WEEK) for t in band.values())
    return {n for week in weeks if len(week) >= 3 for n in week}


def _layering(facts: Facts) -> Iterable[int]:
    large = {n: t for n, t in enumerate(facts.transfers) if t.cents >= 500_000 and t.payment_format != CASH}
    steps = [(a, b) for a in large for b in large if _passes_on(large[a], large[b], 2 * DAY)]
    chains = ((a, b, d) for a, b in steps for c, d in steps if b == c)
    return {
        n
        for chain in chains
        if any(SUBJECT in (large[hop].source, large[hop].target) for hop in chain)
        for n in chain
    }


def _young_account(facts: Facts) -> Iterable[int]:
    age, credits = facts.accounts[SUBJECT].age, _credits(facts, 500)
    senders = {t.source for t in credits.values()}
    return (
        credits if age is not None and age <= 30 and len(senders) >= 3 and _total(credits) >= 500_000 else ()
    )


def _pass_through(facts: Facts) -> Iterable[int]:
    debits, matched = _debits(facts, 0), []
    for number, credit in _credits(facts, 1000).items():
        if onward := [n for n, debit in debits.items() if _passes_on(credit, debit, DAY)]:
            matched += [number, onward[0]]
            del debits[onward[0]]
    return matched if len(matched) >= 4 else ()


def _fan_in_then_out(facts: Facts) -> Iterable[int]:
    credits, debits = _credits(facts, 500), _debits(facts, 500)
    # From the latest week back, so that the evidence is the whole fan and not just its start.
    for last in reversed(credits.values()):
        gathered = _during(credits, last.hour - _WEEK, last.hour)
        scattered = _during(debits, last.hour + 1, last.hour + _WEEK)
        senders, receivers = {t.source for t in gathered.values()}, {t.target for t in scattered.values()}
        if len(senders) >= 4 and len(receivers) >= 3 and 2 * _total(scattered) >= _total(gathered):
            return [*gathered, *scattered]
    return ()


@dataclass(frozen=True)
class Rule:
    category: str
    evidence: Callable[[Facts], Iterable[int]]
    description: str


# In order of precedence: the first that fires names the category.
RULES = {
    "STRUCT-01": Rule(
        STRUCTURING, _structuring, "Three cash deposits of 8,000 to 9,900 dollars within seven days"
    ),
    "LAYER-01": Rule(
        LAYERING,
        _layering,
        "A chain of three non-cash transfers of 5,000 or more that touches the subject, each passing on "
        "85–100% of the last within 48 hours",
    ),
    "MULE-01": Rule(
        MULE_NETWORK,
        _young_account,
        "An account up to 30 days old receives 5,000 or more from three senders, in sums of 500 or more",
    ),
    "MULE-02": Rule(
        MULE_NETWORK, _pass_through, "Twice, 85–100% of a credit of 1,000 or more leaves within 24 hours"
    ),
    "MULE-03": Rule(
        MULE_NETWORK,
        _fan_in_then_out,
        "Four senders pay in within seven days, and in the next seven at least half as much goes out to "
        "three receivers, all in sums of 500 or more",
    ),
}
NETWORK_RULE = "MULE-03"
# The two configurations that results are set against, and their columns in a release.
RULE_COLUMNS = {"rules": "rule_prediction", "single_account_rules": "single_account_rule_prediction"}


@dataclass(frozen=True)
class Verdict:
    fired: dict[str, list[int]]
    """Each rule that fired, with the places in the case of the transfers that made it."""

    @property
    def prediction(self) -> int:
        return int(bool(self.fired))

    @property
    def category(self) -> str:
        return next((rule.category for name, rule in RULES.items() if name in self.fired), NORMAL)

    def without(self, off: Collection[str]) -> "Verdict":
        """The verdict with some rules switched off."""
        if unknown := set(off) - set(RULES):
            raise UserError(f"There is no rule {some(sorted(unknown))}. The rules are {some(RULES)}.")
        return Verdict({name: places for name, places in self.fired.items() if name not in off})


def judge(facts: Facts) -> Verdict:
    found = {name: sorted(rule.evidence(facts)) for name, rule in RULES.items()}
    return Verdict({name: places for name, places in found.items() if places})
