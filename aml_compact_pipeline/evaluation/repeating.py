"""The command that asks a saved evaluation's predictor about another split."""

import shlex
from pathlib import Path

from aml_compact_pipeline.evaluation.store import answers_in, predictor_in
from aml_compact_pipeline.release import SPLITS


def command_for(evaluation: Path, release: str, split: str) -> str | None:
    """None if the folder holds no evaluation."""
    folders = (evaluation, *(evaluation / each for each in SPLITS))
    for folder, predictor in ((each, found) for each in folders if (found := predictor_in(each))):
        own = predictor.variant.startswith("template-")
        endpoints = (each.endpoint for each in answers_in(folder).values())
        options = {
            "model": predictor.model,
            "base_url": next(endpoints, None),
            "variant": folder / "template.jinja" if own else predictor.variant,
            **predictor.decoding,
            **predictor.setup,
            "name": None if evaluation.name == predictor.default_name() else evaluation.name,
            "split": split,
        }
        given = (
            (f"--{key.replace('_', '-')}", str(value)) for key, value in options.items() if value is not None
        )
        return shlex.join(["aml-compact", "eval", release, *(word for pair in given for word in pair)])
    return None
