import json

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts.settings import ContextSettings, PromptSettings
from aml_compact_pipeline.studies.evidence import study_evidence
from aml_compact_pipeline_tests.contexts.ledgers import ledger_of, pay


def study(payments, out, **settings):
    partition = np.full(len(payments), 2)
    return study_evidence(ledger_of(payments), partition, ContextSettings(**settings), PromptSettings(), out)


def test_recall_by_typology_on_shapes_with_known_answers(tmp_path):
    payments = [pay(n, n, (n + 1) % 9, label=1, typology="cycle", attempt=0) for n in range(9)]
    payments += [pay(n, f"a{n}", f"b{n}", label=1, typology="bipartite", attempt=1) for n in range(3)]
    summary = study(payments, tmp_path, token_budget=10)
    table = pd.read_parquet(tmp_path / "evidence.parquet").fillna(0)
    recall = table.set_index(["selector", "token_budget", "typology"])["evidence_recall"]
    # Two hops from the sender reach four of the ring's nine transfers, the target among them.
    assert (recall["ranked", 1500, "cycle"], recall["two_hop", 1500, "cycle"]) == (1, 3 / 8)
    assert (recall["paper", 0, "cycle"], recall["ranked", 1500, "bipartite"]) == (3 / 8, 0)
    assert recall["ranked", 1500, "all typologies"] == 9 / 12
    assert 10 not in table["token_budget"].tolist()
    assert json.loads(json.dumps(summary, allow_nan=False))["cases"] == 12
    assert (tmp_path / "evidence.png").read_bytes().startswith(b"\x89PNG")


def test_a_ledger_without_attempts_is_skipped(tmp_path):
    assert "skipped" in study([pay(0, "a", "b", label=1)], tmp_path)
