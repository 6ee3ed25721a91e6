"""One predictor on one set of cases, from its options to its result. Every `eval` goes through here."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

from aml_compact_pipeline.answers import Predictor
from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.changed_prompts import changed_prompts
from aml_compact_pipeline.evaluation.goal import Pursuit
from aml_compact_pipeline.evaluation.notices import final_notices
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.evaluation.plain_table import to_score
from aml_compact_pipeline.evaluation.prices import Budget, given_prices
from aml_compact_pipeline.evaluation.questions import questions_for
from aml_compact_pipeline.evaluation.results import Asked, DryRun, Evaluation, trial_groups
from aml_compact_pipeline.evaluation.runner import Runner
from aml_compact_pipeline.evaluation.runs import Runs, asking_order
from aml_compact_pipeline.evaluation.server_check import ServerCheck
from aml_compact_pipeline.evaluation.store import AnswerStore
from aml_compact_pipeline.release import CaseSet, handed_out, probe_cases, probe_note
from aml_compact_pipeline.scoring import score

if TYPE_CHECKING:
    from inspect_ai.model import Model


class Asking:
    """Making one refuses every mistake in the options that can be seen without the model."""

    def __init__(self, home: Home, release: CaseSet, options: Options) -> None:
        self.options = options
        limits = options.max_calls, options.max_case_tokens
        questions = questions_for(
            release, options.variant, options.confidence, *limits, not options.ignore_token_counts
        )
        predictor = Predictor(
            model=options.model, variant=questions.label, decoding=options.decoding, setup=questions.setup
        )
        store = AnswerStore(home, release, predictor, options.name, questions.template)
        prices = given_prices(options.input_price, options.output_price) or store.prices()
        self.budget = None
        if options.max_cost is not None:
            if prices is None or not 0 < options.max_cost < math.inf:
                raise UserError("--max-cost needs an amount above 0, with --input-price and --output-price.")
            self.budget = Budget(options.max_cost, prices, options.max_tokens)

        chosen, self.pursuit = asking_order(release), None
        cut = options.max_cases is not None and options.max_cases < len(chosen)
        if options.probe:
            chosen = probe_cases(release)[: options.limit]
        elif options.limit:
            chosen = list(handed_out(release, release.cases)["case_id"])[: options.limit]
        elif options.has_goal or cut or (options.capped and _can_stop(release)):
            if options.until_decided == store.name:
                raise UserError(f"--until-decided needs another predictor, and {store.name} is this one.")
            self.pursuit = Pursuit(release, options)
            chosen = chosen[: self.pursuit.most]
        self.runs = Runs(
            release, store, questions, chosen, range(1, options.runs + 1), options.to_retry, prices
        )
        kept = store.name, store.label, store.folder
        self.about = Evaluation(
            release.dataset, release.version, *kept, release.split_name, len(self.runs.order)
        )

    def dry_run(self) -> Evaluation:
        self.runs.load()
        if notice := changed_prompts(self.runs, dry_run=True):
            warn(notice)
        return replace(self.about, dry_run=DryRun.of(self.runs))

    def runner(self, model: "Model") -> Runner:
        options = self.options
        check, named = ServerCheck(check_counts=not options.ignore_token_counts), options.name is not None
        return Runner(self.runs, model, options.connection, check, self.pursuit, self.budget, named)

    def conclude(self, runner: Runner) -> None:
        """Once the asking is over, raise what stopped it, or else give its warnings."""
        runs = self.runs
        runner.raise_stop()
        if runner.spent_up and not (runs.complete or self.options.trial):
            raise UserError(
                f"--max-cost ran out at {runs.length():,} of the {runs.least:,} cases that a score needs. "
                f"The answers so far are kept in {runs.store.folder}. Raise it to go on."
            )
        if self.options.probe:
            runner.warn(probe_note(runs.release))
        for notice in final_notices(runs):
            runner.warn(notice)
        if runner.spent_up and not self.pursuit:
            runner.warn("Asking stopped at --max-cost.")

    def result(self, runner: Runner) -> Evaluation:
        runs, complete = self.runs, self.runs.complete
        return replace(
            self.about,
            partial=not complete,
            predictor=runs.label,
            cases_asked=sum(case_id in runs.replies[1] for case_id in runs.chosen),
            paths=runs.paths,
            spending=Asked.of(runs, runner.asked),
            sent=next((record.sent for record in runs if record.sent is not None), None),
            score=score(to_score(runs.release), runs.paths) if complete else None,
            trial=None if complete else trial_groups(runs),
            goal=self.pursuit.result(runs, runner.spent_up) if self.pursuit and complete else None,
            run_warnings=runner.warnings,
        )


def _can_stop(release: CaseSet) -> bool:
    return release.design.ordered and release.split_name == "test"
