"""How well the grounding check tells a true trace from one that is about another case.

Run as: python -m benchmarks.grounding RELEASE
"""

import sys
import time

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.console import print_table
from aml_compact_pipeline.diagnosis.grounding import Grounder
from aml_compact_pipeline.diagnosis.lexical import lexical_checks
from aml_compact_pipeline.release.locate import load_release

# Enough words to pass the lexical checks, none of which asserts anything about a case.
PADDING = (
    "I weighed whether these accounts and amounts are a fan-out or a cycle, as intermediaries act rapidly."
)


def rounded(amount):
    two_digits = float(f"{amount:.2g}")
    return (
        f"{two_digits / 1000:g}k" if 1e4 <= two_digits < 1e6 else f"{two_digits:,.8f}".rstrip("0").rstrip(".")
    )


STYLES = {
    "exact amounts": lambda t: f"{t.source} sent {t.amount:,.6f} {t.currency} to {t.target}.",
    "rounded amounts": lambda t: f"{t.target} received about ${rounded(t.amount)} from {t.source}.",
    "no amounts": lambda t: f"Funds move {t.source} -> {t.target}.",
}


def true_traces(release, style, cited=3, seed=0):
    """By case, a trace that cites its target and other transfers at random, `cited` in all."""
    transfers = release.transfers.sample(frac=1, random_state=seed)
    chosen = transfers.sort_values("is_target", ascending=False, kind="stable").groupby("case_id").head(cited)
    sentences = pd.Series([STYLES[style](transfer) for transfer in chosen.itertuples()], chosen["case_id"])
    return sentences.groupby("case_id").agg(" ".join).reindex(release.cases["case_id"]) + " " + PADDING


def grades(release, traces):
    """The grade of each trace on its own case, and on the next."""
    grounder, own, other = Grounder(release), [], []
    for case_id, other_id, trace in zip(traces.index, np.roll(traces.index, -1), traces, strict=True):
        own.append(grounder.check(case_id, trace)[0])
        other.append(grounder.check(other_id, trace)[0])
    return np.array(own), np.array(other)


def main():
    release, rows = load_release(sys.argv[1]), []
    for style, cited in [*((style, 3) for style in STYLES), ("rounded amounts", 1)]:
        traces, start = true_traces(release, style, cited), time.process_time()
        own, other = grades(release, traces)
        milliseconds = 1000 * (time.process_time() - start) / (2 * len(traces))
        lexical = np.mean([all(lexical_checks(t, release.manifest.typologies).values()) for t in traces])
        shares = [np.mean(side == grade) for side in (own, other) for grade in ("grounded", "contradicted")]
        rows.append([style, cited, *(f"{share:.1%}" for share in (*shares, lexical)), f"{milliseconds:.1f}"])
    print(f"{release.dataset} {release.version}: {len(release.cases):,} cases")
    sides = [f"{side}: {grade}" for side in ("Own", "Other") for grade in ("grounded", "contradicted")]
    print_table(["Trace", "Transfers", *sides, "Lexical", "CPU ms"], rows)


if __name__ == "__main__":
    main()
