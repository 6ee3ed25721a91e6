"""Building the golden release."""

from aml_compact_pipeline.golden.stages import STAGES
from aml_compact_pipeline.home import Home
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.release.read import Release, open_release
from aml_compact_pipeline.release.write import install
from aml_compact_pipeline.settings import Settings

DATASET = "golden"


def build_golden(home: Home, settings: Settings) -> Release:
    return install_golden(Build(home, DATASET, settings))


def install_golden(build: Build) -> Release:
    """Take each stage in turn, stop at a failed check, and put the release in `releases/`."""
    with build.lock():
        outputs = [build.require(stage) for stage in STAGES]
        return install(build.home, open_release(outputs[-1].folder / "release"))
