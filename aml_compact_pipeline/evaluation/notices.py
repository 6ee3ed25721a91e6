"""What a user should hear about a run's replies before they believe its score."""

from collections import Counter
from collections.abc import Iterator, Sequence

from aml_compact_pipeline.contexts import Transcript
from aml_compact_pipeline.evaluation.agent import FROM_TARGET
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.evaluation.sent import decoding_warnings
from aml_compact_pipeline.evaluation.server_check import LONGER_CONTEXT
from aml_compact_pipeline.evaluation.store import Record

_MOSTLY = {
    "reasoning": "Most replies hold reasoning and no answer. The server likely puts the whole answer in its "
    "reasoning field, which is never read as a verdict. Mend its reasoning parser or chat template, then add "
    "--retry empty.",
    "empty": "Most replies are empty. The server likely has the wrong chat template or stop words, or the "
    "model has no tokens left after its reasoning. Mend that, then add --retry empty.",
    "overrun": "Most answers run out of tokens before a conclusion. Give a larger --max-tokens, or the "
    "server a longer context.",
    "unparsed": "Most answers hold no verdict that can be read. Look at them in replies.jsonl; "
    "--variant json needs no parsing.",
}
_NO_TOOL = (
    "The model called no tool. The server may have dropped them, as llama.cpp does when the chat template "
    "has no place for tools; vLLM needs --enable-auto-tool-choice."
)
_NO_PROBABILITY = {
    "logprobs": "Some answers have no probability, since the log-probabilities of their verdict are missing "
    "or cannot be true. Mend the server, or use --confidence stated.",
    "stated": "Most answers state no probability. --variant json obliges the model to give one.",
}


def early_notices(runs: Runs, records: Sequence[Record]) -> Iterator[str]:
    """Those that the first few replies can show. They hold no count, so that each is given once."""
    spoken = [record for record in records if record.from_model]
    statuses = [record.read(runs.typologies).status for record in spoken]
    kinds = Counter(
        "reasoning" if status == "empty" and (record.reasoning or record.text.strip()) else status
        for record, status in zip(spoken, statuses, strict=True)
    )
    yield from (notice for kind, notice in _MOSTLY.items() if kinds[kind] > len(spoken) / 2)
    transcripts = [record.transcript for record in spoken if record.transcript]
    if transcripts and not any(Transcript.read(each).calls for each in transcripts):
        yield _NO_TOOL
    if spoken and spoken[0].sent is not None:
        yield from decoding_warnings(runs.store.predictor.decoding_of_run(spoken[0].run), spoken[0].sent)
    if confidence := runs.questions.setup.get("confidence"):
        rows = [record.columns(runs.typologies, stated=runs.questions.stated) for record in spoken]
        lacking = [row["probability"] is None for row in rows if row["prediction"] is not None]
        if sum(lacking) > (len(lacking) / 2 if runs.questions.stated else 0):
            yield _NO_PROBABILITY[confidence]


def shorter_prompts(runs: Runs) -> str:
    budget = runs.questions.label != FROM_TARGET and runs.release.setting("contexts.token_budget")
    command = budget and runs.release.rebuilt_with({"contexts.token_budget": budget // 2})
    return f"\nFor shorter prompts instead: {command}" if command else ""


def final_notices(runs: Runs) -> Iterator[str]:
    records = list(runs)
    yield from early_notices(runs, records)
    if failed := [record.text for record in records if record.ending == "failed"]:
        yield f"Requests that failed: {len(failed):,}. The same command asks them again. One: {failed[0]}"
    if refused := sum(record.ending == "too_long" for record in records):
        remedy = f"{LONGER_CONTEXT} Then add --retry too-long.{shorter_prompts(runs)}"
        yield f"Prompts too long for the model: {refused:,}. {remedy}"
    if over := [record.text for record in records if record.ending == "over_limit"]:
        yield f"Cases that passed a limit, and count as overruns: {len(over):,}. One: {over[0]}"
    if cut := sum(each.ending == "cut_short" and bool(each.read(runs.typologies).status) for each in records):
        yield f"Answers that ran out of tokens before a conclusion: {cut:,}. Raise --max-tokens."
