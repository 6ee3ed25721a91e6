"""A run's replies as a log for Inspect's viewer.

Inspect's own loop would write one, but takes four times the CPU of the requests that it makes.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from inspect_ai.log import (
    EvalConfig,
    EvalDataset,
    EvalLog,
    EvalPlan,
    EvalPlanStep,
    EvalSample,
    EvalSpec,
    write_eval_log_async,
)
from inspect_ai.model import ChatMessageUser, GenerateConfig

from aml_compact_pipeline.evaluation.questions import Questions
from aml_compact_pipeline.evaluation.store import AnswerStore, Record
from aml_compact_pipeline.evaluation.task_parts import case_facts, output_of, score_of, task_metadata
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.answers.harness_logs import SCORER
from aml_compact_pipeline.scoring.answers.replies import CONCLUSIONS


async def write_log(
    release: Release, store: AnswerStore, questions: Questions, run: int, records: Sequence[Record]
) -> Path:
    predictor, facts, now = store.predictor, case_facts(release), datetime.now(UTC)

    def sample(record: Record) -> EvalSample:
        fact: dict[str, Any] = facts[record.case_id]
        prompt, output = questions.prompts[record.case_id], output_of(record, predictor.model)
        row = record.columns(release.manifest.typologies, stated=questions.stated)
        target = CONCLUSIONS[fact["label"]]
        return EvalSample(
            id=record.case_id,
            epoch=1,
            input=prompt,
            target=target,
            messages=[ChatMessageUser(content=prompt), *(choice.message for choice in output.choices)],
            output=output,
            scores={SCORER: score_of(row | {"case_id": record.case_id, "run": 1}, target)},
            metadata=fact,
        )

    log = EvalLog(
        status="success",
        eval=EvalSpec(
            created=now.isoformat(),
            task="cases",
            dataset=EvalDataset(name=f"{release.dataset}@{release.version}", samples=len(records)),
            model=predictor.model,
            config=EvalConfig(),
            metadata=task_metadata(release, questions),
        ),
        plan=EvalPlan(
            steps=[EvalPlanStep(solver="ask_once")], config=GenerateConfig(**predictor.decoding_of_run(run))
        ),
        samples=list(map(sample, records)),
    )
    path = store.folder / "logs" / f"{now:%Y-%m-%dT%H-%M-%S-%f}_cases_run-{run}.eval"
    path.parent.mkdir(exist_ok=True)
    await write_eval_log_async(log, path)
    return path
