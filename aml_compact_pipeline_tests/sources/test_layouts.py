"""Each built-in layout, from a made-up file of that layout to a release."""

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import labels, microseconds
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline_tests.small import build
from aml_compact_pipeline_tests.sources.made_up import (
    amlsim,
    paysim,
    read_text,
    saml_d,
    traffic,
    write_elliptic,
)

LAYOUTS = {"amlsim": amlsim, "saml-d": saml_d, "paysim": paysim}
QUICK = ("boosters.seeds=[1]", "boosters.trees=5")


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_recognised_and_read(tmp_path, name):
    truth = traffic(200)
    file = LAYOUTS[name](truth)
    ledger = read_text(tmp_path, file.to_csv(index=False))
    got, numbers = ledger.transactions.to_pandas(), ledger.accounts["number"].to_pandas().str.lstrip("C")
    assert (ledger.info.layout, ledger.info.private, ledger.info.licence) == (name, True, None)
    times = pd.to_datetime(file["step"], unit="h") if name == "paysim" else truth["time"]
    assert list(got["timestamp"]) == list(times)
    assert list(numbers[got["source"]].astype(int)) == list(truth["sender"])
    assert list(numbers[got["target"]].astype(int)) == list(truth["receiver"])
    for ours, theirs in (("amount_paid", "amount"), ("label", "illicit"), ("payment_format", "kind")):
        assert list(got[ours]) == list(truth[theirs])
    assert ledger.info.typologies == (["Smurfing"] if name == "saml-d" else [])
    assert got[["alert", "own_score"]].isna().all(axis=None)
    assert list(got["attempt"].notna()) == list(truth["illicit"] & (name == "amlsim"))


def test_amlsim_s_alerts_are_attempts_where_the_column_is_there(tmp_path):
    file = amlsim(traffic(10)[:5]).assign(is_sar=[True, True, False, True, True], alert_id=[7, 3, 5, 7, -1])
    attempts = read_text(tmp_path, file.to_csv()).transactions["attempt"]
    assert attempts.to_pylist() == [0, 1, None, 0, None]
    assert read_text(tmp_path, file.drop(columns="alert_id").to_csv()).info.layout == "amlsim"


def test_paysim_s_own_output_is_read_like_the_copy_on_kaggle(tmp_path):
    kaggle = paysim(traffic(50))
    copies = kaggle, kaggle.rename(columns={"type": "action"}), kaggle.assign(action="x")
    first, *others = (read_text(tmp_path, copy.to_csv(index=False)) for copy in copies)
    assert others == [first, first]


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_builds_without_the_columns_that_leak(home, name):
    truth = traffic(800)
    home.raw.mkdir(parents=True)
    LAYOUTS[name](truth).to_csv(home.raw / "theirs_Trans.csv", index=False)
    cases = build(home, *QUICK, name="theirs")[0].cases
    assert (cases["label"].sum(), round(cases["ht_weight"].sum())) == (truth["illicit"][640:].sum(), 160)
    assert not cases["graph_text"].str.contains("987,?654|Smurfing|Normal_").any()


def test_elliptic_is_read_as_nodes(tmp_path):
    files = write_elliptic(tmp_path, (3, 9, 4), (2, 5, 3))
    ledger = read_dataset(files, SourceSettings())
    nodes = pd.read_csv(files["nodes"], header=None, index_col=0)
    classes = pd.read_csv(files["classes"], index_col=0)["class"][nodes.index]
    assert list(labels(ledger.transactions)) == list(classes.map({"1": 1, "2": 0, "unknown": -1}))
    assert list(microseconds(ledger.transactions) // 86_400_000_000) == list(nodes[1])
    np.testing.assert_allclose(ledger.attributes.to_pandas(), nodes.iloc[:, 1:], rtol=1e-6)
    linked = nodes.index.to_numpy()[ledger.links.to_pandas().to_numpy()]
    np.testing.assert_array_equal(linked, pd.read_csv(files["links"]))
    assert (ledger.info.unit, ledger.info.publishable) == ("node", False)


@pytest.mark.parametrize(
    ("role", "change", "message"),
    [
        ("links", lambda lines: [*lines, "1,2"], "column 'txId1': '1' is no node"),
        ("classes", lambda lines: lines[:-1], "25 of 26 nodes"),
        ("classes", lambda lines: [*lines, lines[1]], "line 28.*listed twice"),
        ("classes", lambda lines: [*lines[:-1], lines[-1][:10] + "0"], "line 27.*'0' is no class"),
        ("nodes", lambda lines: [*lines[:-1], lines[-1][:90]], "line 26.*cut off"),
    ],
)
def test_broken_elliptic_files_are_refused(tmp_path, role, change, message):
    files = write_elliptic(tmp_path, (3, 9, 4), (2, 5, 3))
    files[role].write_text("\n".join(change(files[role].read_text().splitlines())) + "\n")
    with pytest.raises(UserError, match=message):
        read_dataset(files, SourceSettings())


def test_elliptic_builds_and_is_never_published(home, cli, hub):
    files = write_elliptic(home.raw, (150, 500, 100), (1083, 2500, 300))
    cases = build(home, *QUICK, name="elliptic")[0].cases
    assert (len(cases), cases["label"].sum(), round(cases["ht_weight"].sum())) == (3249, 1083, 1083 + 2500)
    assert pd.read_csv(files["nodes"], header=None, usecols=[1])[1][cases["row"]].min() == 35
    assert not cases["graph_text"].str.contains("licit|unknown", case=False).any()
    code, _, error = cli("publish", "elliptic", "--repo", "me/set", "--set", "privacy.allow_publishing=true")
    assert code == 1 and "licence" in error
