"""What is known of each party in each period, in every partition. It holds no real id."""

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.ledger import ALERTS, Ledger
from aml_compact_pipeline.partitions import NAMES
from aml_compact_pipeline.release.case_tables import case_columns
from aml_compact_pipeline.release.census import FLAG, GROUP, SCORE, model_columns
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.sources import Identities

HISTORY, EACH_ALERT = "history", "alerts"


def history_tables(ledger: Ledger, partition: np.ndarray, census: pd.DataFrame) -> dict[str, pa.Table]:
    """Drift and a rule's threshold need what the census lacks: earlier rows, and each alert's outcome.

    The history, which is long, is made in the order of a release's rows.
    """
    if not ledger.info.unit.by_period:
        return {}
    assert ledger.subjects is not None
    transactions, identities = ledger.transactions, Identities(ledger)
    rows = identities.in_release_order
    _, first, party = np.unique(transactions["source"].to_numpy(), return_index=True, return_inverse=True)
    groups = case_columns(ledger) | {"typology": transactions["typology"]}
    columns = {
        "row": np.arange(len(rows)),
        "party": pa.array(identities.party_ids(first)).take(party[rows]),
        "partition": pa.array(NAMES).take(partition[rows]),
        "label": transactions["label"].take(rows),
        "reported": ledger.is_reported(rows),
        "alerts": ledger.subjects["alerts"].take(rows),
        **{GROUP + name: each.take(rows).cast(pa.string()) for name, each in groups.items()},
    }
    scores = model_columns(ledger, rows) or _of_the_ensemble(ledger, census, rows)
    if transactions["alert"].null_count < len(rows):
        scores[FLAG + "alert"] = transactions["alert"].fill_null(0).to_numpy()[rows] == 1
    columns |= {name: pa.array(each, from_pandas=True) for name, each in scores.items()}
    return {HISTORY: pa.table(columns), EACH_ALERT: ledger.alerts or ALERTS.empty_table()}


def _of_the_ensemble(ledger: Ledger, census: pd.DataFrame, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The boosters score only the test rows. A score that came with the ledger is known before them too."""
    name, own = ledger.info.scorer, ledger.transactions["own_score"].to_numpy()
    tested = census.set_index("row")
    score = own[rows] if np.isfinite(own).any() else tested["score"].reindex(rows).to_numpy()
    return {SCORE + name: score, FLAG + name: tested[FLAG + name].astype("boolean").reindex(rows).array}


def history_of(release: Release) -> pd.DataFrame | None:
    """None unless its cases are parties by period, and it was built with this table."""
    return _stored(release, HISTORY)


def alerts_of(release: Release) -> pd.DataFrame | None:
    """Each alert's `row` in the history, `rule`, `value` and `outcome`."""
    return _stored(release, EACH_ALERT)


def _stored(release: Release, name: str) -> pd.DataFrame | None:
    return release.table(name).to_pandas() if f"data/{name}.parquet" in release.manifest.files else None
