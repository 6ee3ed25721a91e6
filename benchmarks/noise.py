"""How often a winner is named between models that answer at random, and what a true lead costs.

python -m benchmarks.noise [--trials 500] [--only equal|better|clusters]
"""

import argparse

import numpy as np

from aml_compact_pipeline.estimation.paired import leader
from aml_compact_pipeline_tests.estimation.trials import Model, Table, by_account

CENSUS, BANDED = Table(1000, 100, 900), Table(20_000, 100, 1000)
SHORT = Table(200, 60, 140, "sequential")
WIDE = Table(5000, 200, 4800, "sequential")
RARE, COMMON = Model(0.7, 0.002), Model(0.7, 0.05)
EQUAL = {
    "Every row a case": (CENSUS, RARE, RARE),
    "The same, 5% of benign rows flagged": (CENSUS, COMMON, COMMON),
    "The same, three runs against one": (CENSUS, Model(0.7, 0.05, runs=3), COMMON),
    "The same, 1% of requests failed": (CENSUS, *[Model(0.7, 0.002, failing=0.01)] * 2),
    "The same, recalls of 70% and 95% with equal F1": (CENSUS, RARE, CENSUS.rival(RARE, 0.95)),
    "`banded`, 1,000 of 19,900 benign rows": (BANDED, RARE, RARE),
    "`banded`, 100 of 300 illicit rows": (Table(1000, 300, 700, sampled_illicit=100), RARE, RARE),
    "Until decided, 200 rows": (SHORT, RARE, RARE),
    "Until decided, recalls of 70% and 90% with equal F1": (SHORT, RARE, SHORT.rival(RARE, 0.9)),
    "Until decided, 90 of 140 benign rows": (Table(200, 60, 90, "sequential"), RARE, RARE),
}
BETTER = {
    "Recall 90% and 50%": (Model(0.9, 0.005), Model(0.5, 0.005)),
    "Recall 90% and 70%": (Model(0.9, 0.005), Model(0.7, 0.005)),
    "Recall 80% and 70%": (Model(0.8, 0.005), Model(0.7, 0.005)),
    "Flags 1% and 5% of benign rows": (Model(0.8, 0.01), Model(0.8, 0.05)),
}


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def equal(trials):
    row("Trial", "Winner named", "With answers taken as fixed")
    for title, (table, *pair) in EQUAL.items():

        def named(seed, fixed, table=table, pair=pair):
            if table.design == "sequential":
                return table.until_decided(*pair, seed, fixed=fixed)[0] != 0
            return leader(table.compare(*pair, seed, fixed=fixed)) != 0

        shares = (np.mean([named(seed, fixed) for seed in range(trials)]) for fixed in (False, True))
        row(title, *(f"{share:.1%}" for share in shares))
    added = np.mean([CENSUS.adding_runs(COMMON, seed) for seed in range(trials)])
    row("5% flagged, with 1, 4 and then 16 runs", f"{added:.1%}", "Not measured")


def better(trials):
    row("Pair", "Better one named", "Median cases", "Named, with answers taken as fixed", "Median cases")
    for title, pair in BETTER.items():
        cells = []
        for fixed in (False, True):
            side, cases = np.transpose(
                [WIDE.until_decided(*pair, seed, fixed=fixed) for seed in range(trials)]
            )
            median = np.quantile(np.where(side > 0, cases, np.inf), 0.5, method="higher")
            cells += [f"{np.mean(side > 0):.0%}", f"{median:,.0f}" if np.isfinite(median) else "Not reached"]
        row(title, *cells)


def clusters(trials):
    row("Accounts flagged", "Lead on these rows", "Lead claimed of other data")
    for rates in ((0.05, 0.05), (0.2, 0.2), (0.05, 0.4)):
        pairs = [by_account(seed, rates) for seed in range(trials)]
        shares = np.mean([(leader(each.f1) != 0, leader(each.by_attempt.f1) != 0) for each in pairs], axis=0)
        row(f"{rates[0]:.0%} and {rates[1]:.0%}", *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    tables = {each.__name__: each for each in (equal, better, clusters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--only", choices=tables)
    options = parser.parse_args()
    for name in [options.only] if options.only else tables:
        tables[name](options.trials)
