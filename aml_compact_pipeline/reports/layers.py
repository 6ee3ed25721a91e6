"""Placing a directed graph in columns, after Sugiyama, Tagawa and Toda (1981).

Accounts stand in the even columns, and labels in the odd ones. An arrow has a slot of its own in every column
that it crosses, so it cannot pass through an account or a label.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from operator import attrgetter

Pair = tuple[str, str]

ROW, _PASSAGE = 32, 9
_SWEEPS = ("before", "after", "before", "after", "before")


@dataclass(eq=False, slots=True)
class Slot:
    column: int
    height: int
    y: float = 0
    before: list["Slot"] = field(default_factory=list)
    after: list["Slot"] = field(default_factory=list)


@dataclass(frozen=True)
class Placement:
    accounts: dict[str, Slot]
    routes: dict[Pair, list[Slot]]
    """Each arrow's slots, from its sender's to its receiver's."""
    labels: dict[Pair, Slot]
    columns: int
    height: float


def lay_out(accounts: Mapping[str, int], pairs: Mapping[Pair, int]) -> Placement:
    """Each account and each pair's label comes with its height. Pairs join two accounts, in time order.

    Each pair runs from left to right, but for one that closes a loop.
    """
    layer = _layers(list(accounts), list(pairs))
    slots = {account: Slot(2 * layer[account], height) for account, height in accounts.items()}
    degree = Counter(account for pair in pairs for account in pair)
    routes, labels = {}, {}
    for pair, height in pairs.items():
        left, right = sorted(pair, key=layer.__getitem__)
        start, end = slots[left], slots[right]
        between = [Slot(column, _PASSAGE) for column in range(start.column + 1, end.column)]
        # Beside the quieter account, there is no doubt whose label it is.
        labels[pair] = between[0 if degree[left] <= degree[right] else -1]
        labels[pair].height = height
        route = [start, *between, end]
        for one, other in pairwise(route):
            one.after.append(other)
            other.before.append(one)
        routes[pair] = route if left == pair[0] else route[::-1]
    columns = _in_columns(list(slots.values()))
    for side in _SWEEPS:
        for column in columns if side == "before" else columns[::-1]:
            for slot in column:
                if near := getattr(slot, side) or slot.before or slot.after:
                    slot.y = near[0].y if len(near) == 1 else sum([each.y for each in near]) / len(near)
            _set_apart(column)
    top = min(column[0].y - column[0].height / 2 for column in columns)
    for column in columns:
        for slot in column:
            slot.y -= top
    bottom = max(column[-1].y + column[-1].height / 2 for column in columns)
    return Placement(slots, routes, labels, len(columns), bottom)


def _layers(accounts: Sequence[str], pairs: Sequence[Pair]) -> dict[str, int]:
    paid: dict[str, list[str]] = {account: [] for account in accounts}
    payers: dict[str, list[str]] = {account: [] for account in accounts}
    reached = {account: {account} for account in accounts}
    for sender, receiver in pairs:
        if sender not in reached[receiver]:
            paid[sender].append(receiver)
            payers[receiver].append(sender)
            for onward in reached.values():
                if sender in onward:
                    onward |= reached[receiver]
    # A payer reaches all that its payee does, and one more.
    order = sorted(accounts, key=lambda account: -len(reached[account]))
    layer: dict[str, int] = {}
    for account in order:
        layer[account] = max((layer[payer] + 1 for payer in payers[account]), default=0)
    for account in reversed(order):
        if len(paid[account]) >= max(len(payers[account]), 1):
            layer[account] = min(layer[payee] for payee in paid[account]) - 1
    return layer


def _in_columns(accounts: list[Slot]) -> list[list[Slot]]:
    """In the order of a depth-first walk, which draws a tree without a crossing."""
    columns: dict[int, list[Slot]] = defaultdict(list)
    seen: set[Slot] = set()
    waiting = accounts[::-1]
    while waiting:
        if (slot := waiting.pop()) not in seen:
            seen.add(slot)
            columns[slot.column].append(slot)
            waiting += slot.after[::-1] + slot.before[::-1]
    for column in columns.values():
        _set_apart(column)
    return [columns[number] for number in sorted(columns)]


def _set_apart(column: list[Slot]) -> None:
    """Move slots as little as parts them: isotonic regression, by pooling adjacent violators."""
    if len(column) == 1:
        return
    column.sort(key=attrgetter("y"))
    offsets, taken = [], 0
    pools: list[tuple[float, int]] = []
    for slot in column:
        offsets.append(taken + slot.height / 2)
        taken += slot.height
        mean, size = slot.y - offsets[-1], 1
        while pools and pools[-1][0] > mean:
            other, more = pools.pop()
            mean, size = (mean * size + other * more) / (size + more), size + more
        pools.append((mean, size))
    shifts = [mean for mean, size in pools for _ in range(size)]
    for slot, shift, offset in zip(column, shifts, offsets, strict=True):
        slot.y = shift + offset
