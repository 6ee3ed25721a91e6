"""A whole build, from raw files to the installed release."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.stage import Stage
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.flow import FLOW
from aml_compact_pipeline.pipeline.unattended import note_settings
from aml_compact_pipeline.release import Journal, Release, install, open_release
from aml_compact_pipeline.sources import close_ledger


@dataclass(frozen=True)
class StageRun:
    name: str
    seconds: float
    reused: bool
    warnings: list[str]

    def __str__(self) -> str:
        return f"{self.name:<16}{self.seconds:8.1f} s{'  reused' if self.reused else ''}"


def build_release(build: Build) -> tuple[Release, list[StageRun]]:
    """Progress and warnings go to stderr."""
    runs = []
    with build.lock():
        for run in run_stages(build):
            err.print(str(run))
            runs.append(run)
        return install_release(build), runs


def run_stages(build: Build, purpose: str = "") -> Iterator[StageRun]:
    """Take each stage in turn, and stop at a failed check."""
    try:
        for stage in FLOW:
            with err.status(f"{purpose}{stage.name}"):
                output = build.require(stage)
            yield StageRun(stage.name, round(output.seconds, 3), output.reused, output.warnings)
    finally:
        close_ledger()


def install_release(build: Build, stages: Sequence[Stage] = FLOW) -> Release:
    """Put the last stage's release in `releases/`, once every check has passed.

    Dagster's blocking checks stop only their own run, so a later run must not be able to skip them.
    """
    with build.lock():
        for stage in stages:
            if stage.checks:
                build.require(stage)
        made = open_release(build.ensure(stages[-1]).folder / "release")
        if stages is FLOW and made.is_validated:
            # First, so that no result can be seen that the journal does not know of.
            Journal(build.home, build.dataset).add(made.manifest, {s.name: build.files_of(s) for s in FLOW})
        release = install(build.home, made)
        if release.manifest.kind != "golden":
            note_settings(build.home, release.manifest)
        return release
