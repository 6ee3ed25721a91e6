"""A case in the making, and the everyday payments that every case is set among."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from aml_compact_pipeline.golden.case import (
    BRANCH,
    BUSINESS,
    CARD,
    CASH,
    CASH_MACHINE,
    DAY,
    PERSONAL,
    SUBJECT,
    TRANSFER,
    WIRE,
    Account,
    Facts,
    Payment,
)

T = TypeVar("T")

PERIOD = 30 * DAY


class Scene:
    """A version's cases must never change. So each draw comes from `random()`, the one method whose stream
    Python promises to keep, and all that follows is arithmetic on whole hours and cents.
    """

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random
        self.accounts: list[Account] = []
        self.transfers: list[Payment] = []

    def between(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + int(self._random() * 2**53) % (high - low + 1)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def dollars(self, low: int, high: int) -> int:
        """An amount in cents."""
        return self.between(100 * low, 100 * high)

    def notes(self, low: int, high: int) -> int:
        """An amount in cents that ten-dollar notes make up."""
        return 1000 * self.between(low // 10, high // 10)

    def share(self, cents: int, low: int, high: int) -> int:
        """From `low` to `high` percent of an amount."""
        return cents * self.between(100 * low, 100 * high) // 10_000

    def split(self, cents: int, parts: int) -> list[int]:
        weights = [self.between(70, 130) for _ in range(parts)]
        return [cents * weight // sum(weights) for weight in weights]

    def first_six_days(self, count: int) -> list[int]:
        """Hours from day 0 to day 5, with one on each of those two."""
        spans = [(12, DAY - 1), (5 * DAY, 5 * DAY + 12), *[(DAY, 5 * DAY)] * (count - 2)]
        return [self.between(*span) for span in spans]

    def open(self, holder: str | None = None, age: tuple[int, int] = (400, 4000)) -> int:
        """A new account, long established unless its age is given. The first is the subject."""
        self.accounts.append(Account(holder or self.pick((PERSONAL, BUSINESS)), self.between(*age)))
        return len(self.accounts) - 1

    def pay(self, hour: int, source: int, target: int, cents: int, payment_format: str = TRANSFER) -> None:
        self.transfers.append(Payment(hour, source, target, cents, payment_format))

    def deposit(self, hour: int, account: int, cents: int) -> None:
        self.pay(hour, self._cash_point(BRANCH), account, cents, CASH)

    def withdraw(self, hour: int, account: int, cents: int) -> None:
        self.pay(hour, account, self._cash_point(CASH_MACHINE), cents // 1000 * 1000, CASH)

    def finish(self, transfers: int, accounts: int) -> Facts:
        """Add everyday payments up to the given size, and number the accounts so that no role shows."""
        self._add_background(transfers, accounts)
        ordered = sorted(self.transfers, key=lambda transfer: (transfer.hour, self._random()))
        seen = dict.fromkeys([SUBJECT, *(end for each in ordered for end in (each.source, each.target))])
        place = {account: number for number, account in enumerate(seen)}
        return Facts(
            tuple(self.accounts[account] for account in seen),
            tuple(replace(each, source=place[each.source], target=place[each.target]) for each in ordered),
        )

    def _cash_point(self, holder: str) -> int:
        if (point := Account(holder, None)) not in self.accounts:
            self.accounts.append(point)
        return self.accounts.index(point)

    def _add_background(self, transfers: int, accounts: int) -> None:
        others = [number for number, each in enumerate(self.accounts) if each.age is not None]
        self.pay(self.between(0, PERIOD), self.open(BUSINESS), SUBJECT, self.dollars(1500, 3200))
        self.pay(self.between(0, PERIOD), SUBJECT, self.open(), self.dollars(520, 840))
        for _ in range(self.between(1, 2)):
            self.deposit(self.between(0, PERIOD), self.pick(others), self.notes(40, 480))
        for _ in range(self.between(1, 3)):
            self.withdraw(self.between(0, PERIOD), self.pick(others), self.notes(20, 400))
        contacts: list[int] = []
        while len(self.transfers) < transfers or len(self.accounts) < accounts:
            if len(self.accounts) < accounts or not contacts:
                contacts.append(self.open(age=self.pick(((5, 90), (90, 900), (400, 4000), (400, 4000)))))
                contact = contacts[-1]
            else:
                contact = self.pick(contacts)
            ends = self.pick((SUBJECT, self.pick(others))), contact
            if self.accounts[contact].holder == BUSINESS:
                payment_format = self.pick((CARD, CARD, CARD, TRANSFER, WIRE))
            else:
                payment_format, ends = self.pick((TRANSFER, TRANSFER, WIRE)), self.pick((ends, ends[::-1]))
            self.pay(
                self.between(0, PERIOD), *ends, self.dollars(4, self.pick((60, 180, 480))), payment_format
            )
