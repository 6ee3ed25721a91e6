"""The verdicts on twins that `eval --stress` left beside a predictor's runs."""

import pandas as pd

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.stress.flips import Stress
from aml_compact_pipeline.release import Release
from aml_compact_pipeline.scoring import text_of

FOLDER, TWINS = "stress", "twins.jsonl"


def saved_stress(home: Home, release: Release, run: pd.DataFrame) -> Stress | None:
    """The stress test of the predictor that a run records, if it has had one on these cases."""
    recorded, split = set(text_of(run, "predictor").dropna()), release.split_name
    inside = f"*/{FOLDER}/{TWINS}" if split == "test" else f"*/{split}/{FOLDER}/{TWINS}"
    for path in sorted((home.evaluations / release.dataset / release.version).glob(inside)):
        try:
            twins = pd.read_json(path, lines=True, dtype={"original": str, "verdict": float})
            if set(twins["predictor"]) == recorded:
                return Stress.of(release, twins, run)
        except (ValueError, KeyError) as error:
            raise UserError(
                f"{path} is damaged. Repeat its eval --stress, which asks nothing twice."
            ) from error
    return None
