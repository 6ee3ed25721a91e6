"""The examples of docs/environment.md run as written, on the small dataset."""

import os
import shlex
import sysconfig

import pytest

from aml_compact_pipeline import score
from aml_compact_pipeline_tests.test_tutorials import PROJECT, blocks

BLOCKS = [(kind, block.replace("demo", "small")) for kind, block in blocks("docs/environment.md")]
[WITH_TRL] = [block for _, block in BLOCKS if "GRPOTrainer" in block]


@pytest.fixture
def small(built, home, monkeypatch):
    home.root.mkdir(exist_ok=True)
    home.releases.symlink_to(built.releases)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(PROJECT))


def test_the_examples_run(small, cli):
    names = {}
    for kind, block in BLOCKS:
        if kind == "sh":
            assert [cli(*shlex.split(line)[1:])[0] for line in block.splitlines()] == [0, 0]
        elif block != WITH_TRL:
            exec(block, names)
    result = score("small", "mine")
    assert result.recall.value > 0 and (result.cases, result.failed) == (len(names["release"].cases), 0)
    assert names["case"].get_reward() != 0 and len(set(names["answers"])) == 2


def tiny_model(folder, text):
    """Random weights, and a real model's chat template."""
    import tokenizers
    import transformers
    from trl.chat_template_utils import qwen2_5_chat_template

    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator([text] * 2, special_tokens=["<|im_start|>", "<|im_end|>"])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, eos_token="<|im_end|>", chat_template=qwen2_5_chat_template
    )
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=16_384, **sizes)
    for each in (tokenizer, transformers.LlamaForCausalLM(config)):
        each.save_pretrained(folder)


@pytest.mark.filterwarnings("ignore")
def test_trl_trains_on_the_environment_and_on_the_plain_function(small, tmp_path):
    trl = pytest.importorskip("trl", reason="TRL is no dependency: pip install trl")
    names = {}
    for _, block in BLOCKS[2:]:
        if block != WITH_TRL:
            exec(block, names)
    tiny_model(tmp_path / "tiny", names["make"]().reset())
    short = (
        "max_completion_length=4, max_steps=1, num_generations=2, per_device_train_batch_size=2, use_cpu=True"
    )
    block = WITH_TRL.replace("ORGANISATION/MODEL", "tiny").replace("max_completion_length=4096", short)
    plain = block.replace("environment_factory=make", "reward_funcs=reward").replace("make.", "reward.")
    for each, logged in ((block, "Environment"), (plain, "f1_reward")):
        exec(each.replace("\nGRPOTrainer(", "\ntrainer = GRPOTrainer(").replace(".train()", ""), names)
        trainer = names["trainer"]
        assert isinstance(trainer, trl.GRPOTrainer) and trainer.train().global_step == 1
        assert trainer.state.log_history[-1][f"rewards/{logged}/mean"] == 0
