"""`hf/NAME` with the real transformers, on a tiny model with random weights that is made here."""

import asyncio
import math

import pytest
from inspect_ai.model import GenerateConfig, Logprob, Logprobs, ModelOutput, TopLogprob

from aml_compact_pipeline.evaluation.confidence import probability_of
from aml_compact_pipeline.evaluation.endings import notes
from aml_compact_pipeline.evaluation.in_process import spell_tokens
from aml_compact_pipeline.evaluation.models import open_model

CONTEXT = 64


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    transformers = pytest.importorskip("transformers", reason="needs torch, transformers and accelerate")
    folder = tmp_path_factory.mktemp("tiny")
    tokenizer = transformers.ByT5Tokenizer(extra_ids=0)
    tokenizer.save_pretrained(folder)
    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    # Only the first half of the bytes are text by themselves.
    config = transformers.LlamaConfig(vocab_size=128, max_position_embeddings=CONTEXT, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture
def model(folder):
    return open_model(f"hf/{folder}", local_only=True)


def ask(model, *prompts, **settings):
    config = GenerateConfig(max_connections=len(prompts), **settings)

    async def ask_all():
        return await asyncio.gather(*(model.generate(prompt, config=config) for prompt in prompts))

    return asyncio.run(ask_all())


def test_temperature_0_is_greedy_and_a_cut_answer_says_so(model):
    first, second = ask(model, "a", "a", temperature=0, max_tokens=5)
    assert first.completion == second.completion and first.stop_reason == "max_tokens"
    assert notes(first)["sent"] == {"temperature": 0, "max_tokens": 5}


def test_a_seed_fixes_an_answer_whatever_is_asked_beside_it(model):
    [alone], [other] = (ask(model, "a", seed=seed, max_tokens=8) for seed in (1, 2))
    among = ask(model, "b", "a", "c", seed=1, max_tokens=8)[1]
    assert alone.completion == among.completion != other.completion


def test_an_answer_that_ends_by_itself_is_finished(model):
    model.api.model.generation_config.eos_token_id = list(range(128))
    [output] = ask(model, "a", temperature=0)
    assert output.stop_reason == "stop" and notes(output)["sent"]["max_tokens"] == 2048


def test_nothing_runs_past_the_context(model):
    model.api.model.generation_config.eos_token_id = None
    [fits], [long] = ask(model, "a" * 50, temperature=0), ask(model, "a" * CONTEXT, temperature=0)
    assert (fits.stop_reason, fits.usage.input_tokens + fits.usage.output_tokens) == ("max_tokens", CONTEXT)
    assert long.stop_reason == "model_length"


def test_a_probability_is_read_from_the_vocabulary_s_tokens_whichever_was_drawn():
    steps = [
        {"▁Conclusion": 1},
        {":": 1},
        {"ĠSuspicious": 0.6, "ĠNot": 0.2},
        {"ĠSuspicious": 1},
        {"Ċ": 1},
        {"A": 1},
    ]
    listed = [[TopLogprob(token=token, logprob=math.log(p)) for token, p in step.items()] for step in steps]
    output = ModelOutput.from_content("m", "Conclusion: Not Suspicious\nExplanation: a wage.")
    output.choices[0].logprobs = Logprobs(
        content=[Logprob(token=top[0].token, logprob=top[0].logprob, top_logprobs=top) for top in listed]
    )
    spell_tokens(output)
    assert probability_of(output) == pytest.approx(0.75)
