"""The runs of one predictor on one release: what is answered, what is still to ask, and their tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product, takewhile
from pathlib import Path
from typing import Any

from aml_compact_pipeline.answers import Reply, mostly_failed
from aml_compact_pipeline.evaluation.prices import Prices
from aml_compact_pipeline.evaluation.questions import Questions
from aml_compact_pipeline.evaluation.store import AnswerStore, Record
from aml_compact_pipeline.release import CaseSet


def asking_order(release: CaseSet) -> list[str]:
    return release.design.in_order(release.cases)["case_id"].tolist()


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
    replies: dict[int, dict[str, Record]] = field(default_factory=dict)
    """By run and case."""
    paths: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        cases, prompts = self.release.cases, self.questions.prompts
        self.order = asking_order(self.release)
        self.least = self.release.design.least(cases)
        """The fewest cases of `order` that can be scored."""
        self.typologies = self.release.typologies
        self._hashes = {case_id: self.questions.sent_hash(case_id) for case_id in prompts}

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
        """The replies that are a sample; none if there are too few, or if they measure the server."""
        records = [self.replies[run][case_id] for case_id in self.order[: self.length([run])]]
        failed = mostly_failed(record.ending == "failed" for record in records)
        return [] if failed or len(records) < self.least else records

    @property
    def complete(self) -> bool:
        return all(self.scorable(run) for run in self.numbers)

    @property
    def label(self) -> str:
        """It must not claim a setting that never reached the model."""
        sent = [record.sent for record in self if record.sent is not None]
        dropped = [name for name in self.store.predictor.decoding if not any(name in each for each in sent)]
        return self.store.label + (f" (not sent: {', '.join(sorted(dropped))})" if sent and dropped else "")

    def write(self) -> None:
        if self.prices and any(self.replies.values()):
            self.store.keep_prices(self.prices)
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
        for record in scorable or (replies[case_id] for case_id in self.order if case_id in replies):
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
