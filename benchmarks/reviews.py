"""What reviews tell of a simulated bank's models, against its truth, and how many it takes to settle a limit.

python -m benchmarks.reviews coverage [--trials 100]
python -m benchmarks.reviews needs [--trials 20] [--bank SEED]
"""

import argparse
import tempfile
from bisect import bisect_left
from collections import defaultdict
from copy import copy
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.ledger import OwnModel, SourceInfo
from aml_compact_pipeline.estimation import describe_sample
from aml_compact_pipeline.release.case_tables import stratum_sizes
from aml_compact_pipeline.release.census import FLAG, baseline_lines
from aml_compact_pipeline.release.format import Baseline, Labelling, Manifest
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.review.bands import Bands, Focus, draw_for_review
from aml_compact_pipeline.review.strata import ReviewCounts, RoundSize
from aml_compact_pipeline.sampling.unknown import answered_cases
from aml_compact_pipeline.scoring.benchmark import Benchmark
from aml_compact_pipeline.scoring.figures.base import Subject
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.validation.committee import sitting_of
from aml_compact_pipeline.scoring.validation.head_to_head import HeadToHead
from aml_compact_pipeline.scoring.validation.outcomes import outcome_of
from aml_compact_pipeline.scoring.validation.settling import plan_reviews
from aml_compact_pipeline.simulator.year import YEAR, Year

CUSTOMERS, MODELS = 3_000, {"vendor": 600, "challenger": 0.5}
NAMES = [*MODELS, "alert"]
LIMITS = {"min_precision": 0.6, "min_recall": 0.4}
QUESTIONS = [(model, limit, value) for model in MODELS for limit, value in LIMITS.items()]
_ROW = "{exact:.0%} | {rows:.1%} | {alike:.1%} | {bias:+.1f} ± {error:.1f} | {width:.0%}, {alike_width:.0%}"
SIZES = np.unique(np.geomspace(10, 8_000, 100).round()).astype(int).tolist()
_SCRATCH = tempfile.TemporaryDirectory()


_year = lru_cache(1)(Year)


@cache
def _month(seed, customers, number):
    year = _year(customers, seed)
    month, spells = year.month(number), year.spells[year.spells["month"] == number]
    party = month.scores.index
    rows = (month.scores >= pd.Series(MODELS)).assign(
        party=party.astype(str),
        month=number,
        score=month.scores["vendor"].fillna(-1),
        alert=party.isin(month.alerts["customer"]),
        illicit=party.isin(spells["customer"]),
        reported=party.isin(spells["customer"][spells["tip"] == 0]),
    )
    return rows.assign(slow=np.random.default_rng([seed, number]).random(len(rows)) < 0.2)


class Bank:
    """The test months of `simulate bank --quarters`, from April, and its reviews, without files or a build.

    As there, staff report some laundering, and a fifth of the last month's alerts are open.
    """

    def __init__(self, seed, limits=LIMITS, customers=CUSTOMERS, draws=None):
        self.seed, self.limits, self.customers, self.rounds = seed, limits, customers, []
        self.draws, self.rows = seed if draws is None else draws, pd.DataFrame()
        self.add_quarter()

    def copy(self):
        other = copy(self)
        other.rows, other.rounds = self.rows.copy(), list(self.rounds)
        return other

    def add_quarter(self):
        first = 3 + len(self.rows) // self.customers
        new = pd.concat(_month(self.seed, self.customers, first + each) for each in range(3))
        rows = pd.concat([self.rows, new.assign(stratum=-1, drawn=False)], ignore_index=True)
        closed = rows["alert"] & ~(rows["slow"] & (rows["month"] == first + 2))
        self.rows = rows.assign(
            row=rows.index, label=(1.0 * rows["illicit"]).where(closed | rows["reported"])
        )
        return self

    def draw(self, size, *models):
        """With no model, by bands of score alone, as version 0.1 drew."""
        below = self.rows[self.rows["label"].isna() & ~self.rows["alert"]]
        flags = {name: below[name].to_numpy() for name in MODELS}
        stratum, taken = below["stratum"].to_numpy(), below["drawn"].to_numpy()
        bands = Bands.of(
            stratum, below["score"].to_numpy(), Focus(flags, models, self.limits) if models else Focus()
        )
        chosen = draw_for_review(bands, taken, size, self.draws)
        used = np.isin(bands.of_rows, bands.of_rows[chosen]) | ((stratum >= 0) & (bands.of_rows >= 0))
        self.rows.loc[below.index, "stratum"] = np.where(used, stratum.max() + 1 + bands.of_rows, stratum)
        self.rows.loc[below.index[chosen], "drawn"] = True
        self.rounds.append(RoundSize(seed=self.draws, size=len(chosen)))
        return self

    def tables(self):
        """The cases and the census, as a release has them."""
        rows = self.rows
        stratum = ("review_" + rows["stratum"].astype(str)).where(rows["stratum"] >= 0)
        reviews = rows[["row", "drawn"]].assign(
            stratum=stratum, label=rows["illicit"].astype(float).where(rows["drawn"])
        )
        known = rows[["row", "label"]].dropna()
        known = known.assign(stratum=known["label"].map({1: "illicit", 0: "benign"}), ht_weight=1.0)
        known["stratum_population"] = known.groupby("stratum")["row"].transform("size")
        cases = pd.concat([known, answered_cases(reviews.dropna(subset="stratum"))])
        cases = cases.merge(rows[["row", "score", "party", *NAMES]]).astype({"label": int})
        census = pd.concat([rows[["row", "score", "label", "drawn"]], rows[NAMES].add_prefix(FLAG)], axis=1)
        census = census.assign(rows=1, stratum=stratum, answered=rows["drawn"], rounds=len(self.rounds))
        return cases.assign(case_id=[f"c{row:015x}" for row in cases["row"]]), census

    def release(self):
        counts = ReviewCounts(rounds=self.rounds, reviewed=0, found=0, blank=0, rows=0, corrected=0)
        models = [OwnModel(name=name, threshold=cut, unscored=0) for name, cut in MODELS.items()]
        kinds = dict.fromkeys(MODELS, "booster") | {"alert": "alert"}
        manifest = Manifest(
            dataset="bank",
            unit="customer",
            design="banded",
            source=SourceInfo(layout="bookings", unit="customer", period="month", models=models),
            typologies=[],
            strata=[],
            periods=[str(YEAR[each]) for each in self.rows["month"].unique()],
            baselines=[Baseline(name=name, kind=kind, description=name) for name, kind in kinds.items()],
            labelling=Labelling(test_rows=len(self.rows), unlabelled=0, reviews=counts),
            settings={"limits": self.limits},
            stages={},
            files={f"data/{name}.parquet": "" for name in ("test", "baselines", "census")},
        )
        return Release(Path(_SCRATCH.name), manifest)

    def plan(self, model):
        (cases, census), release = self.tables(), self.release()
        (release.folder / "data").mkdir(exist_ok=True)
        for name, table in {"test": cases, "baselines": cases[["case_id", *NAMES]], "census": census}.items():
            table.to_parquet(release.folder / "data" / f"{name}.parquet")
        manifest = release.manifest.model_copy(update={"strata": stratum_sizes(cases)})
        return plan_reviews(Benchmark.of(Release(release.folder, manifest)), model)

    def sittings(self, *names):
        (cases, census), release = self.tables(), self.release()
        sample = describe_sample(cases).with_census(census)

        def tally(name):
            flags = cases[name].to_numpy()[None]
            return Tally(cases, [], sample, flags, flags & False, lines=baseline_lines(census, name))

        subjects = (Subject(tally(each), "guaranteed", each, release, tally("alert")) for each in names)
        return [sitting_of(release.manifest, each, None) for each in subjects]

    def outcome(self, model, limit):
        return outcome_of(limit, self.limits[limit], self.sittings(model)[0].headline(limit[4:]))

    def planned(self):
        """Draw what the plan says for recall, and once more if that leaves it open."""
        self.limits = {"min_recall": LIMITS["min_recall"]}
        while len(self.rounds) < 2 and (size := self.plan("vendor").reviews):
            self.draw(size, "vendor")
        return self


def true_counts(illicit, flag, alert, months):
    return {
        "alerts_per_period": flag.sum() / months,
        "precision": illicit[flag].mean(),
        "recall": flag[illicit].mean(),
        "missed_per_period": (illicit & ~flag).sum() / months,
        "false_alerts_closed": (~flag)[alert & ~illicit].mean(),
        "true_alerts_lost": (~flag)[alert & illicit].mean(),
    }


def true_figures(rows):
    illicit, flag = rows["illicit"], rows["vendor"]
    lead = flag[illicit & (flag != rows["challenger"])].mean()
    return true_counts(illicit, flag, rows["alert"], rows["month"].nunique()) | {"lead": lead}


def findings(bank):
    vendor, challenger = bank.sittings(*MODELS)
    lead = HeadToHead.of(vendor.subject, challenger.subject).laundering.share
    return vars(vendor.overall()) | {"lead": lead}


SCHEMES = {
    "No review": lambda bank: bank,
    "40 reviews": lambda bank: bank.draw(40, "vendor"),
    "400 reviews": lambda bank: bank.draw(400, "vendor"),
    "100 between the models": lambda bank: bank.draw(100, *MODELS),
    "What `plan` says, in up to two rounds": Bank.planned,
    "400, and then a quarter with no review": lambda bank: bank.draw(400, "vendor").add_quarter(),
    "200 by version 0.1, 60 between, a new quarter, and 600": lambda bank: (
        bank.draw(200).draw(60, *MODELS).add_quarter().draw(600, "vendor")
    ),
}


def coverage(scheme, seeds, customers=CUSTOMERS):
    """The least coverage of any figure, for these rows and the long run, and more that `main` names."""
    banks = [scheme(Bank(seed, customers=customers)) for seed in seeds]
    trials = [(findings(each), true_figures(each.rows)) for each in banks]
    later = true_figures(pd.concat(each.rows for each in banks))
    later |= {name: value / len(banks) for name, value in later.items() if "period" in name}
    held = defaultdict(list)
    for found, true in trials:
        for name in (name for name in true if found[name]):
            for kind, ends, value in (
                ("rows", found[name], true[name]),
                ("alike", found[name].alike, later[name]),
            ):
                held[kind, name].append(ends.low - 1e-9 <= value <= ends.high + 1e-9)
    errors = np.array(
        [found["missed_per_period"].value - true["missed_per_period"] for found, true in trials]
    )
    counts = [(found["alerts_per_period"], true["alerts_per_period"]) for found, true in trials]
    precisions = [found["precision"] for found, _ in trials]
    return {
        "exact": np.mean([np.allclose([each.low, each.value, each.high], true) for each, true in counts]),
        **{
            kind: min(np.mean(each) for key, each in held.items() if kind in key)
            for kind in ("rows", "alike")
        },
        "bias": errors.mean(),
        "error": errors.std() / np.sqrt(len(errors)),
        "width": np.mean([each.high - each.low for each in precisions]),
        "alike_width": np.mean([each.alike.high - each.alike.low for each in precisions]),
    }


def needed(bank, model, limit, *models):
    """The smallest single draw that settles the limit, or infinity."""

    def settles(size):
        return bank.copy().draw(size, *models).outcome(model, limit) != "undecided"

    return [*SIZES, np.inf][bisect_left(SIZES, True, key=settles)]


def needs(model, limit, value, seeds, only=None):
    """By trial that starts undecided: the reviews needed by score alone and now, and how the plan fared."""
    trials, plans = [], {}
    for seed in seeds:
        bank = Bank(seed if only is None else only, {limit: value}, draws=seed)
        if bank.outcome(model, limit) == "undecided":
            plan = plans[bank.seed] = plans.get(bank.seed) or bank.plan(model).limits[0]
            before, now = needed(bank, model, limit), needed(bank, model, limit, model)
            kept = plan.reviews and bank.draw(plan.reviews, model).outcome(model, limit) != "undecided"
            trials.append((before, now, plan.reviews, plan.chance, bool(kept)))
    return pd.DataFrame(trials, columns=["before", "now", "planned", "chance", "kept"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["coverage", "needs"])
    parser.add_argument("--trials", type=int)
    parser.add_argument("--bank", type=int, help="One bank's seed, so that only the draws vary.")
    options = parser.parse_args()
    if options.what == "coverage":
        print("| Reviews | Counts exact | These rows | Periods like these | Bias | Precision's widths |")
        for title, scheme in SCHEMES.items():
            cells = _ROW.format(**coverage(scheme, range(options.trials or 100)))
            print(f"| {title} | {cells} |", flush=True)
        return
    print("| Limit | Undecided | By score alone | Now | Plans with a good chance | Their size | Settled |")
    for model, limit, value in QUESTIONS:
        found = needs(model, limit, value, range(options.trials or 20), options.bank)
        good, before, now = found[found["chance"] > 0.5], *found[["before", "now"]].median()
        cells = len(found), before, now, len(good), good["planned"].median(), good["kept"].sum()
        print(f"| {model}, {limit} = {value} |", *(f"{each:,.0f} |" for each in cells), flush=True)


if __name__ == "__main__":
    main()
