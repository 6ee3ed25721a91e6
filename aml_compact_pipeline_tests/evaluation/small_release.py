"""A weighted release of a dozen cases, so that a test can ask about all of them quickly."""

from unittest import mock

import numpy as np
import pyarrow as pa
import pytest

from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.schemas import CASES, DEMONSTRATIONS, TRANSFERS
from aml_compact_pipeline.prompts.render import zero_shot_prompt
from aml_compact_pipeline.release.facts import Gate
from aml_compact_pipeline.release.format import Manifest, StratumSize
from aml_compact_pipeline.release.order import shuffled
from aml_compact_pipeline.sampling.coreset import draw_coreset
from aml_compact_pipeline.sampling.designs import gated
from aml_compact_pipeline.sampling.designs.gated import Staged
from aml_compact_pipeline_tests.small import write_release

TYPOLOGIES = ["cycle", "fan-in"]


def small_release(home, *, benign_ratio=2, private=False, currency="Euro", splits=False):
    # With heavier weights, one of so few cases would decide F1, and no estimate would be given.
    rows = max(20, 5 * benign_ratio)
    scores = np.linspace(1, 0, rows) ** 4
    labels = np.isin(np.arange(rows), [0, 2, 5, 9]).astype(int)
    cases = draw_coreset(labels, scores, 0.9, design="paper", benign_ratio=benign_ratio)
    return _release_of(home, cases, labels, "paper", private, currency, splits)


def sequential_release(home, *, benign_ratio=8):
    """Rows 0 to 2,999 by falling score, of which the first 60 even ones are illicit."""
    labels = np.isin(np.arange(3000), np.arange(0, 120, 2)).astype(int)
    scores = np.linspace(1, 0, 3000) ** 4
    cases = draw_coreset(labels, scores, 0.9, design="sequential", benign_ratio=benign_ratio)
    return _release_of(home, cases, labels, "sequential", False, "Euro")


def staged_release(home, *, private=False, grown=0):
    """Rows 0 to 1,499 by falling score. The gate holds 120, and every other one of the first 124 is illicit.

    Its looks behind the gate come after 40, 80 and 120 cases.
    """
    labels, sampler = (
        np.isin(np.arange(1500), np.arange(0, 124, 2)).astype(int),
        Staged().for_gate(0.08, grown),
    )
    with mock.patch.object(gated, "_EARLY_LOOKS", (40, 80, 800, 1600)):
        cases = sampler.draw(sampler.stratify(labels, np.linspace(1, 0, 1500) ** 4, 0.9), 1.5, 0)
    return _release_of(
        home, cases, labels, "staged", private, "Euro", gate=Gate(share=0.08, chosen_by="setting")
    )


def _release_of(home, cases, labels, design, private, currency, splits=False, gate=None):
    texts = [f"[TARGET] A1 -> A2 {1000 + row}.00 {currency}" for row in cases["row"]]
    prompts = [zero_shot_prompt(text, "transfer", TYPOLOGIES) for text in texts]
    cases = cases.assign(
        case_id=[f"c{row}" for row in cases["row"]],
        typology=[TYPOLOGIES[row % 2] if labels[row] else None for row in cases["row"]],
        context_rows=[[row] for row in cases["row"]],
        graph_text=texts,
        prompt=prompts,
        prompt_hash=list(map(prompt_hash, prompts)),
    )
    cases = shuffled(cases, 0)
    strata = cases.groupby(["stratum", "label", "stratum_population"]).size()
    manifest = Manifest(
        dataset="small",
        unit="transfer",
        design=design,
        source=SourceInfo(layout="amlworld", private=private, typologies=TYPOLOGIES),
        typologies=TYPOLOGIES,
        strata=[
            StratumSize(stratum=stratum, label=label, population=population, sampled=sampled)
            for (stratum, label, population), sampled in strata.items()
        ],
        settings={"test": {"private": private}},
        stages={},
        gate=gate,
    )
    schema = pa.schema(
        [*CASES, *((name, pa.int64()) for name in ("order", "look", "score_rank") if name in cases)]
    )
    tables = {
        "test": pa.Table.from_pandas(cases, schema),
        "demonstrations": DEMONSTRATIONS.empty_table(),
        "transfers": TRANSFERS.empty_table(),
        "baselines": pa.table({"case_id": cases["case_id"].tolist()}),
    }
    if splits:
        # The same draw under other ids, in currencies that leave `flags` as it is. In training, each
        # illicit case stands for two rows.
        for name, factor, other in (("validation", 1, "Real"), ("train", 2, "Baht")):
            own = cases.assign(case_id=name + cases["case_id"])
            own[["graph_text", "prompt"]] = own[["graph_text", "prompt"]].replace(currency, other, regex=True)
            own["prompt_hash"] = own["prompt"].map(prompt_hash)
            own[["ht_weight", "stratum_population"]] *= factor
            tables[name] = pa.Table.from_pandas(own, schema)
            manifest.splits[name] = [
                each.model_copy(update={"population": factor * each.population}) for each in manifest.strata
            ]
    return write_release(home, manifest, tables, "Made for a test.")


def f1_by_hand(release, flagged):
    """Weighted F1 from its definition. `flagged(prompt)` is what the model says."""
    cases = release.cases
    flags = cases["prompt"].map(flagged).astype(bool)
    hits = cases["ht_weight"][flags & (cases["label"] == 1)].sum()
    assert hits > 0
    return pytest.approx(2 * hits / (cases["ht_weight"][flags].sum() + cases["label"].sum()))
