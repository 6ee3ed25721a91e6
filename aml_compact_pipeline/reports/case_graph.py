"""A picture of one case's graph, as SVG that stands alone or goes into a page."""

from html import escape

import networkx as nx
import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts.measures import target_ends
from aml_compact_pipeline.contexts.wording import money, name, offset

MOST_ACCOUNTS = 60

_WIDTH, _HEIGHT, _MARGIN, _LEGEND, _RADIUS = 760, 520, 44, 30, 13
_LONGEST_ARROW = 150
_TOOLTIP_LINES = 8
_TARGET, _EARLIER, _OTHER, _INK = "#d55e00", "#0072b2", "#8793a0", "#1c2733"


def case_svg(transfers: pd.DataFrame) -> str:
    """An arrow for each pair that pays, with its transfers as a tooltip, and the target in orange."""
    ends = target_ends(transfers)
    pairs: dict[tuple[str, str], list[dict]] = {}
    for transfer in transfers.to_dict("records"):
        # A node's own row marks the target, and is no payment.
        if not (transfer["is_target"] and pd.isna(transfer["amount"])):
            pairs.setdefault((transfer["source"], transfer["target"]), []).append(transfer)
    graph = nx.Graph(list(pairs))
    graph.add_nodes_from(ends)
    place = _layout(graph, ends)

    drawn = [pair for pair in pairs if pair[0] in place and pair[1] in place]
    drawn.sort(key=lambda pair: pair == ends)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT + _LEGEND}" role="img" '
        f'aria-label="The graph of the case" font-family="sans-serif" font-size="11" fill="{_INK}">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        *(_arrow(place[a], place[b], pairs[a, b], both_ways=(b, a) in pairs) for a, b in drawn),
        *(_account(account, point, account in ends) for account, point in place.items()),
        _legend(bool((transfers["seconds"] < 0).any()), len(place), len(graph)),
        "</svg>",
    ]
    return "\n".join(parts)


def _layout(graph: nx.Graph, ends: tuple[str, str]) -> dict[str, complex]:
    """The accounts nearest the target, at points of the complex plane, the long way across the page."""
    near = [account for layer in nx.bfs_layers(graph, list(dict.fromkeys(ends))) for account in sorted(layer)]
    accounts = list(dict.fromkeys([*near, *graph]))[:MOST_ACCOUNTS]
    centre = complex(_WIDTH, _HEIGHT) / 2
    if len(accounts) == 1:
        return {accounts[0]: centre}
    kept = nx.Graph()
    kept.add_nodes_from(accounts)
    kept.add_edges_from((a, b) for a, b in graph.edges if a in kept and b in kept)
    hops = nx.floyd_warshall_numpy(kept)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    distances = {a: dict(zip(accounts, row, strict=True)) for a, row in zip(accounts, hops, strict=True)}
    start = nx.spring_layout(kept, seed=0)
    points = np.array([complex(*xy) for xy in nx.kamada_kawai_layout(kept, distances, start).values()])
    points *= np.exp(-0.5j * np.angle((points**2).sum()))  # onto the principal axis
    if points[accounts.index(ends[0])].real > points[accounts.index(ends[1])].real:
        points = -points
    most = _LONGEST_ARROW * hops.max()
    x, y = (
        (axis - (axis.max() + axis.min()) / 2) * min(room - 2 * _MARGIN, most) / max(np.ptp(axis), 0.5)
        for axis, room in ((points.real, _WIDTH), (points.imag, _HEIGHT))
    )
    degree = np.array([kept.degree(account) for account in accounts])
    return dict(zip(accounts, _spread(centre + x + 1j * y, degree).tolist(), strict=True))


def _spread(points: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """Push accounts apart, busy ones most: the two ends of a scatter-gather otherwise land on one spot."""
    room = np.minimum(3 * _RADIUS + 10 * (np.minimum.outer(degree, degree) - 1), _LONGEST_ARROW)
    np.fill_diagonal(room, 0)
    points = points + np.exp(1j * np.arange(len(points)))  # so that no two coincide
    for _ in range(40):
        apart = points[:, None] - points
        distance = np.maximum(np.abs(apart), 1e-6)
        points = points + 0.2 * (apart / distance * np.maximum(room - distance, 0)).sum(axis=1)
        x, y = points.real.clip(_MARGIN, _WIDTH - _MARGIN), points.imag.clip(_MARGIN, _HEIGHT - _MARGIN)
        points = x + 1j * y
    return points


def _xy(point: complex) -> str:
    return f"{point.real:.0f},{point.imag:.0f}"


def _text(point: complex, words: str, style: str = "") -> str:
    return f'<text x="{point.real:.0f}" y="{point.imag:.0f}" {style}>{escape(words)}</text>'


def _arrow(start: complex, end: complex, transfers: list[dict], both_ways: bool) -> str:
    is_target = any(transfer["is_target"] for transfer in transfers)
    earlier = all(pd.notna(transfer["seconds"]) and transfer["seconds"] < 0 for transfer in transfers)
    colour, width = (_TARGET, 3.5) if is_target else (_EARLIER if earlier else _OTHER, 1.3)
    if start == end:
        tip, heading = start + (7 - 11j), -0.4 + 0.9j
        path = f"M{_xy(start + (-7 - 11j))} A10,10 0 1 1 {_xy(tip)}"
        label_at = start - 34j
    else:
        along = (end - start) / abs(end - start)
        bend = (start + end) / 2 + (16j * along if both_ways else 0)
        heading = (end - bend) / abs(end - bend)
        tip = end - (_RADIUS + 1) * heading
        path = f"M{_xy(start)} Q{_xy(bend)} {_xy(tip - 5 * heading)}"
        label_at = bend + 9j * along + 4j
    size = 12 if is_target else 7
    head = " ".join(_xy(tip - size * heading * corner) for corner in (0, 1 + 0.45j, 1 - 0.45j))
    first = sorted(transfers, key=lambda transfer: not transfer["is_target"])[:_TOOLTIP_LINES]
    lines = list(map(_describe, first))
    tooltip = escape("\n".join([*lines, "…"] if len(transfers) > len(lines) else lines))
    count = _text(label_at, f"×{len(transfers)}", 'text-anchor="middle" font-size="10"')
    return (
        f'<g fill="{colour}"><title>{tooltip}</title>'
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'
        f'<polygon points="{head}"/>{count if len(transfers) > 1 else ""}</g>'
    )


def _describe(transfer: dict) -> str:
    words = [f"{transfer['source']}>{transfer['target']}"]
    if pd.notna(transfer["amount"]):
        paid = money(transfer["amount"], transfer["currency"])
        words = [offset(transfer["seconds"]), *words, paid, name(transfer["payment_format"])]
    return " ".join([*filter(None, words), *(["(target)"] if transfer["is_target"] else [])])


def _account(account: str, point: complex, is_target: bool) -> str:
    fill, stroke = ("#fde3d0", _TARGET) if is_target else ("#fff", _INK)
    circle = f'cx="{point.real:.0f}" cy="{point.imag:.0f}" r="{_RADIUS}" fill="{fill}" stroke="{stroke}"'
    # An alias fits its circle. Of a full name, the end of the number does.
    label = account if len(account) <= 4 else "…" + account.rstrip('"')[-4:]
    style = f'text-anchor="middle" font-size="{11 if len(label) <= 3 else 7}"'
    return f"<g><title>{escape(account)}</title><circle {circle}/>{_text(point + 3.5j, label, style)}</g>"


def _legend(has_earlier: bool, drawn: int, accounts: int) -> str:
    keys = {"target": _TARGET, "other": _OTHER}
    if has_earlier:
        keys = {"target": _TARGET, "all before it": _EARLIER, "some at or after it": _OTHER}
    line = (_HEIGHT + _LEGEND / 2) * 1j
    parts = []
    for number, (words, colour) in enumerate(keys.items()):
        at = 16 + 110 * number + line
        parts += [
            f'<path d="M{_xy(at - 4j)} h20" stroke="{colour}" stroke-width="3"/>',
            _text(at + 26, words),
        ]
    if drawn < accounts:
        note = f"Showing the {drawn} of {accounts:,} nearest the target"
        parts.append(_text(_WIDTH - 16 + line, note, 'text-anchor="end"'))
    return "".join(parts)
