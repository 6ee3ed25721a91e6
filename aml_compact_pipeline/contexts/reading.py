"""Numbers read off a case's text, for a model that sees exactly what a prompt shows."""

from collections.abc import Iterator
from itertools import repeat
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from aml_compact_pipeline.contexts.passages import Followed, Follower, Hop, Tolerance
from aml_compact_pipeline.core.currencies import UNITS_PER_DOLLAR

# Each format's summary lines. They start a line, where no user's text can stand.
_PAIR_COUNTS = {
    "earlier": r"(?m)^Target: .*\. A1>A\d had (\d+) earlier(?:, and \d+ later)?\.$",
    "later": r"(?m)^Target: .*, and (\d+) later\.$",
    "unlisted": r"(?m)^Repeated: A1>A2 (\d+) more",
    "unlisted_before": r"(?m)^Repeated: A1>A2 (\d+) more, -",
}
_ACCOUNT_COUNTS = r"(?m)^(?:In all|Transfers not listed):.* {} sent (\d+), received (\d+)"
_NEAR_HOURS = (48, 120)
_TOLERANCES = (Tolerance(0.03, 6, 0), Tolerance(0.03, 7, 2), Tolerance(0.08, 14, 1), Tolerance(0.2, 30, 0))


def read_cases(cases: pd.DataFrame, transfers: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each case, of what its target and pair show, and of what the wider graph shows."""
    lines, text = _lines(cases, transfers), cases["graph_text"].reset_index(drop=True)
    pair = dict(_pair_features(lines))
    for name, pattern in _PAIR_COUNTS.items():
        pair[f"stated_{name}"] = text.str.extract(pattern)[0].astype(float).fillna(0)
    wider = dict(_end_features(lines)) | dict(_shape_features(lines)) | dict(_trail_features(lines))
    for account in ("A1", "A2"):
        counts = text.str.extract(_ACCOUNT_COUNTS.format(account)).astype(float)
        wider |= {f"{account}_stated_sent": counts[0], f"{account}_stated_received": counts[1]}
    return pd.DataFrame(pair, index=text.index), pd.DataFrame(wider, index=text.index)


def _lines(cases: pd.DataFrame, transfers: pd.DataFrame) -> pd.DataFrame:
    """Each listed transfer beside its case's target. Times are no finer than any format prints them."""
    case, ids = pd.factorize(transfers["case_id"])
    case = pd.Index(cases["case_id"]).get_indexer(ids)[case]
    if "value" in transfers:
        value = transfers["value"].fillna(transfers["amount"])
    else:
        value = transfers["amount"] / transfers["currency"].map(UNITS_PER_DOLLAR).astype(float).fillna(1)
    accounts, names = pd.factorize(pd.concat([transfers["source"], transfers["target"]]))
    # A node is one account of one case, so that all the cases are the parts of one graph.
    nodes = pd.factorize(np.tile(case, 2) * len(names) + accounts)[0]
    hours = transfers["seconds"].to_numpy() / 3600
    lines = pd.DataFrame(
        {
            "case": case,
            "sender": nodes[: len(case)],
            "receiver": nodes[len(case) :],
            "hours": np.sign(hours) * np.maximum(np.trunc(np.abs(hours)), 0.5),
            "value": value.abs().to_numpy(),
            "size": np.log1p(value.abs().to_numpy()),
            "format": pd.Categorical(transfers["payment_format"].fillna("")),
            "is_target": transfers["is_target"].to_numpy(),
            "exchange": (transfers["currency"] != transfers["receiving_currency"]).to_numpy(),
        }
    )
    targets = lines[lines["is_target"]].set_index("case")[["sender", "receiver", "size", "format"]]
    lines = lines.join(targets.add_prefix("its_"), on="case")
    pairs = pd.factorize(nodes[: len(case)] * len(nodes) + nodes[len(case) :])[0]
    return lines.assign(
        alike=lines["format"] == lines["its_format"],
        gap=(lines["size"] - lines["its_size"]).abs(),
        distance=lines["hours"].abs(),
        repeats=np.bincount(pairs)[pairs],
    )


def _pair_features(lines: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    target, each = lines[lines["is_target"]].set_index("case"), _arrays(lines)
    yield from ((name, target[name]) for name in ("size", "format", "exchange"))
    yield "to_itself", target["sender"] == target["receiver"]
    from_sender = each.sender == each.its_sender
    same = from_sender & (each.receiver == each.its_receiver)
    groups = {
        "before": same & (each.hours < 0),
        "with_it": same & (each.hours == 0),
        "after": same & (each.hours > 0),
        "back": (each.sender == each.its_receiver) & (each.receiver == each.its_sender),
        "bought": from_sender & (each.receiver == each.sender) & (each.hours == 0),
    }
    for name, chosen in groups.items():
        yield from _summary(f"pair_{name}", each, chosen & ~each.is_target)


def _end_features(lines: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    each = _arrays(lines)
    others, single = ~each.is_target & (each.sender != each.receiver), each.alike & (each.repeats == 1)
    for end, account in (("sender", each.its_sender), ("receiver", each.its_receiver)):
        for side, near, far in (
            ("sender", each.sender, each.receiver),
            ("receiver", each.receiver, each.sender),
        ):
            own, name = others & (near == account), f"{end}_as_{side}"
            firsts = np.unique(far[own], return_index=True)[1]
            yield f"{name}_parties", _counts(each, each.case[own][firsts])
            yield from _summary(name, each, own)
            yield from _summary(f"{name}_once_before", each, own & single & (each.hours < 0))
            yield from _summary(f"{name}_once_after", each, own & single & (each.hours >= 0))


def _arrays(lines: pd.DataFrame) -> SimpleNamespace:
    """Masks cost far less on bare columns than on a table."""
    columns = {name: lines[name].to_numpy() for name in lines.columns if not name.endswith("format")}
    return SimpleNamespace(**columns, cases=lines["case"].max() + 1)


def _summary(name: str, each: SimpleNamespace, chosen: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    at = np.flatnonzero(chosen)
    yield f"{name}_count", _counts(each, each.case[at])
    for figure, values in (("nearest", each.distance), ("closest_size", each.gap)):
        least = np.full(each.cases, np.nan)
        np.fmin.at(least, each.case[at], values[at])
        yield f"{name}_{figure}", least


def _counts(each: SimpleNamespace, cases: np.ndarray) -> np.ndarray:
    """A case that has none has no count."""
    counts = np.bincount(cases, minlength=each.cases)
    return np.where(counts, counts, np.nan)


def _shape_features(lines: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """The part of the graph that hangs together with the target through rare payments of its format."""
    yield "lines", lines.groupby("case").size()
    yield "alike_share", lines.groupby("case")["alike"].mean()
    nodes = int(lines[["sender", "receiver"]].to_numpy().max()) + 1
    rare = lines["alike"] & (lines["repeats"] <= 2) & (lines["sender"] != lines["receiver"])
    for hours in _NEAR_HOURS:
        near = lines[(rare & (lines["distance"] <= hours)) | lines["is_target"]]
        graph = coo_array((np.ones(len(near)), (near["sender"], near["receiver"])), shape=(nodes, nodes))
        weak, strong = (connected_components(graph, connection=kind)[1] for kind in ("weak", "strong"))
        part = near[weak[near["sender"]] == weak[near["its_sender"]]]
        by_case, on_cycle = part.groupby("case"), strong[part["sender"]] == strong[part["receiver"]]
        yield f"part_{hours}_transfers", by_case.size()
        yield f"part_{hours}_size", by_case["size"].median()
        yield f"part_{hours}_size_spread", by_case["size"].std()
        yield f"part_{hours}_on_cycles", pd.Series(on_cycle).groupby(part["case"].to_numpy()).sum()
        for side in ("sender", "receiver"):
            fans = part.groupby(["case", side]).size().groupby("case")
            yield f"part_{hours}_{side}s", fans.size()
            yield f"part_{hours}_widest_{side}", fans.max()


def _trail_features(lines: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """How far the target's money can be followed, in any format, from a strict tolerance to a loose one."""
    near = lines[lines["distance"] <= _NEAR_HOURS[0]]
    # What `Hop._make` does, without a Python call for each.
    listed = list(
        map(tuple.__new__, repeat(Hop), zip(*(near[name].tolist() for name in Hop._fields), strict=True))
    )
    follower, is_target = Follower(listed), near["is_target"].to_numpy()
    targets, cases = [listed[at] for at in np.flatnonzero(is_target)], near["case"].to_numpy()[is_target]
    for number, tolerance in enumerate(_TOLERANCES):
        trails = pd.DataFrame([follower.trail(each, tolerance) for each in targets], cases, Followed._fields)
        trails["length"] = trails["before"] + trails["after"]
        yield from ((f"trail_{number}_{name}", column) for name, column in trails.items())
