"""Small ledgers written out in a test."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.build import write_cases
from aml_compact_pipeline.contexts.demonstrations import build_demonstrations
from aml_compact_pipeline.contexts.settings import ContextSettings, PromptSettings
from aml_compact_pipeline.contexts.summary import summarise
from aml_compact_pipeline.contexts.validation import draw_validation, with_signs
from aml_compact_pipeline.contexts.writers import open_writer
from aml_compact_pipeline.core.ledger import ACCOUNTS, TRANSACTIONS, Ledger, SourceInfo
from aml_compact_pipeline.prompts.render import zero_shot_prompt
from aml_compact_pipeline.release.format import Manifest
from aml_compact_pipeline.release.read import Release

START = pd.Timestamp("2024-03-01")
DEFAULTS = {
    "amount_paid": 100.0, "payment_currency": "Euro", "payment_format": "Wire", "label": 0, "typology": None,
    "attempt": None, "own_score": None, "alert": None, "source_bank": "7", "target_bank": "7",
}  # fmt: skip


def pay(minute, source, target, amount=100.0, **columns):
    return {"minute": minute, "source": str(source), "target": str(target), "amount_paid": amount, **columns}


def ledger_of(payments, **info):
    accounts, rows = {}, []
    for payment in payments:
        row = DEFAULTS | payment
        for end in ("source", "target"):
            row[end] = accounts.setdefault((row[f"{end}_bank"], row[end]), len(accounts))
        row.setdefault("amount_received", row["amount_paid"])
        row.setdefault("receiving_currency", row["payment_currency"])
        rows.append(row | {"timestamp": START.value // 1000 + round(row["minute"] * 60e6)})
    names = pa.table(list(map(list, zip(*accounts, strict=True))), schema=ACCOUNTS)
    return Ledger(pa.Table.from_pylist(rows, TRANSACTIONS), names, SourceInfo(**{"layout": "test"} | info))


def build_contexts(ledger, rows, partition, settings, prompt_settings, units_per_dollar=None):
    """What the stage writes, as one part and in memory."""
    writer, partition = (
        open_writer(ledger, settings, prompt_settings, units_per_dollar or {}),
        np.array(partition),
    )
    sample = draw_validation(writer, partition)
    both = np.concatenate([rows, sample["row"]]).astype(np.int64)
    written = write_cases(writer, both, writer.locate(both))
    test, demonstrations = written[: len(rows)], build_demonstrations(writer, partition)
    return SimpleNamespace(
        cases=test.cases,
        transfers=test.transfers,
        demonstrations=demonstrations,
        validation=with_signs(sample, written[len(rows) :], ledger),
        summary=summarise(test.cases, ledger, len(demonstrations)),
        conventions=writer.conventions(),
    )


def contexts_of(ledger, rows=None, partition=None, tokenizer=None, **settings):
    count = ledger.transactions.num_rows
    rows = np.arange(count) if rows is None else np.array(rows)
    partition = np.full(count, 2, np.int8) if partition is None else partition
    return build_contexts(
        ledger,
        rows,
        partition,
        ContextSettings(**{"format": "compact"} | settings),
        PromptSettings(tokenizer=tokenizer),
    )


def texts_of(ledger, rows=None, **settings):
    return contexts_of(ledger, rows, **settings).cases["graph_text"].to_pylist()


# Few accounts, times and amounts, so that ties, self-loops, parallel transfers and duplicates are common.
small_ledgers = st.lists(
    st.builds(
        pay,
        st.integers(0, 5),
        st.integers(0, 7),
        st.integers(0, 7),
        st.sampled_from([10.0, 99.5]),
        payment_currency=st.sampled_from(["Euro", "Yen"]),
        payment_format=st.sampled_from(["Wire", "ACH"]),
    ),
    min_size=1,
    max_size=30,
)


def node_ledger(nodes, links, features=165):
    ledger = ledger_of([pay(0, node, node, 0.0, label=node % 2) for node in range(nodes)], unit="node")
    values = np.random.default_rng(0).normal(size=(features, nodes)).astype(np.float32)
    ends = [pa.array(end, pa.int32()) for end in zip(*links, strict=True)]
    attributes = pa.table({f"feature_{number}": column for number, column in enumerate(values)})
    return replace(ledger, links=pa.table(ends, ["source", "target"]), attributes=attributes)


def release_of(ledger, folder, rows=None, partition=None, **settings):
    """Every row as a case of weight 1, with just the files that prompts are rendered from."""
    contexts, info = contexts_of(ledger, rows, partition, **settings), ledger.info
    cases, transfers = contexts.cases.to_pandas(), contexts.transfers.to_pandas()
    known = ledger.transactions.select(["label", "typology"]).take(cases["row"].to_numpy()).to_pydict()
    prompts = [zero_shot_prompt(text, info.unit, info.typologies) for text in cases["graph_text"]]
    tables = {
        "test": cases.assign(case_id="c" + cases["row"].astype(str), prompt=prompts, ht_weight=1.0, **known),
        "transfers": transfers.assign(case_id="c" + transfers["case_row"].astype(str)),
        "demonstrations": contexts.demonstrations.to_pandas(),
    }
    (folder / "data").mkdir()
    for name, table in tables.items():
        table.to_parquet(folder / "data" / f"{name}.parquet")
    manifest = Manifest(
        dataset="test", unit=info.unit, design="census", source=info, typologies=info.typologies, strata=[],
        settings={}, stages={}, files={f"data/{name}.parquet": "" for name in tables},
    )  # fmt: skip
    return Release(folder, manifest)
