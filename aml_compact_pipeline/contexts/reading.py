"""Numbers read off a case's text, for a model that sees exactly what a prompt shows."""

from collections.abc import Iterator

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
    case = pd.Index(cases["case_id"]).get_indexer(transfers["case_id"])
    dollars = transfers["amount"] / transfers["currency"].map(UNITS_PER_DOLLAR).astype(float).fillna(1)
    value = transfers["value"].fillna(transfers["amount"]) if "value" in transfers else dollars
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
    return lines.assign(
        alike=lines["format"] == lines["its_format"],
        gap=(lines["size"] - lines["its_size"]).abs(),
        distance=lines["hours"].abs(),
        repeats=lines.groupby(["sender", "receiver"])["case"].transform("size"),
    )


def _pair_features(lines: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    target, others = lines[lines["is_target"]].set_index("case"), lines[~lines["is_target"]]
    yield from ((name, target[name]) for name in ("size", "format", "exchange"))
    yield "to_itself", target["sender"] == target["receiver"]
    from_sender = others["sender"] == others["its_sender"]
    same = from_sender & (others["receiver"] == others["its_receiver"])
    groups = {
        "before": same & (others["hours"] < 0),
        "with_it": same & (others["hours"] == 0),
        "after": same & (others["hours"] > 0),
        "back": (others["sender"] == others["its_receiver"]) & (others["receiver"] == others["its_sender"]),
        "bought": from_sender & (others["receiver"] == others["sender"]) & (others["hours"] == 0),
    }
    for name, chosen in groups.items():
        yield from _summary(f"pair_{name}", others[chosen])


def _end_features(lines: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    others = lines[~lines["is_target"] & (lines["sender"] != lines["receiver"])]
    for end in ("sender", "receiver"):
        for side, far in (("sender", "receiver"), ("receiver", "sender")):
            own = others[others[side] == others[f"its_{end}"]]
            single = own[own["alike"] & (own["repeats"] == 1)]
            yield f"{end}_as_{side}_parties", own.groupby("case")[far].nunique()
            yield from _summary(f"{end}_as_{side}", own)
            yield from _summary(f"{end}_as_{side}_once_before", single[single["hours"] < 0])
            yield from _summary(f"{end}_as_{side}_once_after", single[single["hours"] >= 0])


def _summary(name: str, lines: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    by_case = lines.groupby("case")
    yield f"{name}_count", by_case.size()
    yield f"{name}_nearest", by_case["distance"].min()
    yield f"{name}_closest_size", by_case["gap"].min()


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
    listed = list(map(Hop._make, zip(*(near[name].tolist() for name in Hop._fields), strict=True)))
    follower, is_target = Follower(listed), near["is_target"].to_numpy()
    targets, cases = [listed[at] for at in np.flatnonzero(is_target)], near["case"].to_numpy()[is_target]
    for number, tolerance in enumerate(_TOLERANCES):
        trails = pd.DataFrame([follower.trail(each, tolerance) for each in targets], cases, Followed._fields)
        trails["length"] = trails["before"] + trails["after"]
        yield from ((f"trail_{number}_{name}", column) for name, column in trails.items())
