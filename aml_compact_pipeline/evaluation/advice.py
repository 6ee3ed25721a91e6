"""Going on with a saved evaluation by its name, and the commands that do so."""

import shlex
from dataclasses import fields
from typing import Any

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import LATEST, Home, is_dataset_name
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.evaluation.store import answers_in, predictor_in
from aml_compact_pipeline.release import SPLITS, CaseSet, Release

# These are recorded where no base URL was given: OpenAI's own address, and a vLLM that Inspect starts.
_IMPLIED = ("https://api.openai.com/v1", "http://localhost")


def saved_options(home: Home, release: CaseSet, name: str) -> Options:
    """The model and settings of a saved evaluation, from this version if it has one, else the last asked."""
    dataset = home.evaluations / release.dataset
    named = dataset.glob(f"*/{name}") if is_dataset_name(name) else ()
    paths = [path for each in named for part in ("", *SPLITS) for path in (each / part).glob("replies.jsonl")]
    if not paths:
        names = sorted({each.name for each in dataset.glob("*/*/")})
        known = f" The saved ones are {some(names, 12)}." * bool(names)
        raise UserError(f"No evaluation of {release.dataset} is named {name!r}.{known} Give --model.")
    folder = max(paths, key=lambda path: (release.version in path.parts, path.stat().st_mtime)).parent
    predictor, answers = predictor_in(folder), answers_in(folder).values()
    if predictor is None or "/" not in predictor.model:
        raise UserError(f"{name} was not asked by eval. Go on with the command that made it.")
    variant = predictor.variant if isinstance(release, Release) else Options.variant
    url = next((each.endpoint for each in answers), None)
    return Options(
        predictor.model,
        base_url=None if url in _IMPLIED else url,
        variant=str(folder / "template.jinja") if variant.startswith("template-") else variant,
        name=name,
        runs=max((each.run for each in answers), default=1),
        **predictor.decoding,
        **predictor.setup,
    )


def eval_command(release: CaseSet, name: str, **options: Any) -> str | None:
    """It goes on with a saved evaluation. None for a plain table, whose file is not known here."""
    if not isinstance(release, Release):
        return None
    words = ["--name", name, *(["--split", release.split_name] if release.split_name != "test" else [])]
    for each in fields(Options):
        if (value := options.get(each.name, each.default)) != each.default:
            words += [f"--{each.name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return f"aml-compact eval {reference(release)} {shlex.join(words)}"


def reference(release: Release) -> str:
    """As a command takes it: by its dataset's name, where that opens it."""
    folder = Home.default().releases / release.dataset
    if release.folder.resolve().parent != folder.resolve():
        return shlex.quote(str(release.folder))
    latest = (folder / LATEST).exists() and (folder / LATEST).read_text(encoding="utf-8").strip()
    return shlex.quote(release.dataset + ("" if latest == release.version else f"@{release.version}"))
