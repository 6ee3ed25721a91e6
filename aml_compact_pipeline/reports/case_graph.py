"""A picture of one case's graph, as SVG that stands alone or goes into a page."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from html import escape
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts import money, name, offset
from aml_compact_pipeline.core.currencies import CURRENCIES
from aml_compact_pipeline.reports.layers import ROW, Pair, Placement, Slot, lay_out

MOST_ACCOUNTS = 60

_RADIUS, _COLUMN, _HALF_LABEL, _MARGIN, _LEGEND, _NARROWEST = 13, 68, 27, 10, 44, 400
_TOOLTIP_LINES, _LINE = 20, 11
_TARGET, _EARLIER, _OTHER, _INK = "#d55e00", "#0072b2", "#687684", "#1c2733"
_CODES = {currency.name: currency.code for currency in CURRENCIES}


class _Listed(NamedTuple):
    source: str
    target: str
    seconds: float
    amount: float
    currency: str
    payment_format: str
    is_target: bool
    value: float = math.nan
    """The figure that the `valued` format shows."""


def case_svg(transfers: pd.DataFrame | Mapping[str, np.ndarray], most_accounts: int = MOST_ACCOUNTS) -> str:
    """An arrow for each pair that pays, left to right, with how much and when. The target is orange."""
    columns = [transfers[column].tolist() for column in _Listed._fields if column in transfers]
    listed = [_Listed(*row) for row in zip(*columns, strict=True)]
    # An account's case has no target transfer, and calls the account A1.
    ends = next(((each.source, each.target) for each in listed if each.is_target), ("A1", "A1"))
    pairs: dict[Pair, list[_Listed]] = defaultdict(list)
    for each in sorted(listed, key=lambda each: 0 if math.isnan(each.seconds) else each.seconds):
        # A node's own row marks the target, and is no payment.
        if not (each.is_target and math.isnan(each.amount)):
            pairs[each.source, each.target].append(each)
    near = _nearest_first(ends, list(pairs))
    rank = {account: place for place, account in enumerate(near[:most_accounts])}
    among = [pair for pair in pairs if pair[0] in rank and pair[1] in rank]
    kept = set(sorted(among, key=lambda pair: max(rank[pair[0]], rank[pair[1]]))[: 2 * most_accounts])
    drawn = sorted((pair for pair in among if pair in kept), key=lambda pair: _shown(pairs[pair])[0])
    accounts = list(dict.fromkeys([*ends, *(account for pair in drawn for account in pair)]))
    labels = {pair: _label(pairs[pair]) for pair in drawn}
    # A label grows downwards from its arrow, and upwards from the loop of an account that pays itself.
    more = {pair: 2 * _LINE * max(len(lines) - 2, 0) for pair, lines in labels.items()}
    loops = {pair[0]: 72 + more[pair] if labels[pair] else 18 for pair in drawn if pair[0] == pair[1]}
    heights = {account: ROW + loops.get(account, 0) for account in accounts}
    layout = lay_out(heights, {pair: ROW + more[pair] for pair in drawn if pair[0] != pair[1]})

    span = _COLUMN * (layout.columns - 1) + 2 * _RADIUS
    width, height = max(span + 2 * _MARGIN, _NARROWEST), round(layout.height) + 2 * _MARGIN + _LEGEND
    left_out = len(drawn) < len(pairs)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
            f'role="img" aria-label="The graph of the case" font-family="sans-serif" font-size="10" '
            f'fill="{_INK}">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            f'<g transform="translate({(width - span) // 2 + _RADIUS},{_MARGIN})" text-anchor="middle">',
            *(_arrow(pair, pairs[pair], labels[pair], layout) for pair in sorted(drawn, key=ends.__eq__)),
            *(_account(account, slot, account in ends) for account, slot in layout.accounts.items()),
            "</g>",
            _legend(
                height, listed, f"Showing the {len(accounts)} of {len(near):,} nearest the target." * left_out
            ),
            "</svg>",
        ]
    )


def _nearest_first(ends: Pair, pairs: list[Pair]) -> list[str]:
    neighbours: dict[str, list[str]] = defaultdict(list)
    for sender, receiver in pairs:
        neighbours[sender].append(receiver)
        neighbours[receiver].append(sender)
    found, seen = list(dict.fromkeys(ends)), set(ends)
    for account in found:
        found += [other for other in dict.fromkeys(neighbours[account]) if other not in seen]
        seen.update(neighbours[account])
    return list(dict.fromkeys([*found, *neighbours]))


def _shown(transfers: list[_Listed]) -> tuple[float, _Listed]:
    """The transfer that colours a pair's arrow, after its time: the target, or else the nearest to it."""
    timed = [(0.0 if math.isnan(each.seconds) else each.seconds, each) for each in transfers]
    return min(timed, key=lambda each: (not each[1].is_target, abs(each[0])))


def _label(transfers: list[_Listed]) -> list[str]:
    """A pair's lines of text, which account for all its transfers. These are in time order."""
    paid = [each for each in transfers if not math.isnan(each.amount)]
    target, others = ([each for each in paid if each.is_target == marked] for marked in (True, False))
    if target:
        rest = [f"and {len(others)} more:", *_sums(others)] if others else []
        return [*_sums(target), "target", *rest]
    if len(others) > 1:
        # There is room for only the largest unit of each time.
        times = dict.fromkeys(re.sub(r"(?<=[a-z]).+", "", offset(others[at].seconds)) for at in (0, -1))
        return [*_sums(others), f"{len(others)} transfers", "…".join(times)]
    return [
        line
        for each in others
        if each.source != each.target
        for line in (*_sums(others), offset(each.seconds))
    ]


def _arrow(pair: Pair, transfers: list[_Listed], label: list[str], layout: Placement) -> str:
    seconds, shown = _shown(transfers)
    colour, width = (_TARGET, 3) if shown.is_target else (_EARLIER if seconds < 0 else _OTHER, 1.2)
    if pair[0] == pair[1]:
        x, y = layout.accounts[pair[0]].column * _COLUMN, round(layout.accounts[pair[0]].y)
        path = f"M{x - 5},{y - 12}v-6a5,5 0 0 1 10,0v2"
        head, y = f"{x + 5},{y - 12} {x + 2},{y - 18} {x + 8},{y - 18}", y - 16 - _LINE * len(label)
    else:
        x, y = layout.labels[pair].column * _COLUMN, round(layout.labels[pair].y)
        path, head = _along(layout.routes[pair], 10 if shown.is_target else 7)
    first = sorted(transfers, key=lambda each: not each.is_target)[:_TOOLTIP_LINES]
    tooltip = "\n".join([*map(_describe, first), *["…"] * (len(transfers) > len(first))])
    words = "".join(
        _text(x, y - 1 + _LINE * at, line, ' font-size="9"')
        if at
        else _text(x, y - 3, line, f' fill="{_INK}"')
        for at, line in enumerate(label)
    )
    return (
        f'<g fill="{colour}" data-pair="{escape(">".join(pair))}"><title>{escape(tooltip)}</title>'
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'
        f'<polygon points="{head}"/>{words}</g>'
    )


def _along(route: list[Slot], size: int) -> tuple[str, str]:
    """An arrow's path through its slots, and the corners of its head."""
    way = 1 if route[0].column < route[-1].column else -1
    stops = [
        (slot.column * _COLUMN, round(slot.y), _HALF_LABEL if slot.column % 2 else _RADIUS) for slot in route
    ]
    if way < 0:
        # It meets its accounts a little lower, so that its head is not lost among the other arrows.
        stops[0], stops[-1] = ((x, y + 7, half - 2) for x, y, half in (stops[0], stops[-1]))
    (x, y, half), (last_x, tip, last_half) = stops[0], stops[-1]
    end = last_x - way * last_half
    back = end - way * size
    path = f"M{x + way * half},{y}"
    for (x1, y1, half1), (x2, y2, half2) in pairwise(stops[:-1]):
        path += f"{_bend(x1 + way * half1, y1, x2 - way * half2, y2)}H{x2 + way * half2}"
    x, y, half = stops[-2]
    path += _bend(x + way * half, y, back, tip)
    return path, f"{end},{tip} {back},{tip - size // 2} {back},{tip + size // 2}"


def _bend(x1: int, y1: int, x2: int, y2: int) -> str:
    """It keeps to the gap between two columns, where nothing stands."""
    middle = (x1 + x2) // 2
    return f"H{x2}" if y1 == y2 else f"C{middle},{y1} {middle},{y2} {x2},{y2}"


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def _sums(transfers: list[_Listed]) -> list[str]:
    """A line for each currency, since amounts in two do not add up."""
    totals: dict[str, float] = defaultdict(float)
    for each in transfers:
        converted = abs(each.value - each.amount) > 0.5
        code = "USD" if converted else _CODES.get(each.currency, name(each.currency))
        totals[code] += each.value if converted else each.amount
    return ["+" * bool(at) + _short_money(total, code) for at, (code, total) in enumerate(totals.items())]


def _short_money(amount: float, code: str) -> str:
    """Three digits, and the currency's code where it has one. The tooltip has the whole of both."""
    amount = float(f"{amount:.3g}")
    scale, letter = next(
        (each for each in ((1e9, "bn"), (1e6, "M"), (1e3, "k")) if amount >= each[0]), (1, "")
    )
    return f"{amount / scale:.3g}{letter} {code if len(code) <= 3 else ''}".strip()


def _describe(transfer: _Listed) -> str:
    words = [f"{transfer.source}>{transfer.target}"]
    if not math.isnan(transfer.amount):
        paid = money(transfer.amount, transfer.currency)
        words = [offset(transfer.seconds), *words, paid, name(transfer.payment_format)]
    return " ".join(filter(None, [*words, "(target)" * transfer.is_target]))


def _account(account: str, slot: Slot, is_target: bool) -> str:
    fill, stroke = ("#fde3d0", _TARGET) if is_target else ("#fff", _INK)
    x, y = slot.column * _COLUMN, round(slot.y)
    # An alias fits its circle. Of a full name, the end of the number does.
    label = account if len(account) <= 4 else "…" + account.rstrip('"')[-4:]
    words = _text(x, y + 4, label, f' font-size="{11 if len(label) <= 3 else 7}"')
    return (
        f'<g data-account="{escape(account)}"><title>{escape(account)}</title>'
        f'<circle cx="{x}" cy="{y}" r="{_RADIUS}" fill="{fill}" stroke="{stroke}"/>{words}</g>'
    )


def _legend(height: int, listed: list[_Listed], note: str) -> str:
    marked = any(each.is_target for each in listed)
    keys = {"target": _TARGET, "other": _OTHER} if marked else {}
    if marked and any(each.seconds < 0 for each in listed):
        keys = {"target": _TARGET, "before it": _EARLIER, "at or after it": _OTHER}
    parts = [
        f'<path d="M{_MARGIN + 80 * place},{height - 31}h16" stroke="{colour}" stroke-width="3"/>'
        + _text(_MARGIN + 80 * place + 21, height - 28, words)
        for place, (words, colour) in enumerate(keys.items())
    ]
    if not note and len({(each.source, each.target) for each in listed}) < len(listed):
        note = "Where a pair pays several times, the amount is their sum."
    return "".join(parts) + _text(_MARGIN, height - 12, note, f' fill="{_OTHER}"')
