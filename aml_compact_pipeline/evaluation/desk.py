"""Cases handed to outside agents, one each at a time, with their answers kept as an ordinary evaluation.

A case is recorded as failed before it is handed out. So however a client or a server ends, the case is
unknown, and scores bound it, until an answer takes that record's place. Servers under one name share the
record of replies, and hold a lock for each open case, which the system frees if one is killed. A case's
calls are kept until it is answered, so opening it again gives no fresh ones.
"""

import json
import shlex
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import ValidationError

from aml_compact_pipeline.answers import OUTSIDE_AGENT, Predictor, Reply
from aml_compact_pipeline.contexts import Call
from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import digest, read_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.advice import reference
from aml_compact_pipeline.evaluation.course import GateOption
from aml_compact_pipeline.evaluation.environment import Environment, with_tools
from aml_compact_pipeline.evaluation.privacy import SETTING
from aml_compact_pipeline.evaluation.questions import questions_for
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.evaluation.store import AnswerStore, Record
from aml_compact_pipeline.release import Release, handed_out

DONE = "No cases are left."
ABANDONED = "The agent opened the case, and left before it submitted."
SKIPPED = "The agent asked for the next case before it submitted."
RESUMED = "This case was opened before, and these calls still count. Repeating one of them is free:"
# A client that holds no connection open can die unseen.
PATIENCE = 600.0


@dataclass
class _Held:
    case_id: str
    case: Environment
    lock: BaseFileLock
    log: Path
    """The calls so far, a line for each."""
    earlier: list[Call] = field(default_factory=list)
    """Those of an earlier opening, whose replies this client has not read."""
    heard: float = field(default_factory=time.monotonic)

    def resume(self) -> str:
        """Make the logged calls again, and say so."""
        for line in self.log.read_bytes().splitlines() if self.log.exists() else ():
            with suppress(json.JSONDecodeError):  # Torn by a full disk, and so never answered.
                self.earlier.append(self.case(*json.loads(line)))
        if not self.earlier:
            return ""
        return "\n".join(["\n", RESUMED, *(each.written for each in self.earlier)]) + self.earlier[-1].notice

    def call(self, tool: str, arguments: dict[str, Any]) -> Call:
        self.heard, asked = time.monotonic(), (tool, {k: v for k, v in arguments.items() if v is not None})
        if made := next((each for each in self.earlier if (each.tool, each.arguments) == asked), None):
            self.earlier.remove(made)
            return made.model_copy(update={"notice": self.case.calls[-1].notice})
        made = self.case(tool, arguments)
        if not self.case.ending:
            with self.log.open("a", encoding="ascii") as file:
                file.write(f"\n{json.dumps(asked)}")
        return made


class _SharedStore(AnswerStore):
    """A store to which other servers add, too."""

    _read = 0

    def skip_news(self) -> None:
        path = self.folder / "replies.jsonl"
        self._read = path.stat().st_size if path.exists() else 0

    def news(self) -> list[Record]:
        """The records that were added since the last call."""
        lines, records = b"", []
        with suppress(FileNotFoundError), (self.folder / "replies.jsonl").open("rb") as file:
            file.seek(self._read)
            lines = file.read()
        if lines and read_json(self.folder / "predictor.json") != self.predictor.model_dump():
            raise UserError(f"Another server answers as {self.name} with other options. Give another --name.")
        self._read += len(lines)
        for line in lines.splitlines():
            with suppress(ValidationError):  # Torn by a kill; its case is offered again.
                records.append(Record.model_validate_json(line))
        return records


class Desk:
    def __init__(
        self,
        release: Release,
        name: str,
        *,
        variant: str = "investigate",
        gate: GateOption | None = None,
        limit: int | None = None,
        run: int = 1,
        max_calls: int | None = None,
        confidence: str | None = None,
        retry: bool = False,
        allow_remote_models: bool = False,
    ) -> None:
        if release.private and not allow_remote_models:
            raise UserError(
                "These cases come from a private ledger, and the server cannot see where an agent sends what "
                f"it reads. If they may leave this machine, add --set {SETTING}."
            )
        questions = questions_for(release, with_tools(variant), confidence, max_calls, None, True)
        assert questions.agent
        self.agent = questions.agent
        predictor = Predictor(model=OUTSIDE_AGENT, variant=questions.label, setup=questions.setup)
        self._store = _SharedStore(Home.default(), release, predictor, name, questions.template)
        self._run, self._runs = run, Runs(release, self._store, questions, [], range(1, run + 1), gate=gate)
        if not (needed := set(self._runs.order)):
            raise UserError(f"No case lies behind a gate of {gate}. Give a larger share.")
        # The design's own order would tell an agent which cases score highest.
        shuffled = handed_out(release, release.cases)["case_id"]
        self._runs.chosen = [case_id for case_id in shuffled if case_id in needed][:limit]
        self._locks = self._store.folder / ".locks"
        self._turn = FileLock(self._locks / "record")
        self._held: dict[str, _Held] = {}
        with self._turn:
            self._runs.load()
            self._runs.keep_readings()
            self._store.skip_news()
            self._replies = self._runs.replies[run]
            if missing := [each for each in range(1, run) if not self._runs.replies[each]]:
                raise UserError(f"{name} has no run {missing[0]} yet. Give --run {missing[0]} first.")
            for case_id in self._failed(SKIPPED) if retry else ():
                self._runs.add(run, case_id, Reply(ending="failed", text=ABANDONED), None)
            self._runs.write()

    def next_case(self, client: str) -> str:
        """The prompt of a case that nobody has answered or holds. New cases come before abandoned ones."""
        with self._turn:
            self._catch_up()
            if client in self._held:
                self._end(client, Reply(ending="failed", text=SKIPPED))
            waiting = self._waiting()
            for case_id in waiting:
                if lock := self._claim(case_id):
                    self._record(case_id, Reply(ending="failed", text=ABANDONED))
                    prompt = (case := Environment(self.agent)).reset(case_id)
                    log = self._locks / f"{self._run}-{digest([case_id, prompt])}.calls"
                    self._held[client] = held = _Held(case_id, case, lock, log)
                    return prompt + held.resume()
        return DONE + (f" Other clients are working on the last {len(waiting):,}." if waiting else "")

    def call(self, client: str, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """What the agent reads, and whether the call was good. An answer is saved before it is confirmed."""
        if (held := self._held.get(client)) is None:
            return "You have no open case. Call next_case.", False
        made = held.call(tool, arguments)
        if held.case.ending:
            with self._turn:
                self._catch_up()
                self._end(client, held.case.ending)
                held.log.unlink(missing_ok=True)
        return str(made), made.ok

    def lost(self, client: str) -> None:
        """Its connection closed. It keeps its case until another client has nothing else to do."""
        if held := self._held.get(client):
            held.heard -= PATIENCE

    def close(self) -> None:
        with self._turn:
            self._catch_up()
            for client in list(self._held):
                self._release(client)
            self._runs.write()
        err.print(self.progress)

    @property
    def progress(self) -> str:
        """It holds no score, since an agent's harness can read it."""
        runs, release = self._runs, self.agent.release
        skipped, waiting = len(self._failed(SKIPPED)), len(self._waiting())
        counts = f"{len(runs.chosen) - skipped - waiting:,} of {len(runs.chosen):,} cases are finished"
        lines = [f"{counts}. The answers are kept in {self._store.folder}"]
        if skipped:
            lines.append(f"Skipped cases count as unknown: {skipped:,}. Add --retry to offer them again.")
        if runs.complete:
            options = [self._store.name]
            options += ["--split", release.split_name] * (release.split_name != "test")
            options += ["--gate", str(runs.gate)] * (runs.gate is not None)
            lines.append(f"To score them: aml-compact score {reference(release)} {shlex.join(options)}")
        return "\n".join(lines)

    def _waiting(self) -> list[str]:
        return [each for each in self._runs.chosen if each not in self._replies] + self._failed(ABANDONED)

    def _failed(self, why: str) -> list[str]:
        replies = ((each, self._replies.get(each)) for each in self._runs.chosen)
        return [each for each, reply in replies if reply and reply.ending == "failed" and reply.text == why]

    def _claim(self, case_id: str) -> BaseFileLock | None:
        for client, held in list(self._held.items()):
            if held.case_id == case_id and time.monotonic() - held.heard >= PATIENCE:
                self._release(client)
        lock = FileLock(self._locks / f"{self._run}-{case_id}", thread_local=False)
        with suppress(Timeout):
            lock.acquire(blocking=False)
        return lock if lock.is_locked else None

    def _release(self, client: str) -> None:
        held = self._held.pop(client)
        held.lock.release()
        Path(held.lock.lock_file).unlink(missing_ok=True)

    def _end(self, client: str, reply: Reply) -> None:
        held = self._held[client]
        self._record(held.case_id, reply.model_copy(update={"transcript": held.case.transcript.as_text()}))
        self._release(client)
        if not self._waiting():
            err.print(self.progress)

    def _record(self, case_id: str, reply: Reply) -> None:
        self._runs.add(self._run, case_id, reply, None)
        # From here on the run can be scored, while the server still listens, or after it is killed.
        if all(each in self._replies for each in self._runs.chosen):
            self._runs.write()

    def _catch_up(self) -> None:
        for record in self._store.news():
            self._runs.replies.get(record.run, {})[record.case_id] = record
