"""No test label reaches training: by the order of a file, by a label that lasts, or by a ring."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline.core.ledger import labels, microseconds
from aml_compact_pipeline.partitions.assignment import TEST, assign_partitions
from aml_compact_pipeline.partitions.division import divide
from aml_compact_pipeline.partitions.periods import period_warnings
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import CaseSettings, SourceSettings
from aml_compact_pipeline.sources.simulated import simulate
from aml_compact_pipeline_tests.sources.made_up import MAPPING, amlsim, read_own, read_text, saml_d, traffic

ORDERS = {
    "newest first": lambda t: t[::-1],
    "shuffled": lambda t: t.sample(frac=1, random_state=0),
    "the last two fifths swapped": lambda t: pd.concat([t[:600], t[800:], t[600:800]]),
    "a late batch on top": lambda t: pd.concat([t[-40:], t[:-40]]),
}


def divided(ledger, **partitions):
    return divide(ledger, Settings(partitions=partitions).for_source(ledger.info).partitions)


def amlworld(t):
    same = {"From Bank": 1, "To Bank": 2, "Payment Currency": "Euro", "Receiving Currency": "Euro"}
    own = {"Timestamp": t.time, "Account": t.sender, "Account.1": t.receiver, "Payment Format": t.kind}
    return pd.DataFrame(
        own | same | {"Amount Paid": t.amount, "Amount Received": t.amount, "Is Laundering": t.illicit}
    )


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("layout", [amlsim, saml_d, amlworld])
def test_the_latest_rows_are_the_test_in_any_order(tmp_path, layout, order):
    ledger = read_text(tmp_path, layout(ORDERS[order](traffic(1000))).to_csv(index=False))
    partition, method, warnings = divided(ledger)
    times = microseconds(ledger.transactions)
    assert (method, warnings, np.bincount(partition).tolist()) == ("time", [], [600, 200, 200])
    assert (np.diff(partition[np.argsort(times, kind="stable")]) >= 0).all()


@pytest.mark.parametrize("rows", [1000, 2000, 8000])
@pytest.mark.parametrize("seed", range(3))
def test_rows_in_amlworlds_rough_order_divide_as_in_the_paper(home, rows, seed):
    simulate(home, "a", rows, seed)
    ledger = read_dataset({"transactions": home.raw / "a_Trans.csv"}, SourceSettings())
    assert (np.diff(microseconds(ledger.transactions)) < 0).any()
    assert (
        divided(ledger).partition.tolist() == np.repeat([0, 1, 2], np.array([3, 1, 1]) * rows // 5).tolist()
    )


def test_an_order_that_was_asked_for_and_a_single_time_are_warned_of():
    def warnings_of(times, method):
        table = pa.table({"timestamp": pa.array(times, pa.timestamp("us"))})
        return " ".join(period_warnings(table, assign_partitions(table, method)))

    assert "come before the training rows" in warnings_of(np.arange(100)[::-1], "file")
    assert "same period: in 67% of pairs" in warnings_of([5] * 2 + [9] * 4 + [7] * 4, "file")
    assert "Check that the time column" in warnings_of([0] * 100, "time")


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Pacific/Auckland", "America/Havana", "UTC"])
def test_the_test_begins_at_the_banks_midnight(tmp_path, zone):
    # In Havana, 10 March 2024 began at one o'clock.
    local = pd.date_range("2024-03-08", "2024-03-12", freq="h", tz=zone).tz_localize(None)
    ledger = read_own(tmp_path, f'{MAPPING}[source]\ntime_zone = "{zone}"', when=local.astype(str))
    partition = divided(ledger, test_from=date(2024, 3, 10)).partition
    assert ((partition == TEST) == (local >= "2024-03-10")).all()
    with pytest.raises(UserError, match="ends on 2024-03-12"):
        divided(ledger, test_from=date(2024, 3, 13))


def by_account(folder, payments, illicit, period="auto", table="accounts", zone=None, shared=()):
    """Accounts 0 to 399, of which each pays an outsider every month. `payments` are (payer, payee, sum)."""
    rows = [(f"2024-0{month}-15", n, 999, 50) for month in range(1, 7) for n in range(400)]
    rows += [("2024-02-20", *payment) for payment in payments]
    frame = pd.DataFrame(rows, columns=["when", "from", "to", "sum"])
    frame.assign(bad=frame["from"].isin(illicit).astype(int)).to_csv(folder / "t.csv", index=False)
    register = pd.DataFrame({"account": range(400), "customer": [f"K{n}" for n in range(400)]})
    register = pd.concat([register, *(register[n : n + 1].assign(customer=f"K{n + 1}") for n in shared)])
    register.assign(bad=register["account"].isin(illicit).astype(int)).to_csv(folder / "a.csv", index=False)
    accounts = '[accounts]\nfile = "a.csv"\naccount = "account"\ncustomer = "customer"\n'
    customers = '[customers]\nfile = "a.csv"\ncustomer = "customer"\n'
    unlabelled = MAPPING.replace('label = "bad"\n', "")
    mapping = {
        "accounts": f'{unlabelled}{accounts}label = "bad"',
        "customers": f'{unlabelled}{accounts}{customers}label = "bad"',
        None: MAPPING + accounts,
    }[table]
    (folder / "m.toml").write_text(mapping)
    files = {"transactions": folder / "t.csv", "mapping": folder / "m.toml"}
    files |= {f"{name}_table": folder / "a.csv" for name in ("accounts", "customers")}
    cases = CaseSettings(period=period, unit="customer" if shared else "auto" if table else "account")
    return read_dataset(files, SourceSettings(time_zone=zone), cases)


@pytest.mark.parametrize(("day", "first"), [("2024-04-30", 3), ("2024-05-01", 4)])
@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Etc/GMT+12"])
def test_a_day_names_the_banks_own_period(tmp_path, zone, day, first):
    ledger = by_account(tmp_path, [], range(4), table=None, zone=zone)
    assert (divided(ledger, test_from=day).partition == TEST).tolist() == [
        n >= 400 * first for n in range(2400)
    ]


@pytest.mark.parametrize("period", ["month", "week"])
@pytest.mark.parametrize("table", ["accounts", "customers", None])
def test_a_party_whose_label_lasts_is_in_one_partition(tmp_path, table, period):
    ledger = by_account(tmp_path, [], range(0, 400, 3), period, table)
    partition = pd.Series(divided(ledger).partition).groupby(ledger.transactions["source"].to_numpy())
    assert set(partition.size()) == {6} and set(partition.nunique()) == {1}
    assert set(partition.first()) == {0, 1, 2}
    with pytest.raises(UserError, match="would give the test's labels away"):
        divided(ledger, test_from=date(2024, 5, 1))
    assert set(divided(ledger, test_from=date(2000, 1, 1)).partition) == {TEST}


def test_labels_that_come_and_go_divide_by_time(tmp_path):
    # The payee is illicit in that month only.
    assert divided(by_account(tmp_path, [(0, 1, 50)], range(0, 400, 3), table=None)).method == "time"


def partition_by_account(ledger):
    partition, _, warnings = divided(ledger)
    numbers = ledger.parties["number"].take(ledger.transactions["source"]).to_numpy().astype(int)
    counts = np.bincount(partition[labels(ledger.transactions) == 1], minlength=3)
    return pd.Series(partition, numbers), counts.tolist(), warnings[1:]


@pytest.mark.parametrize(
    ("shape", "joint"),
    [("cycle", None), ("cycle", 20), ("cycle", 5000), ("star", 20), ("chain", 20), ("busy", None)],
)
@pytest.mark.parametrize("size", [4, 10, 20])
def test_rings_stay_whole_and_each_partition_gets_its_share(tmp_path, shape, joint, size):
    rings = np.arange(100).reshape(-1, size)
    pairs = {
        "cycle": lambda ring: zip(ring, np.roll(ring, 1), strict=True),
        "chain": lambda ring: zip(ring[1:], ring[:-1], strict=True),
        "star": lambda ring: ((ring[0], other) for other in ring[1:]),
        "busy": lambda ring: [(ring[0], other) for other in ring[1:]] * 70,
    }[shape]
    payments = [(*pair, 5000) for ring in rings for pair in pairs(ring)]
    payments += [(a, b, joint) for a, b in zip(rings[:-1, 1], rings[1:, 2], strict=True) if joint]
    partition, counts, warnings = partition_by_account(by_account(tmp_path, payments, range(100)))
    assert all(partition[ring].nunique() == 1 for ring in rings) and not warnings
    np.testing.assert_allclose(counts, [60, 20, 20], rtol=0.3)


def test_illicit_holders_of_one_account_are_in_one_partition(tmp_path):
    ledger = by_account(tmp_path, [], range(100), shared=range(0, 100, 2))
    names = ledger.parties["number"].take(ledger.transactions["source"]).to_pylist()
    partition = dict(zip(names, divided(ledger).partition, strict=True))
    assert {(partition[f"K{n}"], partition[f"K{n + 1}"]) for n in range(0, 100, 2)} == {
        (0, 0),
        (1, 1),
        (2, 2),
    }


def test_a_ring_too_large_for_any_share_is_kept_and_counted(tmp_path):
    payments = [(n, (n + 1) % 90, 5000) for n in range(90)]
    _, counts, [warning] = partition_by_account(by_account(tmp_path, payments, range(100)))
    assert counts == [90, 5, 5] and "train 90, validation 5, test 5" in warning
