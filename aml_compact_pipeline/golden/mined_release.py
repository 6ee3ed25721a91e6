"""Mined cases as a release of their own, with every weight 1."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home, check_dataset_name
from aml_compact_pipeline.golden.tables import STRATA
from aml_compact_pipeline.release import (
    MANIFEST,
    Baseline,
    Labelling,
    Manifest,
    Mined,
    Release,
    StratumSize,
    assemble,
    audit_shortcuts,
    install,
    open_release,
    render,
    with_attempts,
)
from aml_compact_pipeline.sources import dataset_names

_COLUMNS = [
    "case_id",
    "row",
    "label",
    "typology",
    "score",
    "context_rows",
    "graph_text",
    "prompt",
    "prompt_hash",
]
# What shaped the texts. The source's other settings, its limits above all, are about its population.
_SETTINGS = ("source", "cases", "features", "contexts", "prompts")


def mined_name(home: Home, source: Release, name: str | None) -> str:
    name = check_dataset_name(name or f"{source.dataset[:72]}-golden")
    others = (open_release(path.parent) for path in (home.releases / name).glob(f"*/{MANIFEST}"))
    built = any(each.manifest.mined is None for each in others)
    if built or name.lower() == GOLDEN_DATASET or name in dataset_names(home):
        raise UserError(f"{name} names a dataset already. Give the mined set another with --name.")
    return name


def release_mined(home: Home, source: Release, chosen: pd.DataFrame, mined: Mined, name: str) -> Release:
    """It keeps its source's privacy, licence and prompts, and nothing that speaks of a population."""
    origin, sizes = source.manifest, chosen.groupby("label").size()
    # With `attempt` or `party`, a score would give an interval for other data.
    cases = chosen[[*_COLUMNS, *origin.case_columns, "difficulty", "kind", "category"]].assign(
        stratum=np.array(STRATA)[chosen["label"]],
        stratum_population=chosen["label"].map(sizes),
        ht_weight=1.0,
    )
    shown = with_attempts(source, cases["case_id"]).drop(columns="is_illicit")
    transfers = pa.Table.from_pandas(shown, preserve_index=False)
    answers, shortcuts = audit_shortcuts(cases, transfers)
    answers[origin.scorer] = (cases["score"].to_numpy() >= origin.threshold).astype(np.int8)
    own_scores = origin.facts.booster_scores.own_scores
    ensemble = Baseline(
        name=origin.scorer,
        kind="booster",
        description=f"The score that cut the strata of {origin.dataset}",
        fitted=not own_scores,
    )
    manifest = Manifest(
        **{
            key: getattr(origin, key) for key in ("unit", "source", "typologies", "case_columns", "threshold")
        },
        one_in=origin.one_in,
        conventions=origin.conventions,
        dataset=name,
        kind="mined",
        mined=mined,
        design="census",
        strata=[
            StratumSize(stratum=STRATA[key], label=key, population=n, sampled=n) for key, n in sizes.items()
        ],
        baselines=[ensemble, *shortcuts],
        labelling=Labelling(test_rows=len(cases), unlabelled=0),
        facts=origin.facts.model_validate({"booster_scores": {"own_scores": own_scores}}),
        inputs=origin.inputs,
        settings={key: origin.settings[key] for key in _SETTINGS if key in origin.settings},
        stages=origin.stages,
    )
    tables = {
        "test": pa.Table.from_pandas(cases, preserve_index=False),
        "features": pa.table({"case_id": cases["case_id"].tolist()}),
        "demonstrations": source.table("demonstrations"),
        "transfers": transfers,
        "baselines": pa.Table.from_pandas(answers, preserve_index=False),
    }
    method = render("mined.md.jinja", mined=mined, kinds=kinds_of(cases))
    # The cases may be private, so no draft leaves the home.
    home.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.work, prefix=".mined") as draft:
        return install(home, assemble(Path(draft), manifest, tables, method))


def kinds_of(cases: pd.DataFrame) -> list[dict]:
    return cases.groupby(["difficulty", "kind"]).size().reset_index(name="cases").to_dict("records")
