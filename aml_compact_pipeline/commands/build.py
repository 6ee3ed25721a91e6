import os
import shlex
from dataclasses import asdict
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import (
    DatasetArgument,
    JsonOption,
    PresetOption,
    SetOption,
    SettingsOption,
)
from aml_compact_pipeline.core import threads
from aml_compact_pipeline.core.console import print_result
from aml_compact_pipeline.core.loading import loading, without


def command(
    dataset: DatasetArgument = "demo",
    preset: PresetOption = None,
    file: SettingsOption = None,
    overrides: SetOption = None,
    thread_count: Annotated[
        int | None, typer.Option("--threads", min=1, help="Threads to use. The default is every core.")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on Dask: a scheduler's address, or 'local'."),
    ] = None,
    workers: Annotated[int, typer.Option(min=1, help="With --cluster, the parts made at once.")] = 2,
    as_json: JsonOption = False,
) -> None:
    """Build a dataset's release, reusing every stage that is up to date."""
    with loading():
        from aml_compact_pipeline.pipeline import build_dataset

    if thread_count:
        os.environ[threads.VARIABLE] = str(thread_count)
    # LightGBM would load it, and most of SciPy with it, for wrappers that no stage uses.
    with without("sklearn"):
        built = build_dataset(dataset, preset, file, overrides or (), cluster, workers)
    release, publication = built.release, built.publication
    manifest, name = release.manifest, shlex.quote(release.dataset)
    population, illicit = sum(each.population for each in manifest.strata), int(release.cases["label"].sum())
    facts = {
        "release": str(release.folder),
        "version": release.version,
        "simulated": manifest.source.simulated,
        "stages": [asdict(stage) for stage in built.stages],
        "hub": publication and asdict(publication),
    }
    text = (
        f"\nReleased {release.title}: {len(release.cases):,} cases ({illicit:,} illicit) stand for "
        f"{population:,} test {manifest.row_name}s, under the {manifest.design} design.\n"
        f"  {release.folder}\n\n"
        "Next:\n"
        f"  aml-compact report {name} --out report.html\n"
        f"  aml-compact eval {name} --model PROVIDER/MODEL --dry-run\n"
        f"  aml-compact score {name} predictions.csv"
    )
    print_result(as_json, facts, f"{text}\n\n{publication}" if publication else text)
