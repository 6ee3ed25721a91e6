"""A simulated dataset that builds in a few seconds."""

import subprocess
import sys
import tempfile
from pathlib import Path

from aml_compact_pipeline.core.home import Home

SETTINGS = "[coreset]\nbenign_ratio = 2\n[splits]\nillicit = 40\n[boosters]\nseeds = [1, 2]\ntrees = 12\n"
COMMAND = [sys.executable, "-m", "aml_compact_pipeline"]


def simulate_small(home, name="small", rows=8000, seed=0):
    from aml_compact_pipeline.sources.simulated import simulate

    simulate(home, name, rows, seed)
    (home.raw / f"{name}_Settings.toml").write_text(SETTINGS)
    return home


def make_build(home, *overrides, name="small", preset=None):
    from aml_compact_pipeline.pipeline.build import Build
    from aml_compact_pipeline.pipeline.settings import load_settings

    return Build(home, name, load_settings(home, name, preset=preset, overrides=overrides))


def build(home, *overrides, **options):
    """The release, and the names of the stages that were not reused."""
    from aml_compact_pipeline.pipeline.run import build_release

    release, stages = build_release(make_build(home, *overrides, **options))
    return release, [stage.name for stage in stages if not stage.reused]


def build_small(root):
    home = simulate_small(Home(root))
    build(home)
    return home


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def start(*arguments, **options):
    """`aml-compact` in a process of its own."""
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def write_release(home, manifest, tables, method):
    """Release tables that no stage made."""
    from aml_compact_pipeline.release.write import assemble, install

    with tempfile.TemporaryDirectory() as folder:
        return install(home, assemble(Path(folder), manifest, tables, method))
