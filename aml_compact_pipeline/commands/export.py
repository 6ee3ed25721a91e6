"""`aml-compact export`"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.eval import VariantOption
from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument, SetOption
from aml_compact_pipeline.core import console


def command(
    release: ReleaseArgument,
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    variant: VariantOption = "zero-shot",
    max_tokens: Annotated[int, typer.Option(min=1, help="The most tokens in an answer.")] = 512,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a release as a task for lm-evaluation-harness, with weighted metrics."""
    from aml_compact_pipeline.core.home import Home
    from aml_compact_pipeline.evaluation import export_task, remote_allowed
    from aml_compact_pipeline.release import load_release

    opened = load_release(release)
    allowed = remote_allowed(Home.default(), opened, overrides or ())
    exported = export_task(opened, variant, max_tokens, out, allow_remote=allowed)
    if as_json:
        console.print_json(asdict(exported))
        return
    console.out.print(
        f"Wrote {exported.cases:,} cases. Add your model's options to:\n"
        f"  lm_eval --include_path {shlex.quote(str(out))} --tasks {exported.task} --apply_chat_template "
        f"--log_samples --output_path results --model_args max_length={exported.max_length}\n"
        "Keep max_length among the model's arguments, and give the model a context at least that long. "
        "With less, lm_eval drops the start of a long prompt in silence."
    )
