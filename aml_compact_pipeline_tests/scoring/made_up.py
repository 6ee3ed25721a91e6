"""Releases whose whole test partition is known, so that a score can be checked against the truth."""

import numpy as np
import pandas as pd
import pyarrow as pa

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline.core.ids import prompt_hash
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.schemas import DEMONSTRATIONS, TRANSFERS
from aml_compact_pipeline.prompts.render import zero_shot_prompt
from aml_compact_pipeline.release.format import Baseline, Manifest, StratumSize
from aml_compact_pipeline_tests.small import write_release

TYPOLOGIES = ["cycle", "fan-in"]


class Partition:
    def __init__(self, rows=6000, illicit=120):
        random, row = np.random.default_rng(0), np.arange(rows)
        self.label = row < illicit
        self.score = np.where(self.label, random.beta(4, 2, rows), random.beta(1, 12, rows))
        self.channel = np.array(["card", "wire"])[row % 2]

    def flags(self, recall, rate, seed=0):
        return np.random.default_rng([seed, 7]).random(len(self.label)) < np.where(self.label, recall, rate)

    def figures(self, flags, chosen=True):
        found, raised, there = ((each & chosen).sum() for each in (flags & self.label, flags, self.label))
        return {"precision": found / raised, "recall": found / there, "f1": 2 * found / (raised + there)}

    def cases(self, design="banded", ratio=4, seed=0, attempts=24, gate=None):
        cases = draw_coreset(
            self.label, self.score, 0.5, design=design, benign_ratio=ratio, seed=seed, gate=gate
        )
        row, illicit = cases["row"].to_numpy(), cases["label"].to_numpy() == 1
        return cases.assign(
            case_id=[f"c{each:015x}" for each in row],
            typology=np.where(illicit, np.array(TYPOLOGIES)[row % attempts % 2], None),
            attempt=np.where(illicit, [f"a{each % attempts}" for each in row], None),
            party=[f"p{each // 2}" for each in row],
            channel=self.channel[row],
        )

    def release(self, home, wording="Euro", alert=None, labelling=None, **draw):
        """`ensemble` is known on every row, and the two shortcuts only on the cases."""
        cases = self.cases(**draw)
        texts = [f"[TARGET] A1 -> A2 {row}.00 {wording}" for row in cases["row"]]
        prompts = [zero_shot_prompt(text, "transfer", TYPOLOGIES) for text in texts]
        cases = cases.assign(
            context_rows=[[row] for row in cases["row"]],
            graph_text=texts,
            prompt=prompts,
            prompt_hash=list(map(prompt_hash, prompts)),
        )
        rivals = {
            "ensemble": ("booster", self.score >= 0.5),
            "blunt": ("shortcut", self.flags(0.9, 0.6, seed=11)),
            "sharp": ("shortcut", self.flags(0.6, 0.15, seed=12)),
        } | ({} if alert is None else {"alert": ("alert", alert)})
        strata = cases.groupby(["stratum", "label", "stratum_population"]).size()
        manifest = Manifest(
            dataset="made",
            unit="transfer",
            design=draw.get("design", "banded"),
            source=SourceInfo(layout="amlworld", typologies=TYPOLOGIES),
            typologies=TYPOLOGIES,
            strata=[
                StratumSize(stratum=stratum, label=label, population=population, sampled=sampled)
                for (stratum, label, population), sampled in strata.items()
            ],
            baselines=[
                Baseline(
                    name=name,
                    kind=kind,
                    description=name,
                    exact=None if kind == "shortcut" else self.figures(flags),
                )
                for name, (kind, flags) in rivals.items()
            ],
            labelling=labelling,
            settings={"contexts": {"wording": wording}, "coreset": draw},
            stages={},
        )
        answers = {name: flags[cases["row"]].astype("int8") for name, (_, flags) in rivals.items()}
        tables = {
            "test": pa.Table.from_pandas(cases, preserve_index=False),
            "features": pa.table({"case_id": cases["case_id"].tolist()}),
            "demonstrations": DEMONSTRATIONS.empty_table(),
            "transfers": TRANSFERS.empty_table(),
            "baselines": pa.table({"case_id": cases["case_id"].tolist(), **answers}),
        }
        return write_release(home, manifest, tables, "Made for a test.")


def answer(cases, flags, failed=False, **columns):
    """A run in which each case gets its row's flag, unless its request failed."""
    failed = np.broadcast_to(failed, len(cases))
    prediction = pd.Series(flags[cases["row"]].astype(int), cases.index).mask(failed)
    known = cases[[column for column in ("case_id", "prompt_hash") if column in cases]]
    return known.assign(prediction=prediction, status=np.where(failed, "error", None), **columns)


def save_evaluation(home, release, name, *runs):
    folder = home.evaluations / release.dataset / release.version / name
    folder.mkdir(parents=True)
    for number, run in enumerate(runs, 1):
        run.to_json(folder / f"run-{number}.jsonl", orient="records", lines=True)
    return folder
