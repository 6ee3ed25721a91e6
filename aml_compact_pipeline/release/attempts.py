"""Which of the transfers that a case shows belong to its own laundering attempt."""

import networkx as nx
import numpy as np
import pandas as pd

from aml_compact_pipeline.release.read import Release


def with_attempts(release: Release, case_ids: pd.Series) -> pd.DataFrame:
    """These cases' transfers, with `is_illicit` and `in_attempt`, as far as the release's labels tell.

    A patterns file names the attempts, but a release without its ledger keeps those of its cases only. Where
    nothing names it, an illicit transfer belongs if a path of such transfers joins it to the attempt.
    """
    shown = release.transfers[release.transfers["case_id"].isin(case_ids)]
    if not release.manifest.unit.is_payment:
        return shown.assign(is_illicit=False, in_attempt=False)
    labelled = [_illicit(release.split(name)) for name in release.splits]
    shown = shown.assign(is_illicit=shown["row"].isin(pd.concat(labelled).index))
    named = bool(release.manifest.source.pattern_rows)
    if named and "data/targets.parquet" in release.manifest.files:
        targets = release.ledger.targets.loc[shown["case_id"].unique()]
        inside = dict(
            zip(targets.index, map(np.isin, targets["context"], targets["same_attempt"]), strict=True)
        )
        places = zip(shown["case_id"], shown.groupby("case_id").cumcount(), strict=True)
        shown["in_attempt"] = np.array([inside[case_id][at] for case_id, at in places], bool)
    if "in_attempt" in shown and (named or release.manifest.mined):
        return shown.assign(is_illicit=shown["is_illicit"] | shown["in_attempt"])
    cases, attempts = release.cases.set_index("case_id"), _illicit(release)
    own_row = shown["case_id"].map(cases["row"])
    same = (shown["row"].map(attempts) == own_row.map(attempts)) | shown["is_target"]
    unnamed = ~shown["row"].isin(attempts.index) & own_row.map(attempts).notna()
    possible = shown["is_illicit"] & (unnamed if named and "attempt" in cases else True)
    marks = pd.DataFrame({"sure": same, "possible": possible | same})[own_row.isin(attempts.index)]
    joined = [_joined(shown.loc[each.index], each) for _, each in marks.groupby(shown["case_id"])]
    return shown.assign(in_attempt=shown.index.isin(np.concatenate([[], *joined])))


def _illicit(release: Release) -> pd.Series:
    """By its row, the attempt of each illicit case, where it has one."""
    cases = release.cases[release.cases["label"] == 1]
    return cases.reindex(columns=["row", "attempt"]).set_index("row")["attempt"]


def _joined(transfers: pd.DataFrame, marks: pd.DataFrame) -> pd.Index:
    possible = transfers[marks["possible"]]
    graph = nx.Graph(zip(possible["source"], possible["target"], strict=True))
    known = set(transfers["source"][marks["sure"]])
    accounts = [each for part in nx.connected_components(graph) if part & known for each in part]
    return possible.index[possible["source"].isin(accounts)]
