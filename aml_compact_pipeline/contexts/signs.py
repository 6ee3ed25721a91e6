"""What a glance at a graph text tells, with no graph reasoning."""

import pandas as pd

# The valued format counts the pair's earlier payments, listed or not. No quoted value holds a line break.
_EARLIER = r" had \d+ earlier(?:, and \d+ later)?\.\nIn all: "


def signs(cases: pd.DataFrame, transfers: pd.DataFrame, *, periods: bool = False) -> pd.DataFrame:
    """What the shortcuts read of each case, in order. A node or a golden case has only the two counts."""
    ends = transfers.melt("case_id", ["source", "target"], value_name="account")
    accounts = ends.groupby("case_id")["account"].nunique().reindex(cases["case_id"], fill_value=0)
    counts = accounts.to_frame("account_count").assign(text_length=cases["graph_text"].str.len().to_numpy())
    if periods:
        values = transfers["value"].fillna(transfers["amount"]).abs().groupby(transfers["case_id"])
        sizes = values.agg(largest_value="max", listed_value="sum").reindex(counts.index).fillna(0)
        return counts.join(sizes.round().clip(upper=2**62).astype("int64")).reset_index(drop=True)
    targets = transfers[transfers["is_target"] & transfers["amount"].notna()].set_index("case_id")
    if targets.empty:
        return counts.reset_index(drop=True)
    found = counts.join(_payment_signs(targets, transfers)).reset_index(drop=True)
    return found.assign(new_pair=found["new_pair"] & ~cases["graph_text"].str.contains(_EARLIER).to_numpy())


def _payment_signs(targets: pd.DataFrame, transfers: pd.DataFrame) -> pd.DataFrame:
    ends = {"source": "sender", "target": "receiver"}
    targets, transfers = targets.rename(columns=ends), transfers.rename(columns=ends)
    from_sender = transfers["sender"] == transfers["case_id"].map(targets["sender"])
    sent = transfers[from_sender & ~transfers["is_target"]].join(
        targets.add_suffix("_of_target"), on="case_id"
    )
    twins = sent[
        (sent["receiver"] == sent["sender"])
        & (sent["seconds"] == 0)
        & (sent["currency"] != sent["receiving_currency"])
        & (sent["receiving_currency"] == sent["currency_of_target"])
        & (sent["amount_received"] == sent["amount_of_target"])
    ]
    earlier = sent[(sent["receiver"] == sent["receiver_of_target"]) & (sent["seconds"] < 0)]
    is_self = targets["sender"] == targets["receiver"]
    return targets[["payment_format"]].assign(
        # The valued format shows every amount in one currency.
        amount=targets.get("value", targets["amount"]).fillna(targets["amount"]),
        is_self=is_self,
        conversion_twin=targets.index.isin(twins["case_id"]),
        new_pair=~is_self & ~targets.index.isin(earlier["case_id"]),
    )
