"""A booster on all that one transfer, its pair and its accounts' counts and ages tell."""

import lightgbm as lgb
import numpy as np
import pandas as pd

from aml_compact_pipeline.core.currencies import UNITS_PER_DOLLAR
from aml_compact_pipeline.core.metrics import best_threshold, f1

MINUTES = (60, 360, 1440, 10**5)
LONG = 10**6


def local_features(rows):
    """Of the rows that `read_simulated` gives. They look both back and ahead, over the whole ledger."""
    minute = ((rows["time"] - rows["time"].min()) / pd.Timedelta(minutes=1)).to_numpy().astype(int)
    dollars = np.log(rows["paid"] / rows["paid_in"].map(UNITS_PER_DOLLAR))
    (sender, receiver), count = (
        pd.concat([rows["source"], rows["target"]]).factorize()[0].reshape(2, -1),
        2**21,
    )
    found = {name: rows[name].factorize()[0] for name in ("format", "paid_in", "received_in")}
    found |= {name: rows[name] for name in ("from_bank", "to_bank", "paid")}
    found |= {"dollars": dollars, "hour": minute // 60 % 24, "cents": rows["paid"] % 1}
    found |= {"own": sender == receiver, "same_bank": rows["from_bank"] == rows["to_bank"]}
    found["out_of_place"] = minute - pd.Series(minute).rolling(501, 1, center=True).median()
    pair = sender * count + receiver
    lookups = {
        "pair": (pair, pair),
        "back": (receiver * count + sender, pair),
        "sender_sent": (sender, sender),
        "sender_received": (sender, receiver),
        "receiver_sent": (receiver, sender),
        "receiver_received": (receiver, receiver),
    }
    for name, (own, others) in lookups.items():
        now, times = own * LONG + minute, np.sort(np.append(others * LONG + minute, [-LONG, 2**62]))
        before, after = times.searchsorted(now), times.searchsorted(now, "right")
        for span in MINUTES:
            first, last = times.searchsorted(now - span), times.searchsorted(now + span, "right")
            found[f"{name}_before_{span}"], found[f"{name}_after_{span}"] = before - first, last - after
        gaps = {"since": now - times[before - 1], "until": times[after] - now}
        gaps |= {"age": now - times[first], "left": times[last - 1] - now}
        found |= {f"{name}_{kind}": gap.clip(-1, MINUTES[-1]) for kind, gap in gaps.items()}
        found[f"{name}_pairs"] = pd.Series(own).map(pd.Series(pair).groupby(others).nunique())
    on_pair = dollars.iloc[np.argsort(minute, kind="stable")].groupby(pd.Series(pair))
    found |= {"over_last": on_pair.diff(), "over_next": on_pair.diff(-1)}
    found |= {f"over_{name}": dollars - on_pair.transform(name) for name in ("mean", "min", "max")}
    return pd.DataFrame(found, rows.index).astype(np.float32)


def local_f1(rows):
    """On every row of the last fifth. It learns from all the others, and is given its best threshold."""
    features, label = local_features(rows).to_numpy(), rows["label"].to_numpy()
    test = np.arange(len(rows)) >= 0.8 * len(rows)
    learnt = ~test & ((label == 1) | (np.random.default_rng(0).random(len(rows)) < 60_000 / len(rows)))
    settings = {"objective": "binary", "learning_rate": 0.05, "lambda_l2": 10, "feature_fraction": 0.5}
    settings |= {"max_bin": 63, "seed": 0, "num_threads": 1, "verbose": -1}
    booster = lgb.train(settings, lgb.Dataset(features[learnt], label[learnt]), 200)
    scores = booster.predict(features[test], num_threads=1)
    return f1(label[test], scores >= best_threshold(label[test], scores))
