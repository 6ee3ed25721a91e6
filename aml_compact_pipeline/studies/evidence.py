"""Evidence recall against the token budget, for both selectors and for the `paper` preset."""

from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.contexts import (
    PAPER,
    Attempts,
    BudgetTooSmall,
    ContextSettings,
    Graph,
    PromptSettings,
    TransferWriter,
    token_counter,
)
from aml_compact_pipeline.core.console import progress
from aml_compact_pipeline.core.ledger import Ledger
from aml_compact_pipeline.core.plots import COLOURS, new_figure, save_png
from aml_compact_pipeline.partitions import TEST
from aml_compact_pipeline.studies.summaries import EvidenceSummary, Skipped

BUDGETS = (250, 500, 1000, 1500, 3000)
_MOST_CASES = 2000
_ALL = "all typologies"


def study_evidence(
    ledger: Ledger, partition: np.ndarray, settings: ContextSettings, prompts: PromptSettings, out: Path
) -> EvidenceSummary | Skipped:
    """Write `evidence.parquet` and `evidence.png`, from typed test cases whose attempt has other transfers.

    Under a budget both selectors use the compact format, so that only the choice of transfers differs.
    """
    if ledger.info.unit.by_period:
        return {"skipped": f"The cases are {ledger.info.unit}s, which no selector serves."}
    transactions, attempts = ledger.transactions, Attempts(ledger.transactions)
    typed = transactions["typology"].is_valid().to_numpy()
    rows = attempts.with_evidence(np.flatnonzero(typed & (partition == TEST)))
    if len(rows) == 0:
        return {"skipped": "No typed test row belongs to a known attempt of several transfers."}
    graph, count = Graph.of(ledger, settings.seed), token_counter(prompts.tokenizer)
    targets = graph.positions(rows)
    drawn = np.argsort(graph.draw[targets], kind="stable")[:_MOST_CASES]
    rows, targets = rows[drawn], targets[drawn]
    typologies = transactions["typology"].take(rows).to_pylist()

    arms: list[tuple[str, dict]] = [
        (selector, {"selector": selector, "format": "compact", "token_budget": budget})
        for selector in ("ranked", "two_hop")
        for budget in sorted({*BUDGETS, settings.token_budget or BUDGETS[0]})
    ]
    records = []
    for name, changes in progress([*arms, ("paper", PAPER)], "Measuring evidence"):
        writer = TransferWriter(ledger, settings.model_copy(update=changes), count, given_graph=graph)
        contexts = map(writer.write, targets.tolist())
        try:
            records += [
                (name, changes["token_budget"], typology, attempts.recall(row, shown), count(text), len(text))
                for row, typology, (text, shown, *_) in zip(rows.tolist(), typologies, contexts, strict=True)
            ]
        except BudgetTooSmall:
            continue  # a build would refuse this budget, so it has no point on the curve
    table = _means(records)
    table.to_parquet(out / "evidence.parquet", index=False)
    _plot(table, out / "evidence.png", ledger.info.simulated)

    overall = table[table["typology"] == _ALL].drop(columns=["typology", "cases"])
    overall = overall.round({"evidence_recall": 4, "tokens": 1, "characters": 1})
    listed = overall.astype(object).where(overall.notna(), None).to_dict("records")
    return {"cases": len(rows), "simulated": ledger.info.simulated, "evidence": listed}


def _means(records: list[tuple]) -> pd.DataFrame:
    keys, measures = ["selector", "token_budget", "typology"], ["evidence_recall", "tokens", "characters"]
    cases = pd.DataFrame(records, columns=keys + measures).astype({"token_budget": "Int64"})
    groups = pd.concat([cases.assign(typology=_ALL), cases]).groupby(keys, dropna=False)
    return groups.mean().assign(cases=groups.size()).reset_index()


def _plot(table: pd.DataFrame, path: Path, simulated: bool) -> None:
    figure, panels = new_figure(12, 4.2, columns=3)
    for panel, selector in zip(panels[1:], ("ranked", "two_hop"), strict=True):
        chosen = table[(table["selector"] == selector) & (table["typology"] != _ALL)]
        for typology, line in chosen.groupby("typology"):
            panel.plot(
                line["token_budget"], line["evidence_recall"], marker="o", markersize=3, label=typology
            )
        panel.set(title=f"{selector}, by typology", xlabel="Token budget")
    panels[2].legend(frameon=False, fontsize=9, loc="center left", bbox_to_anchor=(1, 0.5))

    overall = dict(list(table[table["typology"] == _ALL].groupby("selector")))
    paper = overall.pop("paper").iloc[0]
    for selector, line in overall.items():
        panels[0].plot(line["token_budget"], line["evidence_recall"], marker="o", label=selector)
    label = f"paper preset\n(mean {paper['tokens']:,.0f} tokens)"
    panels[0].axhline(paper["evidence_recall"], color=COLOURS[6], linestyle="--", label=label)
    title = f"{paper['cases']:,} typed test cases" + (", simulated" if simulated else "")
    panels[0].set(title=title, xlabel="Token budget", ylabel="Evidence recall")
    panels[0].legend(frameon=False, fontsize=9, loc="lower right")
    for panel in panels:
        panel.set(xlim=(0, None), ylim=(-0.02, 1.02))
    save_png(figure, path)
