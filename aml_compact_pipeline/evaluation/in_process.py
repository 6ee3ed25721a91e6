"""Models that run in this process, made to behave as a server does.

Inspect's `hf/` provider rejects a temperature of 0, reads a seed only as the model loads, lets a prompt run
past the model's context, gives no reason why an answer ended, and lists other tokens than were drawn.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from aml_compact_pipeline.evaluation.endings import note
from aml_compact_pipeline.evaluation.sent import settings_in

if TYPE_CHECKING:
    from inspect_ai.model import GenerateConfig, ModelOutput

# How byte-level and SentencePiece vocabularies write a space and a new line.
_NOTATION = str.maketrans("Ġ▁Ċ", "  \n")


def in_process(model: Any) -> Callable[..., Any]:
    """What `attempts.attempt` is for a server."""
    api, is_hf = model.api, str(model).startswith("hf/")
    return partial(_ask_transformers, api.model.generate, api.do_sample) if is_hf else _ask


async def _ask(
    api: Any, send: Any, input: Any, tools: Any, tool_choice: Any, config: "GenerateConfig"
) -> Any:
    result = await send(input, tools, tool_choice, config)
    output = result[0] if isinstance(result, tuple) else result
    if not isinstance(output, Exception) and output.choices and output.stop_reason == "unknown":
        # With no server between, a call that returns has either finished or used up its tokens.
        cut = output.usage and config.max_tokens and output.usage.output_tokens >= config.max_tokens
        output.choices[0].stop_reason = "max_tokens" if cut else "stop"
    return result


async def _ask_transformers(
    generate: Any, samples: bool, api: Any, send: Any, input: Any, tools: Any, tool_choice: Any,
    config: "GenerateConfig",
) -> "ModelOutput":  # fmt: skip
    from inspect_ai.model import ModelOutput

    bare = api.use_chat_template is False or not (api.chat_template or api.tokenizer.chat_template)
    length = len(api.tokenizer(api.hf_chat(input, tools), add_special_tokens=bare)["input_ids"])
    context = getattr(api.model.config.get_text_config(), "max_position_embeddings", None)
    if context and length >= context:
        text = f"The prompt has {length:,} tokens, and the model's context holds {context:,}."
        return ModelOutput.from_content(api.model_name, text, "model_length")

    sent = config.model_dump(include={"temperature", "top_p", "max_tokens", "seed", "logprobs"})
    changes: dict[str, Any] = {}
    if context and config.max_tokens and length + config.max_tokens > context:
        changes["max_tokens"] = context - length
    greedy = config.temperature == 0 or not samples
    if greedy:
        changes |= {"temperature": None, "top_p": None}
        sent["temperature"] = 0.0
    elif config.seed is not None:
        generate = partial(_with_seed, generate, config.seed)
        # A batch draws from one stream of random numbers, so an answer would depend on its neighbours.
        changes["max_connections"] = 1
    # The provider reads both before it first waits, so no other request can come between.
    api.do_sample, api.model.generate = not greedy, generate
    output = await _ask(api, send, input, tools, tool_choice, config.model_copy(update=changes))
    note(output, sent=dict(settings_in(sent)))
    spell_tokens(output)
    return output


def spell_tokens(output: "ModelOutput") -> None:
    """Make the tokens spell the answer. Inspect lists each step's likeliest, in the vocabulary's notation."""
    logprobs = output.choices[0].logprobs
    rest = output.completion
    for at, step in enumerate(logprobs.content if logprobs else []):
        options = step.top_logprobs or []
        for each in options:
            each.token = each.token.translate(_NOTATION)
            each.token = each.token if at or rest.startswith(each.token) else each.token.lstrip()
        drawn = next((each for each in options if each.token and rest.startswith(each.token)), None)
        # Past a token that is not listed, no step can be placed in the text.
        step.token, step.logprob = (drawn.token, drawn.logprob) if drawn else (rest, -math.inf)
        rest = rest[len(step.token) :]


def _with_seed(generate: Any, seed: int, **arguments: Any) -> Any:
    from transformers import set_seed

    set_seed(seed)
    return generate(**arguments)
