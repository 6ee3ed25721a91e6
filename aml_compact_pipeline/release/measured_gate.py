"""What a build records of its gate, from every test row."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.release.census import FLAG
from aml_compact_pipeline.release.facts import Gate
from aml_compact_pipeline.sampling import ALERTS, Choice, passing
from aml_compact_pipeline.sources import Identities


def measured_gate(choice: Choice, scored: Iterable[pd.DataFrame] | None, ledger: Ledger) -> Gate:
    """`scored` is from `scored_rows`, if the outcome of every row that the release describes is known."""
    gate = Gate(share=choice.share, chosen_by=choice.chosen_by)
    if scored is None:
        return gate
    rows = pd.concat(each for each in scored if each["label"].notna().all())
    score, label = rows["score"].to_numpy(), rows["label"].to_numpy()
    if choice.chosen_by == ALERTS:
        behind = rows[FLAG + "alert"].to_numpy()
    else:
        behind = passing(score, Identities(ledger).draws(rows["row"].to_numpy()), choice.share)
        if (lowest := float(score[behind].min())) > score[~behind].max(initial=-np.inf):
            gate.lowest_score = lowest
            gate.benign, gate.illicit = np.bincount(label[behind], minlength=2).tolist()
    flags = {name.removeprefix(FLAG): rows[name].to_numpy() for name in rows if name.startswith(FLAG)}
    gate.exact = {
        name: _figures(label == 1, behind & flagged)
        for name, flagged in {"flag_everything": True, **flags}.items()
    }
    return gate


def _figures(illicit: np.ndarray, flagged: np.ndarray) -> dict[str, float]:
    found, flags, rows = (int(each.sum()) for each in (illicit & flagged, flagged, illicit))
    f1 = float(f1_of_counts(found, rows - found, flags - found))
    return {"precision": found / max(flags, 1), "recall": found / rows, "f1": f1}
