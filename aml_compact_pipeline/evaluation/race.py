"""Asking the predictors of a models file in step, each until its place is settled."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from aml_compact_pipeline.core.console import err, warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.estimation import PLACES, Entrant, RaceRound, next_round
from aml_compact_pipeline.evaluation.asking import Asking
from aml_compact_pipeline.evaluation.course import Course, usual_gate
from aml_compact_pipeline.evaluation.models import is_local, open_model
from aml_compact_pipeline.evaluation.models_file import (
    Declaration,
    ModelsFile,
    about,
    in_keys,
    models_path,
    read_models,
)
from aml_compact_pipeline.evaluation.notices import final_notices
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.evaluation.race_results import Finish, Outcome, RacePlan, RaceResult
from aml_compact_pipeline.evaluation.results import Asked
from aml_compact_pipeline.evaluation.runner import Runner, progress_bar, run_apart
from aml_compact_pipeline.evaluation.single import ask_one, rehearse_one
from aml_compact_pipeline.evaluation.standings import leaderboard_of
from aml_compact_pipeline.release import CaseSet, Release
from aml_compact_pipeline.scoring import Benchmark, find_saved, listed, money, read_runs, saved_in


class Race:
    """Making one refuses every mistake in the file, before anything is bought.

    A model that fails drops out, and the others go on.
    """

    def __init__(
        self,
        home: Home,
        release: Release,
        models: ModelsFile,
        *,
        allow_remote: bool,
        unattended: bool = False,
    ) -> None:
        self.home, self.release, self.models = home, release, models
        with about(models.path.name):
            gated = Benchmark.of(release, texts=False).ranks_behind_gate
            self.course = Course(
                release, usual_gate(release) if models.gate is None and gated else models.gate
            )
            self.total = len(self.course.order)
        self._options = {entry.name: self._options_of(entry) for entry in models.entries}
        self._askings: dict[str, Asking] = {}
        self._local_only: dict[str, bool] = {}
        for entry in models.entries:
            name, options = entry.name, self._options[entry.name]
            # With nobody watching, only a model that costs nothing may go without a limit.
            unlimited = unattended and not options.capped
            self._local_only[name] = unlimited or (release.private and not allow_remote)
            with about(f"{models.path.name}, {name}"):
                if unlimited and not is_local(options.model, options.base_url):
                    raise UserError(
                        f"{options.model} is not known to run on this machine, so Dagster asks it only up to "
                        "a limit. Give it --max-cases, or --max-cost with its prices. Nothing was asked."
                    )
                if options.until_decided in self._options:
                    raise UserError(
                        f"The race sets it against {options.until_decided}. Remove --until-decided."
                    )
                if (held := entry.not_worse) and held not in self._options.keys() - {name}:
                    self._find(held, name)
                self._askings[name] = asking = Asking(home, release, options)
                asking.runs.load()
        self._racing = [
            entry.name
            for entry in models.entries
            if not entry.goes_its_own_way and self._askings[entry.name].runs.gate == self.course.gate
        ]
        self._errors: dict[str, str] = {}
        self._behind: list[str] = []

    @classmethod
    def of(
        cls,
        home: Home,
        cases: CaseSet,
        given: Mapping[str, Any],
        *,
        allow_remote: bool,
        unattended: bool = False,
    ) -> "Race":
        """From the dataset's own file, with options that are `given` for every model."""
        if not isinstance(cases, Release):
            raise UserError("--all needs a release, since the file of models goes by its dataset's name.")
        models = read_models(models_path(home, cases.dataset), given)
        release = cases.split(models.split or "test")
        return cls(home, release, models, allow_remote=allow_remote, unattended=unattended)

    def plan(self) -> RacePlan:
        most = {name: len(self._askings[name].runs.chosen) for name in self._racing}
        first = self._next(self._saved_elsewhere(), most).lengths
        plans, least = {}, 0
        for name, asking in self._askings.items():
            runs = asking.runs
            if name in self._racing:
                sure = runs.chosen[: first.get(name, self.course.cut(runs.length()))]
                least += runs.to_ask(sure)
                runs.chosen = runs.chosen if first else sure
                plans[name] = asking.dry_run()
            else:
                plans[name] = rehearse_one(self.home, self.release, asking.options)
                least += runs.to_ask(runs.chosen[: runs.least] if asking.pursuit else runs.chosen)
        return RacePlan.of(self.course, plans, least)

    def run(self) -> RaceResult:
        outcomes = {name: self._ask_apart(name) for name in self._options if name not in self._racing}
        runners, bar = {}, progress_bar()
        with ExitStack() as sessions:
            # Locks are taken in one order, so that two races cannot wait for each other.
            for name in sorted(self._racing):
                with self._dropping(name):
                    options = self._options[name]
                    model = open_model(options.model, options.base_url, local_only=self._local_only[name])
                    runner = self._askings[name].runner(model, f"{name}: ", bar)
                    sessions.enter_context(runner.session())
                    runners[name] = runner
            with bar:
                run_apart(self._rounds(runners))
        outcomes |= {name: self._outcome(name, runners.get(name)) for name in self._racing}
        ordered = [outcomes[name] for name in self._options]
        return RaceResult.of(self.course, ordered, leaderboard_of(self.home, self.release, self.models))

    async def _rounds(self, runners: dict[str, Runner]) -> None:
        others = self._saved_elsewhere()
        async with AsyncExitStack() as clients:
            for runner in runners.values():
                await clients.enter_async_context(runner.model)
            # What failed in an earlier command is asked again first.
            await self._ask(
                runners, {name: self.course.cut(each.runs.length()) for name, each in runners.items()}
            )
            while True:
                most = {
                    name: len(runner.runs.chosen)
                    for name, runner in runners.items()
                    if not runner.halted and name not in self._errors
                }
                turn = self._next(others, most)
                self._show(runners, turn)
                if not turn.lengths:
                    return
                await self._ask(runners, turn.lengths)

    async def _ask(self, runners: dict[str, Runner], lengths: dict[str, int]) -> None:
        """Predictors that share a server take turns, so that it gets no more than `max_connections`."""
        servers = defaultdict(list)
        for name in lengths:
            servers[runners[name].endpoint].append(name)

        async def in_turn(names: list[str]) -> None:
            for name in names:
                with self._dropping(name):
                    await runners[name].ask_to(lengths[name])
                    runners[name].raise_stop()

        # The requests in flight are paid for, so they finish before an error is raised.
        for error in await asyncio.gather(*map(in_turn, servers.values()), return_exceptions=True):
            if error:
                raise error

    def _show(self, runners: dict[str, Runner], turn: RaceRound) -> None:
        spending = {name: Asked.of(runner.runs, runner.asked) for name, runner in runners.items()}
        for name, runner in runners.items():
            cost = "" if (spent := spending[name].spent) is None else f", {money(spent)}"
            state = "asking" if name in turn.lengths else "failed" if name in self._errors else "stopped"
            runner.show(state + cost)
        if turn.lengths:
            total, length = Outcome.total(spending.values()), max(turn.lengths.values())
            so_far = f" So far: {total.asked:,} asked" + (
                f", costing {money(total.spent)}" if total.spent else ""
            )
            who = listed(list(turn.lengths)) if len(turn.lengths) < 4 else f"{len(turn.lengths)} predictors"
            err.print(
                f"Asking {who} up to {length:,} of {self.total:,} cases." + f"{so_far}." * bool(total.asked)
            )

    def _next(self, others: dict[str, Entrant], most: dict[str, int]) -> RaceRound:
        entrants = others | {name: self._askings[name].runs.entrant() for name in self._racing}
        turn = next_round(self.course.question, entrants, most, self.models.places or PLACES)
        self._behind = turn.behind
        return turn

    def _saved_elsewhere(self) -> dict[str, Entrant]:
        """The other saved evaluations, since `compare --all` ranks those too."""
        benchmark = self.course.benchmark
        return {
            each.name: benchmark.entrant(read_runs(benchmark.cases, each.paths, trial=True, texts=False))
            for each in saved_in(self.home, self.release, quietly=True)
            if each.name not in self._racing
        }

    def _ask_apart(self, name: str) -> Outcome:
        options, runs = self._options[name], self._askings[name].runs
        err.print(f"{name} has its own rule for stopping, and is asked first.")
        spending, finish = Asked(), Finish.TRIAL if options.trial else Finish.OWN_RULE
        with self._dropping(name):
            spending = ask_one(self.home, self.release, options, self._local_only[name]).spending
        before = {(record.run, record.case_id) for record in runs}
        runs.load()
        if name in self._errors:
            new = [record for record in runs if (record.run, record.case_id) not in before]
            spending, finish = Asked.of(runs, new), Finish.FAILED
        return Outcome.of(runs, spending, finish, self._errors.get(name))

    def _outcome(self, name: str, runner: Runner | None) -> Outcome:
        runs = self._askings[name].runs
        if runner and name not in self._errors:
            with self._dropping(name):
                if runner.spent_up:
                    self._askings[name].conclude(runner)
                for notice in final_notices(runs):
                    runner.warn(in_keys(notice))
        length = runs.length()
        if name in self._errors:
            finish = Finish.FAILED
        elif length >= self.total:
            finish = Finish.ALL_CASES
        elif runner and runner.spent_up:
            finish = Finish.MAX_COST
        elif length >= len(runs.chosen):
            finish = Finish.MAX_CASES
        else:
            finish = Finish.BEHIND if name in self._behind else Finish.SETTLED
        spending = Asked.of(runs, runner.asked if runner else [])
        return Outcome.of(runs, spending, finish, self._errors.get(name))

    def _find(self, saved: str, name: str) -> None:
        if saved == name or not (Path(saved).is_file() or find_saved(self.home, self.release, saved)):
            raise UserError(
                f"not_worse takes an earlier run, and {saved!r:.100} is none. Give another saved "
                "evaluation's name, NAME@VERSION, or a file of predictions."
            )

    def _options_of(self, entry: Declaration) -> Options:
        return replace(entry.options, gate=None if entry.alone else self.course.gate)

    @contextmanager
    def _dropping(self, name: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self._errors[name] = in_keys(str(error))
            warn(f"{name} drops out, and the others go on. {self._errors[name]}")
