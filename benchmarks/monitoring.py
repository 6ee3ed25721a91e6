"""How often drift and a difference between groups are reported, in simulated years whose truth is known.

python -m benchmarks.monitoring [--years 100] [--customers 2000]
"""

import argparse
from collections import Counter

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation import describe_sample
from aml_compact_pipeline.release.census import FLAG, GROUP, SCORE, baseline_lines
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.validation.drift import Drift
from aml_compact_pipeline.scoring.validation.fairness import group_rates
from aml_compact_pipeline.simulator.year import YEAR, Year

MODELS, FIRST = {"vendor": 600, "challenger": 0.5}, 3


def month_of(year, number):
    """As a release's history has it, but with every outcome known."""
    month = year.month(number)
    party = month.scores.index.to_numpy()
    own = {
        "party": party,
        "label": 1 * np.isin(party, year.spells["customer"][year.spells["month"] == number]),
        GROUP + "period": str(YEAR[number]),
        GROUP + "SEGMENT": year.bank.segment[party],
        GROUP + "RESIDENCY": np.where(year.abroad[party], "Non-resident", "Resident"),
        FLAG + "alert": np.isin(party, month.alerts["customer"]),
    }
    flags = month.scores >= pd.Series(MODELS)
    return pd.concat([month.scores.add_prefix(SCORE), flags.add_prefix(FLAG)], axis=1).assign(**own)


def drift_in(months, model):
    return Drift.in_history(pd.concat(months, ignore_index=True), str(YEAR[FIRST]), "month", model, [])


def groups_in(months, model):
    """With no outcome unknown the intervals are narrowest, and a false finding is likeliest."""
    lines = pd.concat(months[FIRST:], ignore_index=True).drop(columns=GROUP + "SEGMENT")
    lines = lines.assign(row=lines.index, rows=1, stratum=None, drawn=False, answered=False)
    stratum = lines["label"].map({1: "illicit", 0: "benign"})
    cases = lines[["row", "label"]].assign(case_id=lines.index.astype(str), stratum=stratum, ht_weight=1.0)
    sample, flags = describe_sample(cases).with_census(lines), lines[FLAG + model].to_numpy()[None]
    tally = Tally(cases, [], sample, flags, flags & False, lines=baseline_lines(lines, model))
    return list(group_rates(tally, lines["party"].to_numpy()))


def trial(seed, customers):
    steady, shift = Year(customers, seed), FIRST + seed % (len(YEAR) - FIRST)
    months = [month_of(steady, number) for number in range(len(YEAR))]
    found = drift_in([*months[:shift], month_of(Year(customers, seed, shift), shift)], "vendor")
    last = found.periods[-1]

    def differs(model, looks):
        return any(each.established for end in looks for each in groups_in(months[:end], model))

    return {
        "A steady year has a false alarm": any(drift_in(months, each).first_shift for each in MODELS),
        "A shift is first reported in its month": found.first_shift == str(YEAR[shift]),
        "  in the scores": last.scores_shifted,
        "  in the share flagged": last.flag_rate.shifted,
        "  in the share alerted": last.alert_rate.shifted,
        "  in the mix of segments": last.mix[0].shifted,
        "A fair model is found to differ, at any quarter": differs("challenger", (6, 9, 12)),
        "A biased model is found to differ, after two": differs("vendor", (9,)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=100)
    parser.add_argument("--customers", type=int, default=2_000)
    options, seen = parser.parse_args(), Counter()
    for seed in range(options.years):
        seen.update({title: int(held) for title, held in trial(seed, options.customers).items()})
    for title, count in seen.items():
        print(f"| {title} | {count} of {options.years} |")
