"""One predictor on one set of cases, from its options to its result. Every `eval` goes through here."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from rich.progress import Progress

from aml_compact_pipeline.answers import Predictor
from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.changed_prompts import changed_prompts
from aml_compact_pipeline.evaluation.course import Course, GateOption, usual_gate
from aml_compact_pipeline.evaluation.goal import Pursuit
from aml_compact_pipeline.evaluation.notices import final_notices
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.evaluation.plain_table import to_score
from aml_compact_pipeline.evaluation.prices import Budget, given_prices
from aml_compact_pipeline.evaluation.questions import questions_for
from aml_compact_pipeline.evaluation.results import Asked, DryRun, Evaluation, trial_groups
from aml_compact_pipeline.evaluation.runner import Runner, progress_bar
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.evaluation.server_check import ServerCheck
from aml_compact_pipeline.evaluation.store import AnswerStore, Record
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

        numbers, gate = range(1, options.runs + 1), _gate_for(release, options)
        gates = gate, None if gate or options.trial else usual_gate(release)
        self.runs = runs = Runs(release, store, questions, [], numbers, options.to_retry, prices, *gates)
        if not runs.order:
            raise UserError(f"No case lies behind a gate of {gate}. Give a larger share.")
        runs.chosen, self.pursuit = runs.order, None
        if options.trial:
            cases = probe_cases(release) if options.probe else handed_out(release, release.cases)["case_id"]
            needed = set(runs.order)
            runs.chosen = [case_id for case_id in cases if case_id in needed][: options.limit]
        elif options.has_goal or (options.capped and (runs.least < len(runs.order) or _cuts(options, runs))):
            self._check_limits()
            self.pursuit = Pursuit(runs, replace(options, gate=gate))
            runs.chosen = runs.order[: self.pursuit.most]
        kept = store.name, store.label, store.folder
        self.about = Evaluation(
            release.dataset, release.version, *kept, release.split_name, len(self.runs.order)
        )

    def _check_limits(self) -> None:
        options, runs = self.options, self.runs
        if options.until_decided == runs.store.name:
            raise UserError(f"--until-decided needs another predictor, and {runs.store.name} is this one.")
        if options.has_goal and (split := runs.release.split_name) != "test":
            raise UserError(
                f"The {split} split is scored only when whole. Leave out --until-width and --until-decided, "
                "or try --limit."
            )
        if options.max_cases and options.max_cases < runs.least:
            raise UserError(
                f"A score needs the first {runs.least:,} cases. Raise --max-cases, or try --limit."
            )

    def dry_run(self) -> Evaluation:
        self.runs.load()
        if notice := changed_prompts(self.runs, dry_run=True):
            warn(notice)
        return replace(self.about, dry_run=DryRun.of(self.runs), may_grow=self._may_grow())

    def _may_grow(self) -> str:
        pursuit, options = self.pursuit, self.options
        if not (pursuit and options.has_goal and self.runs.release.design.ordered):
            return ""
        most = (
            "as many as --max-cost pays for" if math.isinf(pursuit.ceiling) else f"up to {pursuit.ceiling:,}"
        )
        return f"If the goal needs more cases, they are made and asked too: {most} in all." * (
            pursuit.ceiling > pursuit.total
        )

    def runner(self, model: "Model", speaker: str = "", bar: Progress | None = None) -> Runner:
        options = self.options
        check, named = ServerCheck(check_counts=not options.ignore_token_counts), options.name is not None
        limits = self.pursuit, self.budget
        return Runner(
            self.runs, model, options.connection, check, *limits, named, speaker, bar or progress_bar()
        )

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
        if runner.spent_up and not (self.pursuit and runs.length() >= runs.least):
            runner.warn("Asking stopped at --max-cost.")
        if runs.gate != self.options.gate:
            runner.warn(
                f"--max-cases {self.options.max_cases} is too few to score a predictor alone, so only cases "
                "behind the gate were asked."
            )

    def result(self, runner: Runner, earlier: Sequence[Record] = ()) -> Evaluation:
        """`earlier` are the replies that this command got on a smaller release."""
        runs, complete = self.runs, self.runs.complete
        return replace(
            self.about,
            partial=not complete,
            predictor=runs.label,
            cases_asked=sum(case_id in runs.replies[1] for case_id in runs.chosen),
            paths=runs.paths,
            spending=Asked.of(runs, [*earlier, *runner.asked]),
            sent=next((record.sent for record in runs if record.sent is not None), None),
            score=score(to_score(runs.release), runs.paths, gate=runs.gate) if complete else None,
            trial=None if complete else trial_groups(runs),
            goal=self.pursuit.result(runner.spent_up) if self.pursuit and complete else None,
            run_warnings=runner.warnings,
        )


def _cuts(options: Options, runs: Runs) -> bool:
    return options.max_cases is not None and options.max_cases < len(runs.order)


def _gate_for(release: CaseSet, options: Options) -> GateOption | None:
    """Cases that are too few for a score alone may be enough for one behind the release's gate."""
    most, own = options.max_cases, usual_gate(release)
    if options.gate is not None or options.has_goal or not (most and own) or release.design.takes_turns:
        return options.gate
    return own if Course(release, own).least <= most < Course(release).least else None
