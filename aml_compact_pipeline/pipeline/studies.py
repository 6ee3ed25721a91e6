"""Running studies by name."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.stage import Summary
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.studies import EVIDENCE, STAGES, study_name

STUDIES = {study_name(stage): stage for stage in (*STAGES, EVIDENCE)}


def run_studies(build: Build, name: str | None, folder: Path | None) -> Iterator[tuple[str, Summary]]:
    """The named study or all of them, each with its summary and its files, copied into `folder` if given."""
    names = list(STUDIES) if name is None else [name.lower().replace("_", "-")]
    if names[0] not in STUDIES:
        raise UserError(
            f"There is no study {name!r}. Choose from {', '.join(STUDIES)}; a dataset goes after --dataset."
        )
    for study in names:
        output = build.ensure(STUDIES[study])
        if name is not None and "skipped" in output.summary:
            raise UserError(f"The {study} study cannot run. {output.summary['skipped']} Use another dataset.")
        files = [output.folder / file for file in output.files]
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
            files = [shutil.copyfile(path, folder.resolve() / path.name) for path in files]
        run = {"files": list(map(str, files)), "seconds": output.seconds, "reused": output.reused}
        yield study, {"description": STUDIES[study].description, **output.summary, **run}
