"""What each predictor can see and has learnt from, and the warning where a comparison crosses that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from aml_compact_pipeline.core.display import NOTHING
from aml_compact_pipeline.release import Baseline, Release, rebuild_command
from aml_compact_pipeline.scoring.predictions.inputs import Ablation
from aml_compact_pipeline.scoring.wording import listed, some_of

EQUAL_TERMS = " For equal terms, build with "
_PAST_ONLY = "contexts.past_only"


@dataclass(frozen=True)
class Access:
    """None stands for what is not known."""

    later_transfers: bool | None
    trained_on_labels: bool | None

    def sentences(self) -> list[str]:
        later = {True: "can see transfers after the target", False: "sees only the past"}
        trained = {True: "trained on labels", False: "did not train on labels"}
        pairs = (later, self.later_transfers), (trained, self.trained_on_labels)
        known = [words[value] for words, value in pairs if value is not None]
        return [f"This predictor {listed(known)}."] if known else []

    def cells(self) -> dict[str, str]:
        words = {True: "yes", False: "no", None: NOTHING}
        return {"Sees later": words[self.later_transfers], "Trained": words[self.trained_on_labels]}


def shows_later(release: Release | None, ablation: Ablation | None = None) -> bool | None:
    """Whether a release's prompts and tools show transfers after the target."""
    past_only = release.setting(_PAST_ONLY) if release else None
    past_only = ablation.settings.get(_PAST_ONLY, past_only) if ablation else past_only
    return None if past_only is None else not past_only


def model_access(runs: Sequence[pd.DataFrame], later: bool | None, trained: bool | None) -> Access:
    """Only a `prompt_hash` shows that a run answered the prompts, and only its user knows its training."""
    prompted = all("prompt_hash" in run and run["prompt_hash"].notna().any() for run in runs)
    return Access(later if prompted else None, trained)


def baseline_access(release: Release, baseline: Baseline) -> Access:
    if baseline.kind == "alert" or (
        baseline.kind == "booster" and release.manifest.facts.booster_scores.own_scores
    ):
        return Access(None, None)
    if baseline.kind == "booster":
        return Access(later_transfers=False, trained_on_labels=True)
    return Access(shows_later(release), baseline.fitted)


def crossings(predictors: Mapping[str, Access], models: Sequence[str], release: Release | None) -> list[str]:
    """Sentences on what a comparison holds unequal. `models` are the user's own predictors."""
    past = [name for name, each in predictors.items() if each.later_transfers is False]
    later = [
        name
        for name, each in predictors.items()
        if each.later_transfers or (each.later_transfers is None and name in models and shows_later(release))
    ]
    trained = [name for name, each in predictors.items() if each.trained_on_labels]
    untrained = [name for name in models if name not in trained]
    found = []
    if past and later and release:
        found.append(
            f"{some_of(later)} may see transfers after the target, and {listed(past)} only the past."
            f"{EQUAL_TERMS}`{rebuild_command(release.manifest, {_PAST_ONLY: True})}`."
        )
    if trained and untrained:
        found.append(
            f"{listed(trained)} trained on labels, and {some_of(untrained)} "
            f"{'is' if len(untrained) == 1 else 'are'} not marked as --trained."
        )
    return [f"Not like for like: {sentence}" for sentence in found]
