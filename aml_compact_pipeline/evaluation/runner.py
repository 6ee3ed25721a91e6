"""Asking a model only what it has not answered yet, and writing its runs."""

import asyncio
from collections import deque
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from aml_compact_pipeline.answers import Reply, mostly_failed
from aml_compact_pipeline.core.console import err, warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.changed_prompts import changed_prompts
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.evaluation.goal import Pursuit
from aml_compact_pipeline.evaluation.models import endpoint_of
from aml_compact_pipeline.evaluation.notices import early_notices, shorter_prompts
from aml_compact_pipeline.evaluation.prices import Budget
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.evaluation.server_check import FIRST_FEW, LONGER_CONTEXT, ServerCheck, keeps_failing
from aml_compact_pipeline.evaluation.store import Record

if TYPE_CHECKING:
    from inspect_ai.model import Model


def progress_bar() -> Progress:
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    return Progress(*columns, TimeRemainingColumn(), console=err, transient=True, disable=not err.is_terminal)


@dataclass
class Runner:
    runs: Runs
    model: "Model"
    connection: Connection
    check: ServerCheck
    pursuit: Pursuit | None = None
    budget: Budget | None = None
    named: bool = False
    """Whether the user chose the name, and so vouches that a new address is the same model."""
    speaker: str = ""
    """What opens its warnings, where several are asked."""
    bar: Progress = field(default_factory=progress_bar)
    asked: list[Record] = field(default_factory=list)
    """The replies that this command got."""
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.endpoint = endpoint_of(self.model)
        # Cases that fail a second time may always fail. They end the asking of their kind, and not the run.
        self._retries = ServerCheck(check_counts=False)
        self._done = 0

    @property
    def spent_up(self) -> bool:
        return bool(self.budget and self.budget.spent_up)

    @property
    def halted(self) -> bool:
        return bool(self.check.stop) or self.spent_up

    def ask(self) -> None:
        """The whole of a command that has one model."""
        runs = self.runs

        async def alone() -> None:
            async with self.model:
                await self.ask_all()

        with self.session():
            if total := runs.to_ask(runs.chosen):
                bound = "up to " if self.pursuit or self.budget else ""
                err.print(f"Asking {bound}{total:,} of {len(runs.order) * len(runs.numbers):,} questions.")
            with self.bar:
                run_apart(alone())

    @contextmanager
    def session(self) -> Iterator[None]:
        """Hold the name and read its saved answers. However the asking ends, its files are written."""
        runs = self.runs
        with runs.store.locked():
            runs.load()
            if not self.named:
                self._check_endpoint()
            if notice := changed_prompts(runs):
                self.warn(notice)
            runs.keep_readings()
            for record in runs:
                self.check.recall((record.run, record.case_id), record, self._prompt(record.case_id))
                if self.budget:
                    self.budget.add(record, self._prompt(record.case_id))
            self._line = self.bar.add_task(self.speaker or "Asking", total=runs.to_ask(runs.chosen))
            try:
                yield
            finally:
                self._void()
                runs.write()
                self._write_logs()

    async def ask_all(self) -> None:
        """Between two lengths nothing is in flight, so where a run stops depends on its answers alone."""
        runs = self.runs
        for length in self.pursuit.lengths() if self.pursuit else [len(runs.chosen)]:
            await self.ask_to(length)
            if self.halted:
                return
            if self.pursuit:
                ended = self.pursuit.look()
                self.show(self.pursuit.line)
                if ended:
                    return

    async def ask_to(self, length: int) -> None:
        """Ask what is pending among the first so many cases. No command asks a case twice."""
        runs = self.runs
        batch, self._done = runs.chosen[self._done : length], max(self._done, length)
        for run in runs.numbers:
            await self._ask_cases(run, deque(runs.pending(run, batch)))
        self._judge_server(runs.chosen[:length])
        self._void()

    def show(self, state: str) -> None:
        self.bar.update(self._line, description=f"{self.speaker}{state}")

    def raise_stop(self) -> None:
        if self.check.stop:
            rebuild = shorter_prompts(self.runs) if LONGER_CONTEXT in self.check.stop else ""
            raise UserError(
                f"Stopped. {self.check.stop}\nThe answers so far are kept in {self.runs.store.folder}. "
                f"Run the command again to go on.{rebuild}"
            )

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)
            warn(f"{self.speaker}{message}")

    def _check_endpoint(self) -> None:
        endpoints = {record.endpoint for record in self.runs if record.ending != "failed"}
        if endpoints and self.endpoint not in endpoints:
            store = self.runs.store
            raise UserError(
                f"The saved answers of {store.predictor.model} came from {endpoints.pop()}, and this is "
                f"{self.endpoint}. If it is the same model, add --name {store.name} to go on with "
                "them. If it is not, give a new --name."
            )

    def _write_logs(self) -> None:
        from aml_compact_pipeline.evaluation.inspect_log import write_log

        runs = self.runs
        for run in runs.numbers:
            asked = [runs.replies[run][record.case_id] for record in self.asked if record.run == run]
            if any(record.ending != "failed" for record in asked):
                write_log(runs, run, asked)

    async def _ask_cases(self, run: int, queue: deque[str]) -> None:
        from inspect_ai.model import GenerateConfig

        questions, budget, most = self.runs.questions, self.budget, self.connection.max_connections
        decoding = self.runs.store.predictor.decoding_of_run(run)
        config = GenerateConfig(**self.connection.for_inspect(), **decoding, **questions.config)
        flying: dict[asyncio.Task[Reply], str] = {}
        refusal: BaseException | None = None
        while True:
            while queue and len(flying) < most and not (self.check.stop or refusal):
                if self._retries.stop and self._has_failed(run, queue[0]):
                    queue.popleft()
                    continue
                if budget and not budget.allows(len(flying), self._prompt(queue[0])):
                    break
                case_id = queue.popleft()
                asking = questions.ask(self.model, config, case_id)
                # In an empty context, what Inspect notes about a case is dropped with it.
                flying[asyncio.create_task(asking, context=Context())] = case_id
            if not flying:
                break
            done, _ = await asyncio.wait(flying, return_when=asyncio.FIRST_COMPLETED)
            for task in [task for task in flying if task in done]:
                case_id = flying.pop(task)
                # The requests in flight are paid for, so they finish before an error is raised.
                if error := task.exception():
                    refusal = error
                else:
                    self._keep(run, case_id, task.result())
        if refusal:
            raise refusal

    def _keep(self, run: int, case_id: str, reply: Reply) -> None:
        prompt = self._prompt(case_id)
        retried = self._has_failed(run, case_id)
        if retried:
            self._retries.note((run, case_id), reply, prompt)
        if not (retried and reply.ending == "failed"):
            self.check.note((run, case_id), reply, prompt)
        self.asked.append(self.runs.add(run, case_id, reply, self.endpoint))
        self._void()
        if self.budget:
            self.budget.add(reply, prompt)
        self.bar.advance(self._line)
        if len(self.asked) == FIRST_FEW and not self.check.stop:
            for notice in early_notices(self.runs, self.asked):
                self.warn(notice)

    def _has_failed(self, run: int, case_id: str) -> bool:
        record = self.runs.replies[run].get(case_id)
        return record is not None and record.ending == "failed"

    def _void(self) -> None:
        """Record as failed what proved to be no answer, so that it is asked again."""
        for (run, case_id), cause in self.check.void.items():
            if (record := self.runs.replies[run][case_id]).ending != "failed":
                failure = record.model_copy(update={"ending": "failed", "text": cause, "reading": None})
                self.runs.add(run, case_id, failure, record.endpoint)

    def _judge_server(self, cases: list[str]) -> None:
        self.check.conclude()
        for replies in self.runs.replies.values():
            got = [replies[case_id] for case_id in cases if case_id in replies]
            if not self.check.stop and mostly_failed(record.ending == "failed" for record in got):
                last = next(record for record in reversed(got) if record.ending == "failed")
                self.check.stop = keeps_failing(last.text)

    def _prompt(self, case_id: str) -> str:
        return self.runs.questions.prompts[case_id]


def run_apart(work: Coroutine[Any, Any, None]) -> None:
    """On a thread and a loop of its own, since a notebook's loop is already running."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop):
            loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(run)
        try:
            running.result()
        except KeyboardInterrupt:
            if not running.done():
                loop.call_soon_threadsafe(task.cancel)
            raise
