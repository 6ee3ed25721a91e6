"""Twins in which the same accounts pass on the same shares of their money at the same times."""

import re
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from random import Random
from typing import Self

import pandas as pd

from aml_compact_pipeline.contexts.period_writer import NOBODY
from aml_compact_pipeline.contexts.twins.lines import outside_quotes, transfer_times, unquoted
from aml_compact_pipeline.contexts.valued import figure
from aml_compact_pipeline.contexts.wording import PLAIN_NAMES, QUOTED, money, name
from aml_compact_pipeline.core.currencies import dollar_rates

# A whole number keeps every total and conversion exact to the cent, and this one changes the leading digits.
SCALE = 7

_ALIAS = r"\b[AN]\d+\b"
_REAL_NAME = re.compile(rf"({QUOTED.pattern}/)?({QUOTED.pattern})")
_WORDS = "|".join(sorted(PLAIN_NAMES, key=len, reverse=True))
_NAME = re.compile(rf"{QUOTED.pattern}|\b(?:{_WORDS}|[A-Z]{{3}})\b")
_NUMBER = r"-?\d+(?:\.\d+)?"
# Only money has two decimals or more, but for a time, which ends in a letter.
_MONEY = r"(?<![\w.])\d+\.\d{2,}(?:e-\d+)?(?!\w)"
_PERIOD_SUM = rf"(?:(?<= for )|(?<= and )){_NUMBER}"


@dataclass(frozen=True)
class Surface:
    """A change takes a case's text and its transfers. Where it has no meaning, the text stays as it is."""

    formats: Sequence[str]
    """Those that may take each other's place, as a text spells them."""
    rates: Mapping[str, float]

    @classmethod
    def of(cls, transfers: pd.DataFrame, units_per_dollar: Mapping[str, float]) -> Self:
        """A format stays if it is also a currency, as Bitcoin is, or if it seldom has a counterparty."""
        currencies = transfers["currency"].dropna().unique().tolist()
        source, target = transfers["source"], transfers["target"]
        paying = (source != target) & (source != NOBODY) & (target != NOBODY)
        shares = paying.groupby(transfers["payment_format"]).mean()
        formats = {name(each) for each in shares.index[shares > 0.5] if each and each not in currencies}
        return cls(sorted(formats), dollar_rates(currencies, units_per_dollar))

    def aliases(self, text: str, transfers: pd.DataFrame, random: Random) -> str:
        """Every account takes another's name, except A1 or N1, which a prompt may explain."""
        if found := sorted(set(re.findall(_ALIAS, unquoted(text)))):
            others = [each for each in found if each[1:] != "1"]
            swap = _swapped([*others, f"{others[0]}0"] if len(others) == 1 else others, random)
            return outside_quotes(_ALIAS, lambda alias: swap.get(alias, alias), text)
        # The typed format may print a bank and a number. The bank stays, since another line names it.
        accounts = {each: _REAL_NAME.fullmatch(each) for each in {*transfers["source"], *transfers["target"]}}
        swap = _swapped(sorted({parts[2] for parts in accounts.values() if parts}), random)
        return _REAL_NAME.sub(
            lambda parts: f"{parts[1] or ''}{swap[parts[2]]}" if parts[0] in accounts else parts[0], text
        )

    def order(self, text: str, transfers: pd.DataFrame, random: Random) -> str:
        """Lines that print the same time keep their order, since nothing else says which came first."""
        lines = text.split("\n")
        times = {at: time or lines[at] for at, time in transfer_times(lines).items()}
        tied: dict[str, deque[str]] = defaultdict(deque)
        for at, time in times.items():
            tied[time].append(lines[at])
        turns = list(times.values())
        while len(tied) > 1 and turns == list(times.values()):
            random.shuffle(turns)
        for at, time in zip(times, turns, strict=True):
            lines[at] = tied[time].popleft()
        return "\n".join(lines)

    def scale(self, text: str, transfers: pd.DataFrame, random: Random) -> str:
        """It reads the lines in the order of `transfers`, so it comes before `order`."""
        if transfers["amount"].isna().all():
            return text
        lines = text.split("\n")
        listed = dict(zip(transfer_times(lines), transfers.to_dict("records"), strict=True))
        for at, line in enumerate(lines):
            if at in listed and pd.notna(listed[at].get("value")):
                time, pair, shown, *rest = line.split(" ")
                # A period's sums are known only as printed, and its lines must agree with them.
                value = self._value(shown, listed[at]) if transfers["is_target"].any() else float(shown)
                lines[at] = " ".join([time, pair, figure(value * SCALE), *rest])
            elif " for " in unquoted(line):
                lines[at] = outside_quotes(_PERIOD_SUM, lambda shown: figure(float(shown) * SCALE), line)
            else:
                lines[at] = outside_quotes(
                    _MONEY, lambda shown: money(float(Decimal(shown) * SCALE), ""), line
                )
        return "\n".join(lines)

    def _value(self, shown: str, transfer: dict) -> float:
        """Before it was rounded. A ledger of one currency uses no rate."""
        amount, rate = transfer["amount"], self.rates.get(transfer["currency"], 1)
        return next((each for each in (amount / rate, amount) if figure(each) == shown), float(shown))

    def format(self, text: str, transfers: pd.DataFrame, random: Random) -> str:
        """Each format becomes one other, so transfers that shared a format still do."""
        swap, lines = _swapped(self.formats, random), text.split("\n")
        listed = transfer_times(lines)
        for at, line in enumerate(lines):
            if at in listed or line.startswith(("Target: ", "By ")) or ", format unless " in unquoted(line):
                # Only the first, since a column that the user chose to show may hold the same word.
                found = next((each for each in _NAME.finditer(line) if each[0] in swap), None)
                lines[at] = f"{line[: found.start()]}{swap[found[0]]}{line[found.end() :]}" if found else line
        return "\n".join(lines)


def _swapped(names: Sequence[str], random: Random) -> dict[str, str]:
    """One cycle through all the names, so that none of two or more keeps its place."""
    ring = random.sample(names, len(names))
    return dict(zip(ring, ring[1:] + ring[:1], strict=True))
