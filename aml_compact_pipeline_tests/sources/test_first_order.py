"""Who is drawn and who is tested, when customers come and after version 0.1."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.ledger import Ledger, labels
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.partitions.assignment import PartitionSettings
from aml_compact_pipeline.partitions.division import divide
from aml_compact_pipeline.sampling import Banded
from aml_compact_pipeline.sources.identities import Identities, real_ids
from aml_compact_pipeline.sources.sorting import save_ledger
from aml_compact_pipeline_tests.compatibility.test_format_2 import STORED
from aml_compact_pipeline_tests.review.export import Export, as_set
from aml_compact_pipeline_tests.small import make_build


def read(home):
    return Ledger.load(make_build(home, name="bank").ensure("transactions").folder)


def built_by_rows(home, ledger):
    folder = home.work / "bank" / "transactions" / "old"
    cache.store(
        folder, home.work / "bank" / "drafts", {"version": 4}, lambda out: save_ledger(ledger, out) or {}
    )


def drawn(ledger, identities=None):
    """Of the rows with a label, under scores that mostly tie. With no identities, as 0.1 drew."""
    rows = np.flatnonzero(labels(ledger.transactions) >= 0)
    label, score = labels(ledger.transactions)[rows], ledger.transactions["own_score"].to_numpy()[rows] > 0.8
    strata = Banded().stratify(label, score, 0, ties=identities and identities.ties(rows, label == 0))
    strata = strata.assign(row=rows, identity=identities.draws(rows) if identities else rows)
    return as_set(real_ids(ledger, Banded().draw(strata, 0.5, 0)["row"].to_numpy()))


def divided(ledger):
    ledger = replace(ledger, info=ledger.info.model_copy(update={"lasting_labels": True}))
    customers = real_ids(ledger, np.arange(len(ledger.transactions)))["customer"]
    return pd.Series(divide(ledger, PartitionSettings()).partition).groupby(customers).first()


@pytest.fixture
def export(home):
    return Export(home, 360)


def test_the_cases_of_version_0_1_stay_cases_though_a_customer_came_before_the_upgrade(export, home):
    built_by_rows(home, old := export.ledger())
    export.add_customer(-1)
    fresh, ledger = export.ledger(), read(home)
    assert len(drawn(old) - drawn(fresh, Identities(fresh))) > 20
    assert drawn(ledger, Identities(ledger)) == drawn(old)
    by_number = np.searchsorted([0.6, 0.8], shuffle_keys(np.arange(360), 0) / 2.0**64, "right")
    assert (divided(ledger).drop("KND9-001").to_numpy() == by_number).all()
    assert not (home.raw / "bank_DrawOrder.parquet").stat().st_mode & 0o77
    shutil.rmtree(home.work)
    assert read(home).first_order.equals(ledger.first_order)


def test_a_stored_release_is_enough_to_keep_the_order_and_a_new_home_keeps_none(home):
    shutil.copytree(STORED / "raw", home.raw)
    assert read(home).first_order is None
    shutil.copytree(STORED / "releases", home.releases)
    rows = np.arange(len((ledger := read(home)).transactions))
    assert (Identities(ledger).draws(rows) == rows).all()
    assert abs(np.corrcoef(Identities(ledger).in_release_order[:30], rows[:30])[0, 1]) < 0.7


def test_a_customer_stays_in_its_partition_when_another_comes(export):
    before = divided(export.ledger())
    export.add_customer(-1)
    assert divided(export.ledger()).drop("KND9-001").equals(before) and before.nunique() == 3
