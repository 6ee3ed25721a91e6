"""The runs of one predictor on one release: what is answered, what is still to ask, and their tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from aml_compact_pipeline.answers import Reply, mostly_failed
from aml_compact_pipeline.estimation import Entrant
from aml_compact_pipeline.evaluation.course import Course, GateOption
from aml_compact_pipeline.evaluation.prices import Prices
from aml_compact_pipeline.evaluation.questions import Questions
from aml_compact_pipeline.evaluation.store import AnswerStore, Record
from aml_compact_pipeline.release import CaseSet
from aml_compact_pipeline.scoring import FAILED


@dataclass
class Runs:
    release: CaseSet
    store: AnswerStore
    questions: Questions
    chosen: list[str]
    """The cases to ask: all of them, the first so many, or the probe."""
    numbers: range
    retry: frozenset[str] = frozenset()
    """The statuses and endings that are asked again, beside failures."""
    prices: Prices | None = None
    gate: GateOption | None = None
    fallback: GateOption | None = None
    """A gate whose cases come first, so that a run that ends too soon for a score alone has one there."""
    replies: dict[int, dict[str, Record]] = field(default_factory=dict)
    """By run and case."""
    paths: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.course = Course(self.release, self.gate)
        self.order, self.least = self.course.order, self.course.least
        self.typologies = self.release.typologies
        self._hashes = {case_id: self.questions.sent_hash(case_id) for case_id in self.questions.prompts}

    def __iter__(self) -> Iterator[Record]:
        return (record for replies in self.replies.values() for record in replies.values())

    def load(self) -> None:
        """A case takes its own answer, or else one to the same prompt that is no other case's."""
        records, spare = self.store.records(), defaultdict(list)
        for (run, case_id, sent), each in records.items():
            if each.ending != "failed" and self._hashes.get(case_id) != sent:
                spare[run, sent].append(each)
        agent, self.replies = self.questions.agent, {run: {} for run in self.numbers}
        for run, (case_id, sent) in product(self.numbers, self._hashes.items()):
            record, others = records.get((run, case_id, sent)), spare[run, sent]
            if (record is None or record.ending == "failed") and (
                other := next((each for each in others if not agent or agent.is_about(case_id, each)), None)
            ):
                others.remove(other)
                record = other.model_copy(update={"case_id": case_id, "reading": None})
            if record:
                self.replies[run][case_id] = record

    def keep_readings(self) -> None:
        """Save what this parser has not read yet. That takes in the answers borrowed from another version."""
        if unread := [record for record in self if record.reading is not record.read(self.typologies)]:
            self.store.add(*unread)

    def add(self, run: int, case_id: str, reply: Reply, endpoint: str | None) -> Record:
        about = {"run": run, "case_id": case_id, "sent_hash": self._hashes[case_id], "endpoint": endpoint}
        record = Record(**dict(reply) | about)
        record.read(self.typologies)
        self.store.add(record)
        self.replies[run][case_id] = record
        return record

    def pending(self, run: int, cases: list[str]) -> list[str]:
        """New cases come first, so that a few that always fail cannot keep the rest from being asked."""
        replies = self.replies[run]
        again = [case_id for case_id in cases if case_id in replies and self._again(replies[case_id])]
        return [case_id for case_id in cases if case_id not in replies] + again

    def to_ask(self, cases: list[str]) -> int:
        return sum(len(self.pending(run, cases)) for run in self.numbers)

    def length(self, runs: Iterable[int] | None = None) -> int:
        """How many cases of `order` have a reply with no gap before them, in each of the runs."""
        return min(len(list(takewhile(self.replies[run].get, self.order))) for run in runs or self.numbers)

    def scorable(self, run: int) -> list[Record]:
        """The replies that are a sample for any question that this name has been asked."""
        return self._sampled(run, self._courses.values())

    @property
    def complete(self) -> bool:
        """Whether `score` takes them, with this gate."""
        gates = [self.gate, self.fallback]
        return all(self._sampled(run, [self._courses[gate] for gate in gates]) for run in self.numbers)

    def entrant(self) -> Entrant:
        """What its files of predictions would hold."""
        places = {case_id: at for at, case_id in enumerate(self.release.cases["case_id"])}
        flags, failed, answered = np.zeros((3, len(self.numbers), len(places)), bool)
        for row, run in enumerate(self.numbers):
            for record in self.scorable(run):
                at, reading = (row, places[record.case_id]), record.read(self.typologies)
                flags[at], failed[at], answered[at] = reading.prediction == 1, reading.status == FAILED, True
        return Entrant(flags, failed, np.logical_and.reduce(answered))

    @cached_property
    def _courses(self) -> dict[GateOption | None, Course]:
        gates = [None, self.fallback, *self.store.gates()]
        return {gate: Course(self.release, gate) for gate in gates} | {self.gate: self.course}

    def _sampled(self, run: int, courses: Iterable[Course]) -> list[Record]:
        """None if there are too few, or if they measure the server."""
        replies = self.replies[run]
        records: dict[str, Record] = {}
        for course in courses:
            own = {case_id: replies[case_id] for case_id in course.sampled(replies)}
            if own and not mostly_failed(record.ending == "failed" for record in own.values()):
                records |= own
            if len(records) == len(replies):
                break
        return list(records.values())

    @property
    def label(self) -> str:
        """It must not claim a setting that never reached the model."""
        sent = [record.sent for record in self if record.sent is not None]
        dropped = [name for name in self.store.predictor.decoding if not any(name in each for each in sent)]
        return self.store.label + (f" (not sent: {', '.join(sorted(dropped))})" if sent and dropped else "")

    def write(self) -> None:
        if self.prices and any(self.replies.values()):
            self.store.keep_prices(self.prices)
        if (
            (gate := self.gate or self.fallback)
            and self.complete
            and not self._sampled(1, [self._courses[None]])
        ):
            self.store.keep_gate(gate)
        self.paths = [
            self.store.write_run(run, self.rows(run), complete=bool(self.scorable(run)))
            for run in self.numbers
            if self.replies[run]
        ]

    def rows(self, run: int) -> Iterator[dict[str, Any]]:
        """A run as a predictions table."""
        cases, scorable = self.release.cases, self.scorable(run)
        hashes = dict(zip(cases["case_id"], cases["prompt_hash"], strict=True))
        about = {"predictor": self.label, "partial": not scorable}
        replies = self.replies[run]
        for record in scorable or (
            replies[case_id] for case_id in self._courses[None].order if case_id in replies
        ):
            yield (
                {"case_id": record.case_id}
                | record.columns(self.typologies, stated=self.questions.stated)
                | ({"cost": self.prices.of(record)} if self.prices else {})
                | {"prompt_hash": hashes[record.case_id]}
                | about
            )

    def _again(self, record: Record) -> bool:
        status = record.read(self.typologies).status if self.retry else None
        return record.ending == "failed" or not self.retry.isdisjoint((record.ending, status))
