"""An earlier split gives away no row and no table of a later partition."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline_tests.release.with_ledger import released_with_ledger


@pytest.fixture(scope="module")
def whole(built):
    return released_with_ledger(built)


@pytest.mark.parametrize(("name", "share"), [("train", 0.6), ("validation", 0.8)])
def test_the_tools_know_the_rows_up_to_their_partition_and_no_other(whole, built, name, share):
    raw = pd.read_csv(built.raw / "small_Trans.csv", dtype={"Account": str, "Account.1": str})
    raw["time"], raw["sender"] = (
        pd.to_datetime(raw["Timestamp"]),
        raw["From Bank"].astype(str) + raw["Account"],
    )
    allowed, split, hidden = raw[: int(share * len(raw))], whole.split(name), 0
    known = set(zip(allowed["time"], allowed["Amount Paid"], strict=True))
    for case_id, row in split.cases[["case_id", "row"]][:40].itertuples(index=False):
        case, sent = split.investigate(case_id), (allowed["sender"] == raw["sender"][row]).sum()
        assert f"A1 sent {sent} to" in case.account("A1").output
        hidden += (raw["sender"] == raw["sender"][row]).sum() - sent
        case.transfers("A1", limit=50, from_hours=0), case.paths("A1"), case.paths("A1", "A1")
        for each in case.shown.values():
            assert (raw["time"][row] + pd.Timedelta(minutes=round(60 * each.hours)), each.amount) in known
    assert hidden > 0
    times = np.sort(raw["time"].to_numpy())
    for others in split.ledger.targets["same_attempt"]:
        assert (
            set(zip(pd.to_datetime(times[others]), split.ledger.index.amount[others], strict=True)) <= known
        )


def test_a_split_has_none_of_the_tests_tables(whole):
    train = whole.split("train")
    assert list(train.ledger.targets.index) == list(train.cases["case_id"])
    for ask in (
        lambda: train.baselines,
        lambda: train.features,
        lambda: train.ledger.scripted("follow_money"),
        lambda: train.ledger.open(whole.cases["case_id"][0]),
    ):
        with pytest.raises(UserError):
            ask()


def test_a_release_that_does_not_know_its_partitions_refuses(whole):
    files = {name: value for name, value in whole.manifest.files.items() if "partitions" not in name}
    train = whole.split("train")
    train = replace(train, manifest=train.manifest.model_copy(update={"files": files}))
    with pytest.raises(UserError, match=r"would show them.*aml-compact build small"):
        train.investigate(train.cases["case_id"][0])
