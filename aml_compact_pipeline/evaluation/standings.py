"""The leaderboard of a release's saved answers."""

from pathlib import Path

from aml_compact_pipeline.core.files import atomic, write_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.models_file import ModelsFile
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring import Benchmark, Comparison, compare, read_named, saved_in, scorable


def leaderboard_of(home: Home, release: Release, models: ModelsFile | None) -> Comparison | None:
    """Of every saved evaluation, as `compare --all` gives it. None if none can be scored."""
    if not (saved := saved_in(home, release)):
        return None
    benchmark = Benchmark.of(release, texts=False, gate=models.gate if models else None)
    runs, entries = read_named(release, saved), models.entries if models else []
    names = scorable(benchmark, runs)
    if held := {entry.name: entry.not_worse for entry in entries if entry.not_worse and entry.name in names}:
        return compare(
            release, [each for each in saved if each.name in names], gate=benchmark.gate, not_worse=held
        )
    return benchmark.compare({name: runs[name] for name in names})


def write_leaderboard(home: Home, release: Release, ranked: Comparison) -> Path:
    """Beside the dataset's evaluations, where a job in CI can pick it up. It gives that folder."""
    folder = home.evaluations / release.dataset
    write_json(folder / "leaderboard.json", ranked.to_dict())
    for name, text in {"leaderboard.md": ranked.to_markdown(), "leaderboard.tex": ranked.to_latex()}.items():
        with atomic(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")
    return folder
