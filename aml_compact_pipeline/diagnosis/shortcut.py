"""The simplest rule that explains a predictor's answers, and its score where the best shortcut is wrong."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import nan
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from aml_compact_pipeline.contexts.signs import signs
from aml_compact_pipeline.core.display import Drawn, Figure, TextTable, percent
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.core.metrics import f1
from aml_compact_pipeline.diagnosis.outcomes import Runs, flagged, illicit, run_of
from aml_compact_pipeline.estimation import ALPHA, Metric, exceeds, share_of
from aml_compact_pipeline.release import Release, explain_answers
from aml_compact_pipeline.scoring import FAILED, ends, failures_of, score_runs, table_files

_MOST_CASES = 3000


def signs_of(release: Release, case_ids: Iterable[str]) -> pd.DataFrame:
    """By case id, what a glance tells of a sample of the cases, in an order that no answer or label set."""
    ids = sorted(case_ids, key=lambda each: digest(["shortcut", each]))[:_MOST_CASES]
    split, chosen = release.split_name, ds.field("case_id").isin(pa.array(ids, pa.string()))

    def rows(table: str, columns: list[str] | None = None) -> pd.DataFrame:
        return ds.dataset(table_files(release, table)).to_table(columns, chosen).to_pandas()

    texts, transfers = (
        rows(split, ["case_id", "graph_text"]),
        rows(f"{split}_transfers".removeprefix("test_")),
    )
    found = signs(texts, transfers, periods=release.manifest.unit.by_period).set_axis(texts["case_id"])
    if "payment_format" in found:
        found["currency"] = transfers[transfers["is_target"]].set_index("case_id")["currency"]
    return found.loc[ids]


@dataclass(frozen=True)
class WhereWrong:
    """A weighted score on the rows that the release's best shortcut misses or falsely flags."""

    shortcut: str
    description: str
    illicit_cases: int
    benign_cases: int
    precision: Metric
    recall: Metric
    f1: Metric

    @classmethod
    def of(cls, release: Release, cases: pd.DataFrame, runs: Runs, interval: str) -> Self | None:
        if not (shortcuts := [each for each in release.manifest.baselines if each.kind == "shortcut"]):
            return None
        answers, truth = release.baselines.set_index("case_id").loc[cases["case_id"]] == 1, illicit(cases)
        weight = cases["ht_weight"].to_numpy()
        best = max(shortcuts, key=lambda each: f1(truth, answers[each.name].to_numpy(), weight))
        wrong = answers[best.name].to_numpy() != truth

        def score(flags: list[np.ndarray]) -> Any:
            masked = [run_of(cases, each & wrong) for each in flags]
            for run, failed in zip(masked, failures_of(runs), strict=True):
                run.loc[wrong & failed, ["prediction", "status"]] = [pd.NA, FAILED]
            return score_runs(cases, masked, interval=interval, design=release.design)

        # The shares of all illicit rows that lie here and are found, and that lie here and are missed.
        found, missed = score([flagged(run) for run in runs]), score([~flagged(run) for run in runs])
        hit, miss, precision = found.recall, missed.recall, found.precision
        recall = Metric(
            _part(hit.value, miss.value, nan), _part(hit.low, miss.high, 0), _part(hit.high, miss.low, 1)
        )
        pairs = zip(vars(precision).values(), vars(recall).values(), strict=True)
        harmonic = Metric(*(2 * _part(p, r, 0) * r for p, r in pairs))
        sizes = int((wrong & truth).sum()), int((wrong & ~truth).sum())
        return cls(best.name, best.description, *sizes, precision, recall, harmonic)


def _part(one: float, other: float, of_nothing: float) -> float:
    return one / (one + other) if one + other else of_nothing


@dataclass(frozen=True)
class Shortcut(Figure):
    """The rule is fitted on half of a sample of the cases, and its figures are from the other half."""

    rule: str
    fitted_cases: int
    tested_cases: int
    agreement: Metric
    trivial_agreement: Metric
    """That of always giving the answer that is commoner in the first half."""
    explains: str
    """`most` if the rule is shown to mend over half of the trivial one's errors, `some` if any, or `none`."""
    where_wrong: WhereWrong | None
    failed: bool = field(repr=False)

    @classmethod
    def of(
        cls, release: Release, cases: pd.DataFrame, runs: Runs, shown: pd.DataFrame, interval: str | None
    ) -> Self:
        """`shown` is what `signs_of` gives. Cases that do not stand for all rows have no `interval`."""
        at = pd.Index(cases["case_id"]).get_indexer(shown.index)
        flags, failed = np.array([flagged(run) for run in runs])[:, at], failures_of(runs)[:, at]
        tested, answers = np.arange(len(at)) % 2 == 0, (~failed).sum(axis=0)
        fitted = ~tested & (answers > 0)
        shares = flags.sum(axis=0)[fitted] / answers[fitted]
        rule, flags, failed = explain_answers(shown[fitted], shares), flags[:, tested], failed[:, tested]
        guesses = rule.flags(shown[tested]), np.full(tested.sum(), 2 * shares.sum() > len(shares))
        agrees, trivial = (((flags == guess) & ~failed).mean(axis=0) for guess in guesses)
        unknown = failed.mean(axis=0)
        # A failed request counts against the rule.
        gain = agrees - trivial - unknown * (guesses[0] != guesses[1])
        most = exceeds((1 - trivial - unknown) / 2 - (1 - agrees), ALPHA / 2)
        return cls(
            str(rule),
            int(fitted.sum()),
            len(agrees),
            share_of(agrees.sum(), unknown.sum(), len(agrees)),
            share_of(trivial.sum(), unknown.sum(), len(agrees)),
            ("most" if most else "some") if exceeds(gain, ALPHA / 2) else "none",
            WhereWrong.of(release, cases, runs, interval) if interval else None,
            bool(failures_of(runs).any()),
        )

    @property
    def verdict(self) -> str:
        rule = f"flag a case if {self.rule[0].lower()}{self.rule[1:]}"
        return {
            "most": f"A short rule explains most of its answers: {rule}",
            "some": f"A short rule is shown to explain only part of its answers: {rule}",
            "none": "No short rule is shown to explain its answers better than its usual verdict does.",
        }[self.explains]

    def tables(self) -> Iterator[TextTable]:
        metrics = {
            "Agrees with the best short rule": self.agreement,
            "Agrees with its usual verdict": self.trivial_agreement,
        }
        if wrong := self.where_wrong:
            named = {"F1": wrong.f1, "Precision": wrong.precision, "Recall": wrong.recall}
            metrics |= {f"{name} where the best shortcut is wrong": each for name, each in named.items()}
        rows = [
            [name, percent(each.value), Drawn(ends(each, self.failed), **vars(each))]
            for name, each in metrics.items()
        ]
        yield TextTable(["", "Figure", "95% interval"], rows, "Does a shortcut explain it?")

    def sentences(self) -> Iterator[str]:
        yield self.verdict
        yield f"The rule is fitted on {self.fitted_cases:,} cases, and tested on {self.tested_cases:,} more."
        if wrong := self.where_wrong:
            yield (
                f'The best shortcut to the labels is "{wrong.shortcut}". It is wrong on '
                f"{wrong.illicit_cases:,} illicit and {wrong.benign_cases:,} benign cases, where it scores 0."
            )
