"""A rebuild can give answered cases other prompts. Nobody should pay for those again without knowing."""

from aml_compact_pipeline.contexts import ContextSettings
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.runs import Runs
from aml_compact_pipeline.release import MANIFEST, open_release


def changed_prompts(runs: Runs, *, dry_run: bool = False) -> str | None:
    """A warning, before a version's first request, if answers of another version no longer apply.

    A user who sets a format or a budget means to change the prompts. One who merely gets the default format,
    where the answers have another, may not, and is refused.
    """
    release, store = runs.release, runs.store
    pending = {case_id for case_id in runs.chosen if case_id not in runs.replies[runs.numbers[0]]}
    if not pending or store.has_answers() or not (elsewhere := store.answered_elsewhere()):
        return None
    version = max(elsewhere, key=lambda each: (len(elsewhere[each] & pending), len(elsewhere[each])))
    earlier, again = f"{release.dataset}@{version}", len(elsewhere[version] & pending)
    formats = {each: _format_of(release.dataset, each) for each in elsewhere}
    then, now = formats[version], release.setting("contexts.format")
    free = dry_run or "changed" in runs.retry or store.predictor.model.startswith("stand-in/")
    if again and then and now == ContextSettings().format and now not in formats.values() and not free:
        raise UserError(
            f"{store.name} has answered {again:,} of these cases in {earlier}, whose prompts have the format "
            f"{then}. This release's have the format {now}, so those answers would be bought again. "
            "Nothing was asked.\n"
            f"To score them as they are: aml-compact score {earlier} {store.name}\n"
            f"To keep their prompts, and reuse them: {release.rebuilt_with({'contexts.format': then})}\n"
            "To ask with this release's prompts, add --retry changed."
        )
    if not again:
        return None
    return (
        f"{again:,} of these cases have answers in {earlier}, but their prompts have changed, so they must "
        f"be asked again. The earlier answers still score: aml-compact score {earlier} {store.name}"
    )


def _format_of(dataset: str, version: str) -> str | None:
    folder = Home.default().releases / dataset / version
    return open_release(folder).setting("contexts.format") if (folder / MANIFEST).is_file() else None
