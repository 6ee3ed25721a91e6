"""The solver, scorer and metrics of the Inspect task."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import (
    CORRECT,
    INCORRECT,
    NOANSWER,
    Metric,
    SampleScore,
    Score,
    Scorer,
    Target,
    metric,
    scorer,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import EarlyStop

from aml_compact_pipeline.evaluation.figures import weighted_figures
from aml_compact_pipeline.evaluation.models import is_local, reply_of, reply_of_error
from aml_compact_pipeline.evaluation.privacy import SETTING, refusal
from aml_compact_pipeline.release.locate import load_release
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.answers.harness_logs import SCORER
from aml_compact_pipeline.scoring.answers.replies import CONCLUSIONS, Reply, predictions_table
from aml_compact_pipeline.scoring.benchmark import Benchmark

FAILURES_IN_A_ROW = 8


class Gate:
    """Inspect's early stopping, used to keep private cases at home and to give up on a server that is down.

    Unlike Inspect's `fail_on_error`, it lets the requests in flight finish, since they are paid for.
    """

    def __init__(self, *, local_only: bool, keep: Callable[[str, Reply], None] | None = None) -> None:
        self.local_only = local_only
        self.keep = keep
        self.failures = 0
        self.closed = False
        self.lost: OSError | None = None
        """Why a reply could not be kept. No more are bought after that."""

    def note(self, case_id: str, reply: Reply) -> None:
        self.failures = self.failures + 1 if reply.ending == "failed" else 0
        try:
            if self.keep:
                self.keep(case_id, reply)
        except OSError as error:
            self.lost = error
        self.closed |= self.failures >= FAILURES_IN_A_ROW or self.lost is not None

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        self.failures, self.closed = 0, False
        if self.local_only and not is_local(get_model()):
            raise refusal(task.model, f"-T allow_remote_models=true, or {SETTING} in the dataset's settings")
        return "aml_compact"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        return EarlyStop(id=id, epoch=epoch, reason="Requests keep failing.") if self.closed else None

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        pass

    async def complete_task(self) -> dict[str, Any]:
        return {}


def build_task(release: Release, prompts: pd.DataFrame, variant: str, gate: Gate) -> Task:
    """A task that asks `prompts` (case_id, prompt), in their order."""
    cases = release.cases.set_index("case_id").loc[prompts["case_id"]]
    facts = cases[["label", "stratum", "ht_weight", "prompt_hash"]].to_dict("records")
    samples = [
        Sample(id=case_id, input=prompt, target=CONCLUSIONS[fact["label"]], metadata=fact)
        for case_id, prompt, fact in zip(prompts["case_id"], prompts["prompt"], facts, strict=True)
    ]

    @solver
    def ask_once() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            try:
                state = await generate(state)
            except Exception as error:
                reply = reply_of_error(error, get_model())
                gate.note(str(state.sample_id), reply)
                if reply.ending == "failed":
                    raise RuntimeError(reply.text) from None
                state.output = ModelOutput.from_content(str(state.model), reply.text, "model_length")
            else:
                gate.note(str(state.sample_id), reply_of(state.output))
            return state

        return solve

    return Task(
        name="cases",
        dataset=MemoryDataset(samples, name=f"{release.dataset}@{release.version}"),
        solver=ask_once(),
        scorer=verdict(release.manifest.typologies),
        metrics=[weighted(str(release.folder))],
        # Without the second, a failed sample would drop out of the figures unseen.
        fail_on_error=False,
        score_on_error=True,
        early_stopping=gate,
        metadata={"dataset": release.dataset, "version": release.version, "variant": variant},
    )


@scorer(metrics=[], name=SCORER)
def verdict(typologies: list[str]) -> Scorer:
    """A sample's row of the predictions table is its score's metadata."""

    async def score(state: TaskState, target: Target) -> Score:
        row = reply_of(state.output).columns(typologies)
        row.update(case_id=state.sample_id, run=state.epoch)
        if row["prediction"] is None:
            return Score(value=NOANSWER, answer=row["status"], metadata=row)
        conclusion = CONCLUSIONS[row["prediction"]]
        return Score(
            value=CORRECT if conclusion == target.text else INCORRECT, answer=conclusion, metadata=row
        )

    return score


@metric(scores="unreduced")
def weighted(release: str) -> Metric:
    """Estimates for the full test set. Each epoch is a run, as with several files in `aml-compact score`."""
    benchmark = Benchmark.of(load_release(release))

    def figures(scores: list[SampleScore]) -> dict[str, float]:
        rows = predictions_table(sample.score.metadata or {} for sample in scores)
        runs = [run for _, run in rows.groupby("run")] if scores else []
        return weighted_figures(benchmark.cases, runs, benchmark.interval(None)) | {
            "cases_missing": len(benchmark.cases) * max(len(runs), 1) - len(rows),
            "non_answers": int(rows["prediction"].isna().sum()),
        }

    return figures
