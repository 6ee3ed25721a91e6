"""The task `aml_compact_pipeline/cases` and the provider `stand-in`, which Inspect finds by entry point."""

from inspect_ai import Task, task
from inspect_ai.model import ModelAPI, modelapi
from inspect_ai.util import registry_info


@modelapi(name="stand-in")
def stand_in() -> type[ModelAPI]:
    from aml_compact_pipeline.evaluation.stand_in_model import StandInRules

    return StandInRules


@task
def cases(
    release: str = "demo",
    variant: str = "zero-shot",
    allow_remote_models: bool = False,
    confidence: str | None = None,
    ignore_token_counts: bool = False,
    max_calls: int | None = None,
    max_case_tokens: int | None = None,
    split: str = "test",
    max_cases: int | None = None,
) -> Task:
    """The cases of an AML Compact release, with weighted precision, recall and F1.

    Args:
        release: A release folder, a dataset's name, or OWNER/NAME:DATASET[@VERSION] on the Hub.
        variant: A prompt variant's name, or the path of a template.
        allow_remote_models: Let a private ledger's cases go to a model that is not on this machine.
        confidence: Read a probability from the `logprobs`, or have it `stated` in the answer.
        ignore_token_counts: Go on although the server counts fewer tokens than were sent.
        max_calls: The most tool calls in a case of the `investigate` variant. Unset, it is 20.
        max_case_tokens: The most input and output tokens over all the turns of such a case.
        split: `test`, `validation` or `train`.
        max_cases: On a sequential release, ask only so many of the first cases, which are a sample.
    """
    # Inspect loads every entry point for every eval, so the rest waits until this task is chosen.
    from aml_compact_pipeline.core.home import Home
    from aml_compact_pipeline.evaluation.privacy import remote_allowed
    from aml_compact_pipeline.evaluation.questions import questions_for
    from aml_compact_pipeline.evaluation.server_check import ServerCheck
    from aml_compact_pipeline.evaluation.task_parts import Guard, build_task
    from aml_compact_pipeline.release import load_release

    opened = load_release(str(release)).split(str(split))
    # `-T` passes on whatever was typed, and the text "no" must not count as consent.
    allowed = allow_remote_models is True or remote_allowed(Home.default(), opened)
    counts = ignore_token_counts is not True
    questions = questions_for(opened, variant, confidence, max_calls, max_case_tokens, counts)
    return build_task(
        opened, questions, Guard(opened.private and not allowed, ServerCheck(counts)), max_cases
    )


# Inspect puts the package's name in front, but not in an editable install whose project is named otherwise.
if "/" not in registry_info(cases).name:
    task(name="aml_compact_pipeline/cases")(cases)
