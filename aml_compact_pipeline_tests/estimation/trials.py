"""Simulated trials between models that answer at random, and between predictors that err by account."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation.noise import Verdicts, beats_chance
from aml_compact_pipeline.estimation.paired import Answers, Pairing, leader
from aml_compact_pipeline.estimation.sample import describe_sample
from aml_compact_pipeline.sampling.coreset import draw_coreset
from aml_compact_pipeline.scoring.figures.differences import Differences, Tallies
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline_tests.estimation.watch import Watch, seen


@dataclass(frozen=True)
class Model:
    """It flags each illicit row with chance `recall`, and each benign one with chance `rate`."""

    recall: float
    rate: float
    runs: int = 1
    failing: float = 0

    def answer(self, illicit, random):
        shape = self.runs, len(illicit)
        flags = random.random(shape) < np.where(illicit, self.recall, self.rate)
        return flags, random.random(shape) < self.failing


@dataclass(frozen=True)
class Table:
    """The models treat all rows of a label alike, so one draw of the cases serves every trial."""

    rows: int
    illicit: int
    benign: int
    design: str = "banded"
    sampled_illicit: int | None = None

    @cached_property
    def cases(self):
        labels = np.arange(self.rows) < self.illicit
        scores = np.linspace(1, 0, self.rows) ** (self.rows / self.illicit / 2)
        cases = draw_coreset(labels, scores, 0.5, design=self.design, benign_ratio=self.benign / self.illicit)
        if kept := self.sampled_illicit:
            cases = cases.drop(cases.index[cases["label"] == 1][kept:]).reset_index(drop=True)
            cases.loc[cases["label"] == 1, "ht_weight"] = self.illicit / kept
        return cases.sort_values("order", ignore_index=True) if "order" in cases else cases

    @cached_property
    def sample(self):
        return describe_sample(self.cases)

    def f1(self, model):
        found = model.recall * self.illicit
        return 2 * found / (found + self.illicit + model.rate * (self.rows - self.illicit))

    def rival(self, model, recall):
        """A model with another recall and the same F1."""
        false = 2 * recall * self.illicit / self.f1(model) - (1 + recall) * self.illicit
        return Model(recall, false / (self.rows - self.illicit))

    def compare(self, first, second, seed, *, fixed=False):
        """The F1 difference that `compare` gives. With `fixed`, both are taken for baselines."""
        random, sample = np.random.default_rng(seed), self.sample
        pair = [
            replace(Answers.of(sample, *model.answer(sample.illicit, random)), fixed=fixed)
            for model in (first, second)
        ]
        return Pairing.of(sample, None, pair).difference("f1", *pair)

    def adding_runs(self, model, seed):
        """Whether two copies get a winner, when each is given 1, 4 and then 16 runs, as `compare` advises."""
        random, sample = np.random.default_rng(seed), self.sample
        flags = [replace(model, runs=16).answer(sample.illicit, random)[0] for _ in range(2)]
        pairs = ([Answers.of(sample, each[:runs]) for each in flags] for runs in (1, 4, 16))
        return any(leader(Pairing.of(sample, None, pair).difference("f1", *pair)) for pair in pairs)

    def until_decided(self, first, second, seed, *, fixed=False):
        """The leader and the cases asked, with the looks of `eval`, against a rival that answered all."""
        random, watch = np.random.default_rng(seed), Watch(self.cases)
        (flags, failed), rival = (model.answer(self.sample.illicit, random) for model in (first, second))
        own, other = Verdicts.of(self.sample, flags, failed), Verdicts.of(self.sample, *rival)
        n = watch.least
        while True:
            # No winner is named unless this holds, and it is much quicker than a look.
            part = Verdicts(*(each[..., :n] for each in vars(own).values()))
            if fixed or any(
                beats_chance(*pair, 0.025, anytime=True) for pair in ((part, other), (other, part))
            ):
                look = watch.look(seen(flags[:, :n], failed[:, :n], fixed=fixed), seen(*rival, fixed=fixed))
                if look.decided:
                    return leader(look.difference), n
            if n == watch.total:
                return 0, n
            n = min(n + max(n // 50, 16), watch.total)


def by_account(seed, rates=(0.05, 0.05)):
    """Two predictors find all of 25 attempts, and each flags whole accounts of 20 rows, at its own rate."""
    random, row = np.random.default_rng(seed), np.arange(1000)
    illicit = row < 100
    cases = pd.DataFrame({"case_id": row.astype(str), "label": illicit * 1, "ht_weight": 1.0})
    cases = cases.assign(
        stratum=np.where(illicit, "illicit", "rest"), stratum_population=np.where(illicit, 100, 900)
    )
    cases = cases.assign(attempt=pd.Series(row // 4).where(illicit), account=row // 20)
    tallies = {
        name: Tally.of(cases, [cases[["case_id"]].assign(prediction=1 * (illicit | flagged[row // 20]))])
        for name, flagged in zip("ab", random.random((2, 50)) < np.c_[list(rates)], strict=True)
    }
    return Differences(Tallies.of(tallies, "guaranteed"))[0]
