"""Time, memory and evidence of contexts and prompts, written on one core.

    python -m benchmarks.contexts DATASET [--preset paper]

The cases are every illicit test row, and benign test rows drawn to make up `--cases`.
"""

import argparse
import io
import os
import resource
import time

import numpy as np
import pyarrow.parquet as pq

from aml_compact_pipeline.contexts.settings import PAPER, ContextSettings, PromptSettings
from aml_compact_pipeline.contexts.tokens import estimate_tokens, token_counter
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.partitions.assignment import TEST, assign_partitions
from aml_compact_pipeline.prompts.invariants import no_label_in_prompts, target_marked_once
from aml_compact_pipeline.prompts.render import build_prompts
from aml_compact_pipeline_tests.contexts.ledgers import build_contexts
from benchmarks.selector_weights import load_ledger


def measure(ledger, settings, prompt_settings, cases, compare):
    partition, label = assign_partitions(ledger.transactions, "file"), labels(ledger.transactions)
    illicit, benign = (np.flatnonzero((partition == TEST) & (label == value)) for value in (1, 0))
    rows = np.append(illicit, np.random.default_rng(0).permutation(benign))[:cases]

    started, cpu = time.perf_counter(), sum(os.times()[:4])
    contexts = build_contexts(ledger, rows, partition, settings, prompt_settings)
    prompts, summary = build_prompts(contexts.cases, ledger.info, settings, prompt_settings)
    # The rest of the two stages' work: their files, hashes and checks.
    table = contexts.cases.append_column("prompt", [prompts])
    table = table.append_column("prompt_hash", [list(map(prompt_hash, prompts))])
    for each in (contexts.cases, contexts.transfers, table):
        pq.write_table(each, io.BytesIO())
    frame = table.to_pandas().assign(case_id=rows)
    assert not target_marked_once(frame) and not no_label_in_prompts(frame, ledger.info.typologies)
    seconds, cpu = time.perf_counter() - started, sum(os.times()[:4]) - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    senders = ledger.transactions["source"].to_numpy()
    sent = np.bincount(senders)
    tokens = np.array(
        list(map(token_counter(prompt_settings.tokenizer), contexts.cases["graph_text"].to_pylist()))
    )
    at_hub = tokens[senders[rows] == sent.argmax()]
    print(f"{len(rows):,} cases on {len(label):,} rows: {seconds:.1f} s, {cpu:.1f} s of CPU")
    print(f"peak memory, the ledger included: {peak / 2**20:.2f} GB")
    print(f"longest graph text: {tokens.max():,} tokens")
    print(
        f"at a hub that sends {sent.max():,}: {len(at_hub):,} targets, up to {at_hub.max(initial=0):,} tokens"
    )
    print(contexts.summary, summary, sep="\n")
    for name in compare:
        ratios = [token_counter(name)(prompt) / estimate_tokens(prompt) for prompt in prompts[::20]]
        print(
            f"{name} over the estimate (least, median, most): {np.percentile(ratios, [0, 50, 100]).round(2)}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset")
    parser.add_argument("--preset", choices=["paper"])
    parser.add_argument("--tokenizer")
    parser.add_argument("--compare", nargs="*", default=[], help="tokenizers to set against the estimate")
    parser.add_argument("--cases", type=int, default=3753)
    options = parser.parse_args()
    chosen = ContextSettings(**(PAPER if options.preset else {}))
    measure(
        load_ledger(options.dataset),
        chosen,
        PromptSettings(tokenizer=options.tokenizer),
        options.cases,
        options.compare,
    )
