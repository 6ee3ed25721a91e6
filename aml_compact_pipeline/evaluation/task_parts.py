"""The solver, scorer and metrics of the Inspect task."""

from dataclasses import dataclass
from typing import Any

from inspect_ai import Task
from inspect_ai import scorer as grades
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.log import EvalSpec
from inspect_ai.model import GenerateConfig, ModelOutput, StopReason, get_model
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import EarlyStop

from aml_compact_pipeline.answers import CONCLUSIONS, SCORER, Reply, predictions_table
from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.endings import reply_of
from aml_compact_pipeline.evaluation.figures import weighted_figures
from aml_compact_pipeline.evaluation.models import prepare_for_task
from aml_compact_pipeline.evaluation.questions import Questions
from aml_compact_pipeline.evaluation.server_check import ServerCheck
from aml_compact_pipeline.release import CaseSet, Release, handed_out, load_release
from aml_compact_pipeline.scoring import Benchmark

_STOP_REASONS: dict[str, StopReason] = {
    "finished": "stop",
    "cut_short": "max_tokens",
    "too_long": "model_length",
    "over_limit": "model_length",
    "filtered": "content_filter",
}
_REPLY = "aml_compact_reply"


@dataclass
class Guard:
    """Inspect's early stopping, which keeps private cases at home and gives up on a server that misbehaves.

    Unlike Inspect's `fail_on_error`, it lets the requests in flight finish, since they are paid for.
    """

    local_only: bool
    check: ServerCheck

    async def start_task(self, task: EvalSpec, samples: list[Sample], epochs: int) -> str:
        self.check = ServerCheck(self.check.check_counts)
        prepare_for_task(get_model(), local_only=self.local_only)
        return "aml_compact"

    async def schedule_sample(self, id: str | int, epoch: int) -> EarlyStop | None:
        return EarlyStop(id=id, epoch=epoch, reason=self.check.stop) if self.check.stop else None

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, SampleScore]) -> None:
        pass

    async def complete_task(self) -> dict[str, Any]:
        if self.check.stop:
            warn(f"Stopped. {self.check.stop}")
        return {}


def build_task(release: Release, questions: Questions, gate: Guard, max_cases: int | None = None) -> Task:
    facts = case_facts(release, max_cases)
    samples = [
        Sample(id=case_id, input=questions.prompts[case_id], target=CONCLUSIONS[fact["label"]], metadata=fact)
        for case_id, fact in facts.items()
    ]
    return Task(
        name="cases",
        dataset=MemoryDataset(samples, name=f"{release.dataset}@{release.version}"),
        solver=_solver(questions, gate),
        scorer=verdict(release.typologies, questions.stated),
        metrics=[weighted(str(release.folder), release.split_name)],
        config=GenerateConfig(**questions.config),
        # Without the second, a failed sample would drop out of the figures unseen.
        fail_on_error=False,
        score_on_error=True,
        early_stopping=gate,
        metadata=task_metadata(release, questions),
    )


def case_facts(release: CaseSet, max_cases: int | None = None) -> dict[str, dict[str, Any]]:
    cases = handed_out(release, release.cases)
    if max_cases is not None:
        least = release.design.least(cases)
        if not isinstance(max_cases, int) or max_cases < least:
            raise UserError(f"max_cases is {max_cases!r}. A sample needs the first {least} cases or more.")
        cases = release.design.first(cases, max_cases)
    return cases.set_index("case_id")[["label", "stratum", "ht_weight", "prompt_hash"]].to_dict("index")


def task_metadata(release: CaseSet, questions: Questions) -> dict[str, Any]:
    about = {"dataset": release.dataset, "version": release.version, "split": release.split_name}
    return about | {"variant": questions.label, "setup": questions.setup, "template": questions.template}


def output_of(reply: Reply, model: str) -> ModelOutput:
    if reply.ending == "failed":
        return ModelOutput(model=model, error=reply.text)
    return ModelOutput.from_content(model, reply.text, _STOP_REASONS[reply.ending])


def score_of(row: dict[str, Any], target: str) -> Score:
    """A sample's row of the predictions table is its score's metadata."""
    if row["prediction"] is None:
        return Score(value=grades.NOANSWER, answer=row["status"], metadata=row)
    conclusion = CONCLUSIONS[row["prediction"]]
    grade = grades.CORRECT if conclusion == target else grades.INCORRECT
    return Score(value=grade, answer=conclusion, metadata=row)


def _solver(questions: Questions, gate: Guard) -> Solver:
    @solver(name="ask_once")
    def ask_case() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            key, config = (state.epoch, str(state.sample_id)), GenerateConfig(**questions.config)
            reply = await questions.ask(get_model(), config, key[1])
            gate.check.note(key, reply, state.input_text)
            if key in gate.check.void:
                reply = Reply(ending="failed", text=gate.check.void[key])
            state.store.set(_REPLY, reply.model_dump(exclude_none=True))
            if reply.ending == "failed":
                raise RuntimeError(reply.text)
            state.output = output_of(reply, str(state.model))
            state.messages.append(state.output.message)
            return state

        return solve

    return ask_case()


@scorer(metrics=[], name=SCORER)
def verdict(typologies: list[str], stated: bool = False) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        # A user's own solver leaves only its output.
        kept = state.store.get(_REPLY)
        reply = Reply(**kept) if kept else reply_of(state.output)
        row = reply.columns(typologies, stated=stated) | {"case_id": state.sample_id, "run": state.epoch}
        return score_of(row, target.text)

    return score


@metric(scores="unreduced")
def weighted(release: str, split: str = "test") -> Metric:
    """Estimates for the full test set. Each epoch is a run, as with several files in `aml-compact score`."""
    benchmark = Benchmark.of(load_release(release).split(split))
    interval = benchmark.interval(None)

    def figures(scores: list[SampleScore]) -> dict[str, float]:
        rows = predictions_table(sample.score.metadata or {} for sample in scores)
        runs = [run for _, run in rows.groupby("run")] if scores else []
        return weighted_figures(benchmark.cases, runs, interval) | {
            "cases_missing": len(benchmark.cases) * max(len(runs), 1) - len(rows),
            "non_answers": int(rows["prediction"].isna().sum()),
        }

    return figures
