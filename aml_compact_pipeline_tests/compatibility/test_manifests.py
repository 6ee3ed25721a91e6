import json
from pathlib import Path

import pytest

from aml_compact_pipeline import load_release

STORED = sorted(Path(__file__).parent.glob("format_*/releases/*/*/manifest.json"))
FITTED = {
    "text_length", "account_count", "largest_value", "listed_value", "payment_format", "combined",
    "hours_left", "reader", "pair_reader", "lightgbm", "xgboost",
}  # fmt: skip


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.parent.name)
def test_a_stored_manifest_keeps_its_facts_and_says_which_baselines_were_fitted(path):
    stored, manifest = json.loads(path.read_text()), load_release(path.parent).manifest
    assert manifest.model_dump(mode="json")["facts"] == stored["facts"]
    assert manifest.facts.transactions.rows == stored["facts"]["transactions"]["rows"]
    own_scores = manifest.dataset == "bank"
    assert manifest.facts.booster_scores.own_scores == own_scores
    for each in manifest.baselines:
        assert each.fitted == (not own_scores if each.name == "ensemble" else each.name in FITTED)
