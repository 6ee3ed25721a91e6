"""Fine-tune a small model on the training split of `demo`, then evaluate it and compare.

    pip install ".[eval]" torch trl peft accelerate
    python examples/fine_tune.py

Everything is kept small enough for two CPU cores: short contexts, a short template, an adapter on the upper
layers, and answers cut to their verdict. With a GPU, raise --cases and --tokens. Run it again to resume.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from aml_compact_pipeline import build, compare, evaluate

TEMPLATE = Path(__file__).with_name("short.jinja")


def export(release, folder):
    path = folder / "train.jsonl"
    options = ["--split", "train", "--format", "chat", "--variant", TEMPLATE, "--out", path]
    subprocess.run(
        [sys.executable, "-m", "aml_compact_pipeline", "prompts", release.folder, *options], check=True
    )
    return path


def verdict_only(example):
    """A prompt and a completion, so that the loss falls on the answer alone."""
    question, answer = example["messages"]
    verdict = answer["content"].partition("\n")[0]
    return {"prompt": [question], "completion": [{"role": "assistant", "content": verdict}]}


def fine_tune(name, chats, cases, out):
    from datasets import load_dataset
    from peft import LoraConfig
    from transformers import AutoConfig, set_seed
    from trl import SFTConfig, SFTTrainer

    set_seed(0)
    data = load_dataset("json", data_files=str(chats), split="train")
    data = data.select(range(min(cases, len(data)))).map(verdict_only, remove_columns=data.column_names)
    layers = AutoConfig.from_pretrained(name).num_hidden_layers
    adapter = LoraConfig(
        r=16,
        lora_alpha=32,
        target_modules=["q_proj", "k_proj", "v_proj", "o_proj", "down_proj"],
        layers_to_transform=list(range(layers * 3 // 5, layers)),
    )
    settings = SFTConfig(
        output_dir=str(out.with_name("checkpoints")),
        num_train_epochs=1,
        per_device_train_batch_size=4,
        learning_rate=1e-3,
        warmup_steps=10,
        logging_steps=10,
        save_strategy="no",
        bf16=False,
        gradient_checkpointing=False,
        model_init_kwargs={"dtype": "float32"},
        report_to="none",
        seed=0,
    )
    trainer = SFTTrainer(name, settings, train_dataset=data, peft_config=adapter)
    trainer.train()
    trainer.processing_class.save_pretrained(out)
    trainer.model.merge_and_unload().save_pretrained(out)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--cases", type=int, default=1200, help="Training cases to use.")
    parser.add_argument("--tokens", type=int, default=120, help="The budget of a graph text.")
    parser.add_argument("--out", type=Path, default=Path("fine-tuned"))
    options = parser.parse_args()

    release = build("demo", settings={"contexts.format": "valued", "contexts.token_budget": options.tokens})
    tuned = options.out.resolve() / "model"
    if not (tuned / "model.safetensors").exists():
        fine_tune(options.model, export(release, options.out), options.cases, tuned)

    def ask(model, name, split="test", stress=False):
        return evaluate(
            release,
            model=f"hf/{model}",
            name=name,
            split=split,
            stress=stress,
            variant=str(TEMPLATE),
            temperature=0,
            max_tokens=10,
            confidence="logprobs",
        )

    ask(tuned, "tuned", "validation")
    print("On twins:", ask(tuned, "tuned", stress=True).stress.verdict)
    ask(options.model, "untuned")
    # A third of the training cases are illicit, so the model's own verdicts flag too much.
    for heading, threshold in (("By their verdicts:", None), ("With a threshold from validation:", "f1")):
        compared = compare(
            release,
            ["tuned", "untuned"],
            baselines=["combined", "reader"],
            threshold=threshold,
            trained="tuned",
        )
        print(heading, *compared.verdict, sep="\n  ")
    print(f"For the tables: aml-compact compare {release.folder} tuned untuned --baseline reader")


if __name__ == "__main__":
    main()
