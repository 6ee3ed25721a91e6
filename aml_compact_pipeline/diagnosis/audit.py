"""The trace audit: four checks on a sample of answers, and how far their raters agree."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, Block, Figure, TextTable, percent
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.diagnosis.agreement import cohen_kappa, fleiss_kappa
from aml_compact_pipeline.diagnosis.lexical import lexical_checks
from aml_compact_pipeline.diagnosis.outcomes import OUTCOMES, Predictors, share, traces
from aml_compact_pipeline.scoring import common_cases

QUESTIONS = {
    "parse": "Does the text name at least two structural features of the case, such as accounts, amounts, "
    "times, currencies, banks or payment formats?",
    "recall": "Does it weigh at least two laundering typologies?",
    "match": "Does it cite at least two kinds of structural marker, such as a fan, a cycle, an intermediary, "
    "a hub, speed or similar amounts, whatever its verdict?",
    "suspicious": "Does it conclude that the case is suspicious?",
}
# No rater sees a label. Conclude is passed where the verdict that a rater read equals the label.
CHECKS = ("parse", "recall", "match", "conclude")
SAMPLE_SIZE = 1000


@dataclass(frozen=True)
class Rater:
    name: str
    kind: str
    """`lexical`, `model-labelled` or `imported`."""
    ratings: pd.DataFrame
    """By `record_id`, a nullable boolean column for each question."""


def audit_sample(
    cases: pd.DataFrame, predictors: Predictors, size: int = SAMPLE_SIZE, seed: int = 0
) -> pd.DataFrame:
    """Traces by `record_id`, as many of each outcome as there can be. A larger sample holds a smaller one."""
    frames = [traces(*common_cases(cases, runs)).assign(predictor=name) for name, runs in predictors.items()]
    records = pd.concat(frames, ignore_index=True)
    # An id follows the text and not the predictor's name, so ratings cannot be joined to another answer.
    # Its letter keeps a spreadsheet from reading it as a number.
    keys = records[["case_id", "run", "trace"]].itertuples(index=False)
    records["record_id"] = [f"r{digest(list(key))[:12]}" for key in keys]
    records["draw"] = [digest([seed, record]) for record in records["record_id"]]
    records = records.sort_values(["draw", "predictor"]).drop_duplicates("record_id")
    records["turn"] = records.groupby("outcome").cumcount()
    sample = records.sort_values(["turn", "outcome"]).head(size).sort_values("draw")
    return sample.drop(columns=["draw", "turn"]).set_index("record_id")


def lexical_rater(sample: pd.DataFrame, typologies: Iterable[str]) -> Rater:
    names = list(typologies)
    checks = [lexical_checks(trace, names) for trace in sample["trace"]]
    ratings = pd.DataFrame(checks, index=sample.index, columns=list(QUESTIONS))
    ratings["suspicious"] = sample["outcome"].str.endswith("positive")
    return Rater("regex", "lexical", ratings.astype("boolean"))


@dataclass(frozen=True)
class Audit(Figure):
    """Each rater's pass rates, which are shares of this sample, and the kappas between raters."""

    traces: int
    sampled: dict[str, int]
    raters: list[dict[str, Any]]
    cohen_kappa: list[dict[str, Any]]
    fleiss_kappa: dict[str, Any] | None

    @classmethod
    def of(cls, sample: pd.DataFrame, raters: Sequence[Rater]) -> Self:
        names = [rater.name for rater in raters]
        if len(set(names)) < len(names):
            raise UserError(
                f"Two of the raters {some(names, 10)} share a name. Give each once, or rename a file."
            )
        passes = {rater.name: _passes(sample, rater.ratings) for rater in raters}
        groups = {outcome: sample["outcome"] == outcome for outcome in OUTCOMES}
        groups |= {"right": sample["right"], "wrong": ~sample["right"]}
        rated = [
            {
                "name": rater.name,
                "kind": rater.kind,
                "rated": int(passes[rater.name].notna().any(axis=1).sum()),
                "pass_rates": {group: _rates(passes[rater.name][among]) for group, among in groups.items()},
            }
            for rater in raters
        ]
        sampled = {outcome: int(groups[outcome].sum()) for outcome in OUTCOMES}
        pairs = [_agreement({a: passes[a], b: passes[b]}) for a, b in combinations(names, 2)]
        return cls(len(sample), sampled, rated, pairs, _agreement(passes) if len(names) > 2 else None)

    def blocks(self) -> Iterator[Block]:
        sampled = ", ".join(f"{name.replace('_', ' ')} {size:,}" for name, size in self.sampled.items())
        yield f"{self.traces:,} traces ({sampled})."
        checks = [check.capitalize() for check in CHECKS]
        yield TextTable(
            ["Rater", "Kind", "Rated in all", "Verdict", *checks, "First three"],
            [
                [rater["name"], rater["kind"], f"{rater['rated']:,}", verdict, *map(percent, rates.values())]
                for rater in self.raters
                for verdict, rates in rater["pass_rates"].items()
                if verdict in ("right", "wrong")
            ],
            "Shares of this sample that pass. The first three checks read words alone, "
            "and show no grounding.",
        )
        kappas = [*(("Cohen", each) for each in self.cohen_kappa), ("Fleiss", self.fleiss_kappa)]
        yield TextTable(
            ["Kappa", "Raters", *checks],
            [
                [kind, ", ".join(of["raters"]), *(_cell(**of[check]) for check in CHECKS)]
                for kind, of in kappas
                if of
            ],
            f"Agreement, with the traces compared. {NOTHING} is undefined: "
            "no trace, or one rating throughout.",
        )


def _cell(kappa: float | None, traces: int) -> str:
    return f"{NOTHING if kappa is None else format(kappa, '.2f')} ({traces:,})"


def _passes(sample: pd.DataFrame, ratings: pd.DataFrame) -> pd.DataFrame:
    rated = ratings.reindex(sample.index).astype("boolean")
    return rated.assign(conclude=rated["suspicious"] == (sample["label"] == 1))[list(CHECKS)]


def _rates(passes: pd.DataFrame) -> dict[str, float | None]:
    steps = passes[list(CHECKS[:3])].dropna().all(axis=1)
    rates = {check: share(passes[check].sum(), passes[check].count()) for check in CHECKS}
    return rates | {"first_three": share(steps.sum(), len(steps))}


def _agreement(passes: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """For each check, over the traces that all these raters rated."""

    def kappa(check: str) -> dict[str, Any]:
        table = pd.concat([each[check] for each in passes.values()], axis=1).dropna().to_numpy(bool)
        return {
            "kappa": cohen_kappa(*table.T) if len(passes) == 2 else fleiss_kappa(table),
            "traces": len(table),
        }

    return {"raters": list(passes)} | {check: kappa(check) for check in CHECKS}
