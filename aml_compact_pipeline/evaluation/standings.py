"""The leaderboard of a release's saved answers."""

from pathlib import Path

from aml_compact_pipeline.core.files import atomic, write_json
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.models_file import ModelsFile
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring import Benchmark, Comparison, compare, read_named, saved_in


def leaderboard_of(home: Home, release: Release, models: ModelsFile | None) -> Comparison | None:
    """Of every saved evaluation, as `compare --all` gives it. None if none can be scored."""
    if not (saved := saved_in(home, release)):
        return None
    names, entries = {each.name for each in saved}, models.entries if models else []
    held = {entry.name: entry.not_worse for entry in entries if entry.not_worse and entry.name in names}
    gate = models.gate if models else None
    if len(saved) > 1 or held:
        return compare(release, saved, gate=gate, not_worse=held)
    return Benchmark.of(release, texts=False, gate=gate).compare(read_named(release, saved))


def write_leaderboard(home: Home, release: Release, ranked: Comparison) -> Path:
    """Beside the dataset's evaluations, where a job in CI can pick it up. It gives that folder."""
    folder = home.evaluations / release.dataset
    write_json(folder / "leaderboard.json", ranked.to_dict())
    for name, text in {"leaderboard.md": ranked.to_markdown(), "leaderboard.tex": ranked.to_latex()}.items():
        with atomic(folder / name) as draft:
            draft.write_text(text, encoding="utf-8")
    return folder
