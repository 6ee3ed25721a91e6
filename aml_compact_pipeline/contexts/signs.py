"""What a glance at a graph text tells, with no graph reasoning."""

import pandas as pd


def signs(cases: pd.DataFrame, transfers: pd.DataFrame) -> pd.DataFrame:
    """What the shortcuts read of each case, in order. A node or an account has only the two counts."""
    ends = transfers.melt("case_id", ["source", "target"], value_name="account")
    accounts = ends.groupby("case_id")["account"].nunique().reindex(cases["case_id"], fill_value=0)
    counts = accounts.to_frame("account_count").assign(text_length=cases["graph_text"].str.len().to_numpy())
    targets = transfers[transfers["is_target"] & transfers["amount"].notna()].set_index("case_id")
    return (counts if targets.empty else counts.join(_payment_signs(targets, transfers))).reset_index(
        drop=True
    )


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
