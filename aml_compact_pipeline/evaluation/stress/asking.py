"""Asking about twins, after the cases themselves and under the same guards."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from aml_compact_pipeline.answers import Reply, predictions_table
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.asking import Asking
from aml_compact_pipeline.evaluation.notices import final_notices
from aml_compact_pipeline.evaluation.questions import questions_for
from aml_compact_pipeline.evaluation.results import Asked, DryRun, Evaluation
from aml_compact_pipeline.evaluation.runner import Runner
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.evaluation.server_check import ServerCheck
from aml_compact_pipeline.evaluation.store import AnswerStore
from aml_compact_pipeline.evaluation.stress.flips import Stress, said_in
from aml_compact_pipeline.evaluation.stress.saved import FOLDER, TWINS
from aml_compact_pipeline.evaluation.stress.twins import TwinCases
from aml_compact_pipeline.release import Release

if TYPE_CHECKING:
    from inspect_ai.model import Model

# Under the first run's seed, a repeat would be a copy, and a model's chance would pass for a twin's effect.
_RUN = 2
# What an answer is reckoned at, to set money aside before any has been seen.
_USUAL_ANSWER = Reply(text="word " * 100)


class _TwinStore(AnswerStore):
    """In a folder of its own, which lends only to its like. So a repeat is a real second request."""

    def __init__(self, home: Home, twins: TwinCases, cases: AnswerStore) -> None:
        super().__init__(home, twins, cases.predictor, cases.name, cases.template)
        self.folder = self.folder / FOLDER

    def _lenders(self) -> Iterator[Path]:
        return (folder / FOLDER for folder in super()._lenders() if folder / FOLDER != self.folder)


class _TwinRuns(Runs):
    def write(self) -> None:
        """Twins are no predictions, so nothing is left that `score` could take."""


class StressTest:
    """Making one refuses what cannot have twins, before anything is asked."""

    def __init__(self, home: Home, asking: Asking) -> None:
        self.asking, own, options = asking, asking.runs, asking.options
        if not isinstance(own.release, Release):
            raise UserError("--stress rewrites a release's graph texts, and a plain table has only prompts.")
        if own.questions.agent:
            raise UserError(
                f"--stress cannot alter what the tools of {options.variant} show. Give another --variant."
            )
        # A run that stops on its results is sure to ask only the first cases.
        self.twins = twins = TwinCases.of(own.release, own.chosen[: own.least if asking.pursuit else None])
        questions = questions_for(twins, options.variant, options.confidence, None, None, False)
        store, ids = _TwinStore(home, twins, own.store), twins.cases["case_id"].tolist()
        self.runs = _TwinRuns(twins, store, questions, ids, range(_RUN, _RUN + 1), own.retry, own.prices)
        self.runs.load()

    def dry_run(self) -> Evaluation:
        return replace(self.asking.dry_run(), dry_run=DryRun.of(self.asking.runs, self.runs))

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """While the cases are asked, hold back from `--max-cost` what the twins have cost.

        A run that goes on until its money is spent must also leave what they will cost.
        """
        if (budget := self.asking.budget) is None:
            yield
            return
        reckoning, prompts = replace(budget), self.runs.questions.prompts
        for record in self.runs:
            reckoning.add(record, prompts[record.case_id])
        for case_id in self.runs.pending(_RUN, self.runs.chosen) if self.asking.pursuit else []:
            reckoning.add(_USUAL_ANSWER, prompts[case_id])
        budget.spent += reckoning.spent
        yield
        budget.spent, budget.spent_up = budget.spent - reckoning.spent, False

    def ask(self, model: "Model", first: Runner, result: Evaluation) -> Evaluation:
        """`first` has asked the cases themselves, with this result."""
        check = ServerCheck(first.check.check_counts, served=first.check.served)
        runner = Runner(self.runs, model, first.connection, check, None, first.budget, first.named, "Twins: ")
        runner.ask()
        runner.raise_stop()
        for notice in final_notices(self.runs):
            if notice not in first.warnings:
                runner.warn(notice)
        if runner.spent_up:
            runner.warn("Asking stopped at --max-cost. Raise it to ask the rest.")
        table = self._table()
        if result.score and not self.asking.options.trial:
            with atomic(self.runs.store.folder / TWINS) as scratch:
                rows = table.assign(predictor=result.predictor).replace({np.nan: None}).to_dict("records")
                scratch.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
        return replace(
            result,
            stress=Stress.of(self.twins, table, predictions_table(_answers(first.runs, 1))),
            spending=result.spending + Asked.of(self.runs, runner.asked),
            run_warnings=[*result.run_warnings, *(f"{runner.speaker}{each}" for each in runner.warnings)],
        )

    def _table(self) -> pd.DataFrame:
        twins = self.twins.cases.join(said_in(predictions_table(_answers(self.runs, _RUN))), on="case_id")
        return twins[["original", "kind", "graph_text", "verdict", "probability"]]


def _answers(runs: Runs, run: int) -> Iterator[dict]:
    for case_id, record in runs.replies[run].items():
        yield {"case_id": case_id} | record.columns(runs.typologies, stated=runs.questions.stated)
