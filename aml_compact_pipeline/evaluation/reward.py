"""A reward that agrees with weighted F1.

F1 is at least t exactly when (2 − t)·TP − t·FP ≥ t·P. So where t is the best F1 that can be reached, the
policy with the most of that sum has that F1 (Dinkelbach, 1967). A case's *stake* is the size of its term.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from aml_compact_pipeline.answers import parse_answer
from aml_compact_pipeline.contexts import Transcript
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.metrics import best_threshold, f1
from aml_compact_pipeline.release import Release, load_release

NO_TEST_REWARD = (
    "The test split gives no reward, since a model that was trained on it could not be scored. "
    'Use split="train" or split="validation".'
)

Completion = str | Sequence[dict[str, Any]]


class Reward:
    """Called with completions and their `case_id`s, it is the reward function that TRL takes."""

    __name__ = "f1_reward"

    def __init__(
        self, release: Release, target_f1: float | None = None, evidence: float = 0.0, no_answer: float = 0.0
    ) -> None:
        if release.split_name == "test":
            raise UserError(NO_TEST_REWARD)
        if target_f1 is not None and not (isinstance(target_f1, Real) and 0 < target_f1 <= 1):
            raise UserError(
                f"target_f1 is a fraction above 0 and up to 1, such as 0.7, and not {target_f1!r}."
            )
        for name, share in {"evidence": evidence, "no_answer": no_answer}.items():
            if not (isinstance(share, Real) and 0 <= share < math.inf):
                raise UserError(f"{name} is a share from 0, such as 0.25, and not {share!r}.")
        self._release, cases = release, release.cases
        self._evidence, self._no_answer = float(evidence), float(no_answer)
        self.target_f1 = t = reachable_f1(release) if target_f1 is None else float(target_f1)
        terms = cases["ht_weight"].to_numpy() * np.where(cases["label"] == 1, 2 - t, -t)
        self._terms = dict(zip(cases["case_id"], terms.tolist(), strict=True))
        self._ids, self._stakes = list(self._terms), np.abs(terms).cumsum()

    def __call__(
        self,
        completions: Sequence[Completion],
        case_id: Sequence[str] = (),
        drawn: Sequence[bool] | None = None,
        **others: Any,
    ) -> list[float]:
        """An answer is read as `eval` reads it."""
        if isinstance(completions, str) or isinstance(case_id, str) or len(case_id) != len(completions):
            raise UserError(
                "The reward takes a list of completions, and a list with the case_id of each. In a trainer, "
                "give the dataset a column case_id."
            )
        verdicts = (parse_answer(_text(each), self._release.typologies).prediction for each in completions)
        marks = [False] * len(case_id) if drawn is None else drawn
        return [self.of(*each) for each in zip(case_id, verdicts, marks, strict=True)]

    def of(
        self, case_id: str, verdict: int | None, drawn: bool = False, transcript: Transcript | None = None
    ) -> float:
        """A case that was `drawn` by its stake has had it counted already, so a flag pays 1 or −1."""
        if (term := self._terms.get(case_id)) is None:
            raise UserError(f"{self._release.title} has no case {case_id!r}. Give the ids of that split.")
        pay = math.copysign(1, term) if drawn else term
        if not verdict:
            return 0.0 - abs(pay) * self._no_answer * (verdict is None)
        if pay > 0 and self._evidence and transcript:
            others = self._release.ledger.targets.at[case_id, "same_attempt"]
            pay *= 1 + self._evidence * evidence_credit(transcript, set(others.tolist()))
        return pay

    def draws(self, seed: int) -> Iterator[str]:
        """Cases without end, each with a chance in proportion to its stake.

        GRPO divides a case's rewards by their spread, which cancels any stake that is in the reward. One that
        is in the draw stays.
        """
        random = np.random.default_rng(seed)
        while True:
            yield self._ids[self._stakes.searchsorted(random.random() * self._stakes[-1])]

    def first(self, count: int, seed: int) -> list[str]:
        if not isinstance(count, Integral) or count < 1:
            raise UserError(f"The number of cases to draw is a whole number from 1, and not {count!r}.")
        return list(islice(self.draws(seed), int(count)))

    def draw(self, count: int, variant: str = "zero-shot", seed: int = 0) -> list[dict[str, Any]]:
        """A trainer's dataset of single-turn prompts, drawn by stake."""
        prompts = self._release.prompts(variant).set_index("case_id")["prompt"].to_dict()
        return [training_row(case_id, prompts[case_id]) for case_id in self.first(count, seed)]


def reward_function(
    release: Release | str | Path,
    split: str | None = None,
    *,
    target_f1: float | None = None,
    no_answer: float = 0.0,
) -> Reward:
    """The reward for single-turn prompts: `reward(completions=[...], case_id=[...])` gives a number for each.

    `split` is `train` unless you name `validation`. `target_f1` is the reward's threshold, and `no_answer`
    the share of its stake that a case loses if it gets no verdict.
    """
    return Reward(open_split(release, split), target_f1, no_answer=no_answer)


def open_split(release: Release | str | Path, split: str | None) -> Release:
    opened = release if isinstance(release, Release) else load_release(release)
    return opened.split(split or ("train" if opened.split_name == "test" else opened.split_name))


def training_row(case_id: str, prompt: str) -> dict[str, Any]:
    return {"prompt": [{"role": "user", "content": prompt}], "case_id": case_id, "drawn": True}


def reachable_f1(release: Release) -> float:
    """The best that the release's scores or readers reach on validation. They fit training rows too well.

    The scores see only the past, so a model that reads the prompt may reach far more.
    """
    readers = [each.validation_f1 or 0 for each in release.split("test").manifest.baselines]
    cases = (release.split("validation") if "validation" in release.splits else release).cases
    label, weight = cases["label"].to_numpy(), cases["ht_weight"].to_numpy()
    score = cases["score"].fillna(cases["score"].min() - 1).to_numpy()
    return max([f1(label, score >= best_threshold(label, score, weight), weight), *readers])


def evidence_credit(transcript: Transcript, evidence: set[int]) -> float:
    """The share of the evidence cited, less one for each wrong id. Citing all that was shown is 0."""
    ids, cited = transcript.ids, transcript.cited
    if not evidence or ids.keys() <= {"T1", *cited}:
        return 0.0
    right = sum(ids.get(each) in evidence for each in cited)
    return max(right - (len(cited) - right), 0) / len(evidence)


def _text(completion: Completion) -> str:
    """A conversation's last message. Its content may be a list of blocks."""
    content = completion if isinstance(completion, str) or not completion else completion[-1].get("content")
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or ())
