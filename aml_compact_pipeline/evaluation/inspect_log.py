"""A run's replies as a log for Inspect's viewer.

Inspect's own loop would write one, but takes four times the CPU of the requests that it makes. Its
`write_eval_log` takes time that grows with the square of the samples, so the archive is put together here.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from zipfile import ZIP_DEFLATED, ZipFile

from inspect_ai.log import EvalConfig, EvalDataset, EvalLog, EvalPlan, EvalPlanStep, EvalSample, EvalSpec
from inspect_ai.model import ChatMessageUser, GenerateConfig

from aml_compact_pipeline.answers import CONCLUSIONS, SCORER
from aml_compact_pipeline.core.files import atomic
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.evaluation.store import Record
from aml_compact_pipeline.evaluation.task_parts import case_facts, output_of, score_of, task_metadata


def write_log(runs: Runs, run: int, records: Sequence[Record]) -> None:
    release, predictor, now = runs.release, runs.store.predictor, datetime.now(UTC)
    facts = case_facts(release)

    def sample_of(record: Record) -> EvalSample:
        prompt, output = runs.questions.prompts[record.case_id], output_of(record, predictor.model)
        row = record.columns(runs.typologies, stated=runs.questions.stated)
        target = CONCLUSIONS[facts[record.case_id]["label"]]
        return EvalSample(
            id=record.case_id,
            epoch=1,
            input=prompt,
            target=target,
            messages=[ChatMessageUser(content=prompt), *(choice.message for choice in output.choices)],
            output=output,
            scores={SCORER: score_of(row | {"case_id": record.case_id, "run": 1}, target)},
            metadata=facts[record.case_id],
        )

    header = EvalLog(
        status="success",
        eval=EvalSpec(
            created=now.isoformat(),
            task="cases",
            dataset=EvalDataset(name=f"{release.dataset}@{release.version}", samples=len(records)),
            model=predictor.model,
            config=EvalConfig(),
            metadata=task_metadata(release, runs.questions),
        ),
        plan=EvalPlan(
            steps=[EvalPlanStep(solver="ask_once")], config=GenerateConfig(**predictor.decoding_of_run(run))
        ),
    )
    path = runs.store.folder / "logs" / f"{now:%Y-%m-%dT%H-%M-%S-%f}_cases_run-{run}.eval"
    with atomic(path) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        summaries = []
        for sample in map(sample_of, records):
            archive.writestr(f"samples/{sample.id}_epoch_1.json", sample.model_dump_json(exclude_none=True))
            summaries.append(sample.summary().model_dump_json(exclude_none=True))
        archive.writestr("summaries.json", f"[{','.join(summaries)}]")
        archive.writestr("header.json", header.model_dump_json(exclude_none=True))
