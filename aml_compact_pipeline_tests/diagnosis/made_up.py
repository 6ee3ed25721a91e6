"""Runs for tests. No model wrote these answers."""

import numpy as np
import pandas as pd

from aml_compact_pipeline.diagnosis.outcomes import run_of
from benchmarks.grounding import true_traces


def made_up_run(release, seed, recall=0.7, false_alarms=0.3):
    cases, random = release.cases, np.random.default_rng(seed)
    flags = random.random(len(cases)) < np.where(cases["label"] == 1, recall, false_alarms)
    guesses = random.choice([*release.manifest.typologies[:2], None], len(cases))
    typology = np.where(
        random.random(len(cases)) < 0.5, cases["typology"].to_numpy(object, na_value=None), guesses
    )
    traces = true_traces(release, "exact amounts", seed=seed).fillna("Nothing to see.").to_numpy()
    answers = np.where(random.random(len(cases)) < 0.7, traces, np.roll(traces, 1))
    run = run_of(cases, flags).assign(typology=np.where(flags, typology, None), answer=answers)
    run.loc[np.flatnonzero(random.random(len(cases)) < 0.05), ["prediction", "status"]] = [pd.NA, "overrun"]
    return run


def saved(run, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    run.to_json(path, orient="records", lines=True)
    return path
