"""Asking a model only what it has not answered yet, and writing its runs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

import pandas as pd
from rich.progress import MofNCompleteColumn, Progress

from aml_compact_pipeline.core.console import err, warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.evaluation.connection import Connection
from aml_compact_pipeline.evaluation.models import endpoint_of, secret_of
from aml_compact_pipeline.evaluation.store import AnswerStore, Question, Record
from aml_compact_pipeline.release.probe import probe_cases
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.release.variants import render_variant
from aml_compact_pipeline.scoring.answers.predictor import Predictor, variant_label
from aml_compact_pipeline.scoring.answers.replies import Reply, mostly_failed

if TYPE_CHECKING:
    from inspect_ai.model import Model


@dataclass
class Evaluation:
    release: Release
    store: AnswerStore
    prompts: dict[str, str]
    """Every case's prompt, by case id, in the release's order."""
    chosen: list[str]
    """The cases to ask: all of them, the first few, or the probe."""
    runs: int = 1
    retry_overruns: bool = False
    records: dict[Question, Record] = field(default_factory=dict)
    asked: list[Record] = field(default_factory=list)
    """The replies that this command got."""
    files: list[Path] = field(default_factory=list)
    stopped: str | None = None
    """Why asking ended early."""

    def __post_init__(self) -> None:
        self._hashes = {case_id: prompt_hash(prompt) for case_id, prompt in self.prompts.items()}

    @property
    def run_numbers(self) -> range:
        return range(1, self.runs + 1)

    @property
    def complete(self) -> bool:
        return all(self._is_whole(self.replies(run)) for run in self.run_numbers)

    def replies(self, run: int) -> dict[str, Record]:
        found = (self.records.get((run, case_id, sent)) for case_id, sent in self._hashes.items())
        return {record.case_id: record for record in found if record}

    def pending(self, run: int) -> list[str]:
        """New cases come first, so that a few that always fail cannot keep the rest from being asked."""
        replies = self.replies(run)
        again = ("failed", "too_long") if self.retry_overruns else ("failed",)
        new = [case_id for case_id in self.chosen if case_id not in replies]
        return new + [
            case_id for case_id in self.chosen if case_id in replies and replies[case_id].ending in again
        ]

    def ask(self, model: "Model", connection: Connection, *, named: bool) -> None:
        """`named` says that the user chose the name, and so vouches that a new address is the same model."""
        with self.store.locked():
            self.records = self.store.records()
            saved = [record for run in self.run_numbers for record in self.replies(run).values()]
            if not named:
                self._check_endpoint(saved, endpoint_of(model))
            self.store.adopt(saved)
            try:
                for run in self.run_numbers:
                    if not self.stopped and (pending := self.pending(run)):
                        self._ask_run(run, pending, model, connection)
            finally:
                self._write_runs()

    def rows(self, run: int) -> list[dict[str, Any]]:
        """A run as a predictions table. Answers are parsed anew, so a better parser costs nothing."""
        cases, typologies = self.release.cases, self.release.manifest.typologies
        hashes = dict(zip(cases["case_id"], cases["prompt_hash"], strict=True))
        replies = self.replies(run)
        about = {"predictor": self.store.label, "partial": not self._is_whole(replies)}
        return [
            {"case_id": case_id} | record.columns(typologies) | {"prompt_hash": hashes[case_id]} | about
            for case_id, record in replies.items()
        ]

    def _is_whole(self, replies: dict[str, Record]) -> bool:
        return len(replies) == len(self.prompts) and not _mostly_failed(replies)

    def _check_endpoint(self, saved: list[Record], endpoint: str | None) -> None:
        endpoints = {record.endpoint for record in saved if record.ending != "failed"}
        if endpoints and endpoint not in endpoints:
            raise UserError(
                f"The saved answers of {self.store.predictor.model} came from {endpoints.pop()}, and this is "
                f"{endpoint}. If it is the same model, add --name {self.store.folder.name} to go on with "
                "them. If it is not, give a new --name."
            )

    def _ask_run(self, run: int, pending: list[str], model: "Model", connection: Connection) -> None:
        import inspect_ai

        from aml_compact_pipeline.evaluation.task_parts import Gate, build_task

        predictor, endpoint = self.store.predictor, endpoint_of(model)
        err.print(f"Run {run}: asking {len(pending):,} of {len(self.prompts):,} cases.")
        bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=err,
            transient=True,
            disable=not err.is_terminal,
        )
        step = bar.add_task(f"Run {run}", total=len(pending))

        def keep(case_id: str, reply: Reply) -> None:
            record = Record(
                run=run, case_id=case_id, sent_hash=self._hashes[case_id], endpoint=endpoint, **dict(reply)
            )
            self.store.add(record)
            self.records[record.question] = record
            self.asked.append(record)
            bar.advance(step)

        # `open_model` has already refused a remote model for private cases.
        gate = Gate(local_only=False, keep=keep)
        prompts = pd.DataFrame({"case_id": pending, "prompt": [self.prompts[case_id] for case_id in pending]})
        with bar:
            logs = inspect_ai.eval(
                build_task(self.release, prompts, predictor.variant, gate),
                model=model,
                log_dir=str(self.store.folder / "logs"),
                log_format="eval",
                display="none",
                log_level="error",
                log_realtime=False,
                score_display=False,
                ctl_server=False,
                max_samples=connection.max_connections,
                **connection.for_inspect(),
                **predictor.decoding_of_run(run),
            )
        for log in logs:
            _discard_if_it_holds(secret_of(model), Path(log.location))
        if gate.lost:
            raise gate.lost
        replies = self.replies(run)
        failures = [record.text for record in (*replies.values(), *self.asked) if record.ending == "failed"]
        if not logs or logs[0].status != "success":
            self.stopped = logs[0].error.message if logs and logs[0].error else "It was interrupted."
        elif not replies.keys() >= set(pending) or _mostly_failed({i: replies[i] for i in self.chosen}):
            self.stopped = f"Requests keep failing; check the model's name, address and key. {failures[-1]}"

    def _write_runs(self) -> None:
        self.files = [
            self.store.write_run(run, self.rows(run), complete=self._is_whole(replies))
            for run in self.run_numbers
            if (replies := self.replies(run))
        ]


def _mostly_failed(replies: dict[str, Record]) -> bool:
    return mostly_failed(reply.ending == "failed" for reply in replies.values())


def _discard_if_it_holds(key: str | None, log: Path) -> None:
    """Inspect logs a server's errors word for word, and some servers quote the key that they refuse."""
    if key and log.is_file():
        with ZipFile(log) as archive:
            holds_key = any(key.encode() in archive.read(name) for name in archive.namelist())
        if holds_key:
            log.unlink()
            warn("The server quoted the API key, so Inspect's log was deleted. The answers are kept.")


def plan_evaluation(
    home: Home,
    release: Release,
    model: str,
    variant: str,
    decoding: dict[str, Any],
    *,
    name: str | None,
    runs: int,
    limit: int | None,
    probe: bool,
    retry_overruns: bool,
) -> Evaluation:
    """Render the prompts and find the saved answers. Nothing is asked or written yet."""
    rendered = render_variant(release, variant)
    prompts = dict(zip(rendered["case_id"], rendered["prompt"], strict=True))
    predictor = Predictor(model=model, variant=variant_label(variant), decoding=decoding)
    store = AnswerStore(home, release, predictor, predictor.default_name() if name is None else name)
    chosen = (probe_cases(release) if probe else list(prompts))[:limit]
    return Evaluation(release, store, prompts, chosen, runs, retry_overruns, store.records())
