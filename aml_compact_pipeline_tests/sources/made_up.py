"""Small made-up files of each layout, and the forms in which people save them."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.sources.layouts import AMLWORLD_HEADER
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings

HEADER = ",".join(AMLWORLD_HEADER)
ROW = "2022/09/01 00:20,010,AAAA00010,0020,AAAA00020,12.50,Euro,12.50,Euro,ACH,0"
MAPPING = '[columns]\ntime = "when"\nsender = "from"\nreceiver = "to"\namount = "sum"\nlabel = "bad"\n'


def read_text(folder, text, *, mapping=None, patterns=None, **settings):
    files = {"transactions": folder / "t.csv"}
    files["transactions"].write_bytes(text if isinstance(text, bytes) else text.encode())
    for role, name, content in (("mapping", "m.toml", mapping), ("patterns", "p.txt", patterns)):
        if content is not None:
            files[role] = folder / name
            files[role].write_text(content, encoding="utf-8")
    return read_dataset(files, SourceSettings(**settings))


def read_own(folder, mapping=MAPPING, separator=",", settings=None, **columns):
    """A ledger of the given columns, with the other required ones filled in."""
    rows = len(next(iter(columns.values())))
    filler = {"when": "2024-03-01 10:00", "from": "a", "to": "a", "sum": "1", "bad": "0"}
    frame = pd.DataFrame({name: [value] * rows for name, value in filler.items()} | columns)
    return read_text(folder, frame.to_csv(index=False, sep=separator), mapping=mapping, **(settings or {}))


def traffic(rows, seed=0):
    """Transfers over 30 days of which about 4% are illicit, and those are larger."""
    rng = np.random.default_rng(seed)
    illicit = rng.random(rows) < 0.04
    seconds = np.sort(rng.integers(0, 30 * 86_400, rows))
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-03-10") + pd.to_timedelta(seconds, unit="s"),
            "sender": rng.integers(0, rows // 5, rows),
            "receiver": rng.integers(0, rows // 5, rows),
            "amount": rng.lognormal(5 + 2 * illicit, 1).round(2),
            "illicit": illicit,
            "kind": rng.choice(["Card", "Wire", "Cash"], rows),
        }
    )


def amlsim(t):
    return pd.DataFrame(
        {
            "tran_id": t.index, "orig_acct": t.sender, "bene_acct": t.receiver, "tx_type": t.kind,
            "base_amt": t.amount, "tran_timestamp": t.time.dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "is_sar": t.illicit, "alert_id": np.where(t.illicit, 987_654_321, -1),
        }
    )  # fmt: skip


def saml_d(t):
    return pd.DataFrame(
        {
            "Time": t.time.dt.time, "Date": t.time.dt.date, "Sender_account": t.sender,
            "Receiver_account": t.receiver, "Amount": t.amount, "Payment_currency": "UK pounds",
            "Received_currency": "UK pounds", "Sender_bank_location": "UK", "Receiver_bank_location": "UK",
            "Payment_type": t.kind, "Is_laundering": t.illicit.astype(int),
            "Laundering_type": np.where(t.illicit, "Smurfing", "Normal_Group"),
        }
    )  # fmt: skip


def paysim(t):
    return pd.DataFrame(
        {
            "step": (t.time - t.time.min()) // pd.Timedelta(hours=1) + 1, "type": t.kind, "amount": t.amount,
            "nameOrig": "C" + t.sender.astype(str), "oldbalanceOrg": np.where(t.illicit, 987_654_321, 5),
            "newbalanceOrig": 0, "nameDest": "C" + t.receiver.astype(str), "oldbalanceDest": 0,
            "newbalanceDest": 0, "isFraud": t.illicit.astype(int), "isFlaggedFraud": t.illicit.astype(int),
        }
    )  # fmt: skip


def write_elliptic(folder, early=(120, 900, 300), test=(30, 200, 100)):
    """`early` and `test` count illicit, licit and unknown nodes in steps 1–34 and 35–49."""
    rng = np.random.default_rng(0)
    classes = np.repeat(["1", "2", "unknown"] * 2, [*early, *test])
    steps = np.concatenate([rng.integers(1, 35, sum(early)), rng.integers(35, 50, sum(test))])
    order = np.argsort(steps, kind="stable")
    classes, steps = classes[order], steps[order]
    ids = rng.permutation(len(steps)) + 230_000_000
    features = (rng.normal(size=(len(ids), 165)) + 0.3 * (classes == "1")[:, None]).round(2)
    linked = np.flatnonzero(steps[1:] == steps[:-1])
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        role: folder / f"elliptic_txs_{name}.csv"
        for role, name in (("nodes", "features"), ("links", "edgelist"), ("classes", "classes"))
    }
    pd.DataFrame(features, pd.MultiIndex.from_arrays([ids, steps])).to_csv(files["nodes"], header=False)
    pd.DataFrame({"txId1": ids[linked], "txId2": ids[linked + 1]}).to_csv(files["links"], index=False)
    pd.DataFrame({"txId": ids, "class": classes})[::-1].to_csv(files["classes"], index=False)
    return files


def _times(frame, form):
    return frame.assign(Timestamp=pd.to_datetime(frame["Timestamp"]).dt.strftime(form))


def _epoch(frame, unit):
    return frame.assign(Timestamp=pd.to_datetime(frame["Timestamp"]).dt.as_unit(unit).astype("int64"))


def _amounts(frame, spell):
    return frame.assign(**{name: frame[name].map(spell) for name in ("Amount Paid", "Amount Received")})


def _csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options).encode()


def _zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner.csv", content)
    return buffer.getvalue()


def _parquet(frame, twins=False):
    numeric = {"From Bank": int, "To Bank": float, "Amount Paid": float, "Amount Received": float}
    typed = frame.astype(numeric).assign(Timestamp=pd.to_datetime(frame["Timestamp"]))
    table = pa.Table.from_pandas(typed.assign(**{"Is Laundering": frame["Is Laundering"] == "1"}))
    pq.write_table(table.rename_columns(AMLWORLD_HEADER) if twins else table, buffer := io.BytesIO())
    return buffer.getvalue()


def _grouped(text):
    whole, _, fraction = text.partition(".")
    return text if "e" in text else f"{int(whole):,}.{fraction}"


# From a frame of text with pandas' names for AMLworld's columns to a file's content.
FORMS = {
    "kaggle.csv": lambda f: _csv(
        _times(f, "%Y/%m/%d %H:%M").assign(**{"From Bank": "00" + f["From Bank"]}), header=AMLWORLD_HEADER
    ),
    "bom-crlf.csv": lambda f: b"\xef\xbb\xbf" + _csv(f, lineterminator="\r\n"),
    "cr.csv": lambda f: _csv(f, lineterminator="\r"),
    "quotes.csv": lambda f: _csv(f, quoting=csv.QUOTE_ALL),
    "german.csv": lambda f: _csv(
        _amounts(_times(f, "%d.%m.%Y %H:%M"), lambda a: a.replace(".", ",")), sep=";"
    ),
    "american.csv": lambda f: _csv(_amounts(_times(f, "%m/%d/%Y %I:%M %p"), _grouped)),
    "tabs.tsv": lambda f: _csv(f, sep="\t"),
    "title.csv": lambda f: b"Export of 1 May, all rows,,,,,,,,,\n\n" + _csv(f),
    "empty-rows.csv": lambda f: _csv(f).replace(b",1\n", b",1\n\n,,,,,,,,,,\n \n", 50),
    "joined.csv": lambda f: (
        _csv(f[:9]) + _csv(f[9:20]) + b"\xef\xbb\xbf" + _csv(f[20:], quoting=csv.QUOTE_ALL)
    ),
    "index.csv": lambda f: _csv(f, index=True),
    "extra-columns.csv": lambda f: _csv(f.assign(Memo='two\nlines, "quoted"')),
    "reversed.csv": lambda f: _csv(f.iloc[:, ::-1].rename(columns=lambda name: f" {name.upper()} ")),
    "offsets.csv": lambda f: _csv(
        f.assign(Timestamp=pd.to_datetime(f["Timestamp"], utc=True).dt.tz_convert("Asia/Kolkata"))
    ),
    "epoch.csv": lambda f: _csv(_epoch(f, "s")),
    "epoch-ms.csv": lambda f: _csv(_epoch(f, "ms")),
    "true-false.csv": lambda f: _csv(f.assign(**{"Is Laundering": f["Is Laundering"] == "1"})),
    "packed.csv.gz": lambda f: gzip.compress(_csv(f), 1),
    "packed.csv.bz2": lambda f: bz2.compress(_csv(f), 1),
    "packed.csv.xz": lambda f: lzma.compress(_csv(f), preset=0),
    "packed.csv.zst": lambda f: pa.compress(_csv(f), "zstd", asbytes=True),
    "packed.csv.zip": lambda f: _zipped(_csv(f)),
    "typed.parquet": _parquet,
    "twins.parquet": lambda f: _parquet(f, twins=True),
}
