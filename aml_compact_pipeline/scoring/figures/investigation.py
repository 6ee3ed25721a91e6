"""Scores for how a case was investigated, beside those for its verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from aml_compact_pipeline import contexts
from aml_compact_pipeline.core.display import NOTHING, Block, TextTable
from aml_compact_pipeline.release import LEDGER_FILE, Release
from aml_compact_pipeline.scoring.figures.base import ScoreFigure, Subject

OUTCOMES = {
    "true_positive": "caught",
    "false_negative": "missed",
    "false_positive": "false alarm",
    "true_negative": "cleared",
    "no_answer": "no verdict",
}


_NOTE = (
    "Evidence is the other transfers of the target's laundering attempt, over the cases that have any. "
    "Totals count the sample. The calls and tokens of a case are weighted means for the whole partition."
)


@dataclass(frozen=True)
class Effort:
    """`cases` is a count in the sample, for one run. The rest are weighted means for a case."""

    outcome: str
    cases: float
    calls: float
    tokens_shown: float
    """The opening and the tools' results, each counted once by our estimate."""
    tokens: float | None
    """Input and output as the provider counted them, over all turns."""


@dataclass(frozen=True)
class InvestigationScore(ScoreFigure):
    evidence_cases: int
    """The illicit cases whose attempt has other transfers. The next four figures are over these."""
    evidence_recall: float | None
    context_recall: float | None
    """What the release's fixed graph text shows of the same cases."""
    cited_precision: float | None
    cited_recall: float | None
    made_up_ids: float
    """This and the next four are counts in the sample, for one run."""
    cases_with_made_up_ids: float
    calls: float
    repeated_calls: float
    bad_calls: float
    overall: Effort
    by_outcome: list[Effort]

    @classmethod
    def of(cls, subject: Subject) -> "InvestigationScore | None":
        release = subject.release
        return score_investigation(release, subject.tally.cases, subject.tally.runs)

    def tables(self) -> Iterator[TextTable]:
        yield self._table({"": self})

    def sentences(self) -> Iterator[str]:
        yield _NOTE

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> list[Block]:
        return [cls._table(figures), _NOTE]

    @classmethod
    def _table(cls, scores: Mapping[str, Self]) -> TextTable:
        """A row for each figure, and a column for each predictor."""
        columns = [each._cells() for each in scores.values()]
        rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
        return TextTable(["Investigation", *scores], [row for row in rows if set(row[1:]) != {NOTHING}])

    def _cells(self) -> dict[str, str]:
        efforts = {
            words: next((each for each in self.by_outcome if each.outcome == outcome), None)
            for outcome, words in OUTCOMES.items()
        }
        figures = {
            "Evidence retrieved": (self.evidence_recall, ".1%"),
            "Evidence in the fixed context": (self.context_recall, ".1%"),
            "Precision of cited evidence": (self.cited_precision, ".1%"),
            "Recall of cited evidence": (self.cited_recall, ".1%"),
            "Ids made up": (self.made_up_ids, ",.0f"),
            "Calls in all": (self.calls, ",.0f"),
            "Repeated calls": (self.repeated_calls, ",.0f"),
            "Bad calls": (self.bad_calls, ",.0f"),
            "Tokens shown in a case": (self.overall.tokens_shown, ",.0f"),
            "Calls in a case": (self.overall.calls, ".1f"),
            **{f"Calls, {words}": (each and each.calls, ".1f") for words, each in efforts.items()},
            "Tokens used in a case": (self.overall.tokens, ",.0f"),
            **{f"Tokens, {words}": (each and each.tokens, ",.0f") for words, each in efforts.items()},
        }
        return {
            title: NOTHING if value is None else format(value, form)
            for title, (value, form) in figures.items()
        }


def score_investigation(
    release: Release | None, cases: pd.DataFrame, runs: Sequence[pd.DataFrame]
) -> InvestigationScore | None:
    """None where the runs, which are in the order of `cases`, hold no transcripts."""
    if release is None or LEDGER_FILE not in release.manifest.files:
        return None
    runs = [run for run in runs if len(transcripts_of(run))]
    if not runs:
        return None
    table = pd.concat([_investigations(release, cases, run) for run in runs])
    known = table[table["others"] > 0]

    def recall(column: str) -> float | None:
        return float((known[column] / known["others"]).mean()) if len(known) else None

    def count(values: pd.Series) -> float:
        return float(values.sum() / len(runs))

    return InvestigationScore(
        evidence_cases=known["case_id"].nunique(),
        evidence_recall=recall("retrieved"),
        context_recall=recall("in_context"),
        cited_precision=float(known["cited_right"].sum() / known["cited"].sum())
        if known["cited"].any()
        else None,
        cited_recall=recall("cited_right"),
        made_up_ids=count(table["made_up"]),
        cases_with_made_up_ids=count(table["made_up"] > 0),
        calls=count(table["calls"]),
        repeated_calls=count(table["repeated"]),
        bad_calls=count(table["bad"]),
        overall=_effort("all", table, len(runs)),
        by_outcome=[
            _effort(outcome, rows, len(runs))
            for outcome in OUTCOMES
            if len(rows := table[table["outcome"] == outcome])
        ],
    )


def transcripts_of(run: pd.DataFrame) -> pd.Series:
    """By the run's row number. A failed request's is left out, since it measures the server."""
    if "transcript" not in run:
        return pd.Series([], dtype=object)
    texts = run["transcript"].reset_index(drop=True)
    return texts[texts.notna() & texts.ne("") & run["status"].ne("error").to_numpy(bool, na_value=True)]


def outcomes_of(cases: pd.DataFrame, run: pd.DataFrame) -> np.ndarray:
    prediction, illicit = run["prediction"].to_numpy(float, na_value=np.nan), cases["label"].to_numpy() == 1
    cells = [(prediction == said) & (illicit == truth) for truth in (True, False) for said in (1, 0)]
    return np.select(cells, list(OUTCOMES)[:4], "no_answer")


def _investigations(release: Release, cases: pd.DataFrame, run: pd.DataFrame) -> pd.DataFrame:
    texts = transcripts_of(run)
    ids = cases["case_id"].to_numpy()[texts.index]
    targets = release.ledger.targets.loc[ids]
    table = pd.DataFrame(
        _counts(release.ledger.transcript(text, case_id), set(others.tolist()), context)
        for case_id, text, others, context in zip(
            ids, texts, targets["same_attempt"], targets["context"], strict=True
        )
    )
    counted = run.reindex(columns=["input_tokens", "output_tokens"]).apply(pd.to_numeric, errors="coerce")
    return table.assign(
        case_id=ids,
        weight=cases["ht_weight"].to_numpy()[texts.index],
        outcome=outcomes_of(cases, run)[texts.index],
        tokens=counted.sum(axis=1, min_count=2).to_numpy(float, na_value=np.nan)[texts.index],
    )


def _counts(transcript: "contexts.Transcript", others: set[int], context: np.ndarray) -> dict[str, int]:
    ids, cited = transcript.ids, transcript.cited
    return {
        "others": len(others),
        "retrieved": len(others.intersection(transcript.positions)),
        "in_context": len(others.intersection(context.tolist())),
        "cited": len(cited),
        "cited_right": sum(ids.get(each) in others for each in cited),
        "made_up": len(transcript.made_up),
        "calls": len(transcript.lookups),
        "repeated": sum(call.repeated for call in transcript.calls),
        "bad": sum(not call.ok for call in transcript.calls),
        "tokens_shown": contexts.estimate_tokens(transcript.shown),
    }


def _effort(outcome: str, rows: pd.DataFrame, runs: int) -> Effort:
    def mean(among: pd.DataFrame, column: str) -> float:
        return float(np.average(among[column], weights=among["weight"]))

    counted = rows.dropna(subset="tokens")
    tokens = mean(counted, "tokens") if len(counted) else None
    return Effort(outcome, len(rows) / runs, mean(rows, "calls"), mean(rows, "tokens_shown"), tokens)
