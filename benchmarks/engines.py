"""Joining a bank's legs, sorting its payments and listing them by account: our code, DuckDB and Polars.

    python -m benchmarks.engines --folder /somewhere/empty 1000000

It needs `duckdb` and `polars`. All start from the bookings of `benchmarks.bank` as numbers, since only our
reader names a bad cell's line. The engines get the easier task: one rule for legs, and no flat arrays.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil

SQL = """
SET enable_progress_bar = false; SET memory_limit = '1GB'; SET temp_directory = '{out}/spill';
CREATE VIEW legs AS SELECT *, if(debit, account, other) AS payer, if(debit, other, account) AS payee
    FROM (SELECT *, if(counterparty < 0, account, counterparty) AS other FROM '{folder}/*.parquet');
COPY (
    SELECT time, payer, payee, amount, kind FROM (
        FROM legs WHERE debit UNION ALL
        FROM (FROM legs WHERE NOT debit) ANTI JOIN (FROM legs WHERE debit)
            USING (payment_id, payer, payee, amount)
    )
    ORDER BY time, hash(time, payer, payee, amount, kind)
) TO '{out}/sorted.parquet';
CREATE VIEW sorted AS FROM read_parquet('{out}/sorted.parquet', file_row_number = true);
COPY (SELECT payer, file_row_number, payee, kind FROM sorted ORDER BY 1, 2) TO '{out}/sent.parquet';
COPY (SELECT payee, file_row_number, payer, kind FROM sorted ORDER BY 1, 2) TO '{out}/received.parquet';
SELECT count(*) FROM sorted
"""


def write_bookings(folder, customers):
    import numpy as np

    from benchmarks.bank import DAY, Bank

    bank = Bank(customers, 0)
    for month in range(6):
        rows = bank.bookings(0)
        codes = {"account": "account", "other": "counterparty", "payment": "payment_id", "kind": "kind"}
        table = rows[list(codes)].rename(columns=codes).astype(np.int32)
        table = table.assign(debit=rows["amount"] < 0, amount=rows["amount"].abs())
        table["time"] = (31 * month * DAY + rows["second"]) * 10**6
        table.to_parquet(folder / f"{month}.parquet", index=False)


def duckdb(folder, out):
    import duckdb

    return duckdb.sql(SQL.format(folder=folder, out=out)).fetchall()[0][0]


def polars(folder, out):
    import polars as pl

    account, debit, keys = pl.col("account"), pl.col("debit"), ["payment_id", "payer", "payee", "amount"]
    other = pl.when(pl.col("counterparty") < 0).then(account).otherwise("counterparty")
    legs = pl.scan_parquet(folder / "*.parquet").with_columns(
        payer=pl.when(debit).then(account).otherwise(other),
        payee=pl.when(debit).then(other).otherwise(account),
    )
    payments = pl.concat([legs.filter(debit), legs.filter(~debit).join(legs.filter(debit), keys, "anti")])
    payments = payments.select("time", "payer", "payee", "amount", "kind")
    payments.sort("time", pl.struct(pl.all()).hash()).sink_parquet(out / "sorted.parquet")
    ordered = pl.scan_parquet(out / "sorted.parquet").with_row_index()
    for ends in (["payer", "payee"], ["payee", "payer"]):
        ordered.select(*ends, "index", "kind").sort(ends[0], "index").sink_parquet(out / f"{ends[0]}.parquet")
    return ordered.select(pl.len()).collect().item()


def ours(folder, out):
    from collections import defaultdict

    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    from aml_compact_pipeline.core.mapped import Spool
    from aml_compact_pipeline.sources.bank import payments
    from aml_compact_pipeline.sources.bank.bookings import Bookings
    from aml_compact_pipeline.sources.bank.columns import spooled
    from aml_compact_pipeline.sources.bank.legs import join_legs
    from aml_compact_pipeline.sources.sorting import sort_transfers
    from aml_compact_pipeline.sources.transfers import complete_transactions

    spools = defaultdict(lambda: Spool(out))
    for path in sorted(folder.glob("*.parquet")):
        for batch in pq.ParquetFile(path).iter_batches():
            for name in batch.column_names:
                spools[name].append(batch[name].to_numpy(zero_copy_only=False))
    rows = {name: spool.finish() for name, spool in spools.items()}
    numbers = pa.array(np.arange(rows["counterparty"].max() + 1)).cast(pa.string())
    bookings = Bookings(rows, numbers, pa.repeat("", len(numbers)), None, {}, [], [], 0, 0, set())
    first, second = payments._in_time_order(rows["time"], *join_legs(bookings, [], "separate", out).T)
    senders, receivers, accounts, _ = payments._ends(bookings, first, second, out)
    time, amount, kind = (
        spooled(len(first), lambda at, name=name: rows[name][first[at]], out)
        for name in ("time", "amount", "kind")
    )
    columns = {"timestamp": pa.array(time, pa.timestamp("us")), "source": senders, "target": receivers}
    columns |= {"amount_paid": amount, "amount_received": amount}
    columns["payment_format"] = pa.DictionaryArray.from_arrays(kind, list("abcdefghi"))
    return len(sort_transfers(complete_transactions(columns), accounts, folder=out).row)


def measure(name, folder):
    """Memory is what is no file's, so that mapped pages count as little as the system's file cache does."""
    (out := folder / name).mkdir()
    code = f"from benchmarks.engines import *; print({name}(Path({str(folder)!r}), Path({str(out)!r})))"
    process, held = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE), 0
    watched = psutil.Process(process.pid)
    while watched.status() != psutil.STATUS_ZOMBIE:
        memory = watched.memory_info()
        held = max(held, memory.rss - memory.shared)
        time.sleep(0.05)
    usage = os.wait4(process.pid, 0)[2]
    shutil.rmtree(out)
    found = {"payments": int(process.stdout.read()), "cpu_seconds": round(sum(usage[:2]), 1)}
    return {"by": name, **found, "peak_gb_not_mapped": round(held / 1e9, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("customers", type=int)
    parser.add_argument("--folder", type=Path, required=True)
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    write_bookings(given.folder, given.customers)
    for name in ("ours", "duckdb", "polars"):
        print(json.dumps(measure(name, given.folder)), flush=True)


if __name__ == "__main__":
    main()
