"""Gathering the outputs of all the other stages into a release."""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.contexts import ContextSettings, conventions_in
from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.core.stage import Task
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.features import feature_files, gather_rows
from aml_compact_pipeline.partitions import ENSEMBLE, TEST, THRESHOLDS, TRAIN, partition_of
from aml_compact_pipeline.prompts import prompted_cases, stated_rarity
from aml_compact_pipeline.release.baselines import built_in_baselines, card_rows, scored_rows
from aml_compact_pipeline.release.card import render
from aml_compact_pipeline.release.case_tables import (
    by_case_id,
    case_columns,
    periods_of,
    stratum_sizes,
    with_case_columns,
    with_hidden_rows,
)
from aml_compact_pipeline.release.census import CENSUS, take_census, with_unknown_counts
from aml_compact_pipeline.release.facts import Gate, StageFacts
from aml_compact_pipeline.release.format import SPLITS, Baseline, Manifest
from aml_compact_pipeline.release.history import history_tables
from aml_compact_pipeline.release.labelling import count_labelling, only_labelled
from aml_compact_pipeline.release.ledger_files import ledger_files
from aml_compact_pipeline.release.limits import LimitSettings
from aml_compact_pipeline.release.measured_gate import measured_gate
from aml_compact_pipeline.release.order import shuffled
from aml_compact_pipeline.release.period_ledger import period_ledger_tables
from aml_compact_pipeline.release.readers import reader_baselines
from aml_compact_pipeline.release.settings import ReleaseSettings
from aml_compact_pipeline.release.shortcuts import audit_shortcuts
from aml_compact_pipeline.release.split_texts import earlier_typologies
from aml_compact_pipeline.release.stages import RELEASE, ReleaseSummary
from aml_compact_pipeline.release.write import assemble
from aml_compact_pipeline.sampling import (
    CoresetSettings,
    choose,
    published_counts,
    review_counts_in,
    review_strata_in,
)
from aml_compact_pipeline.sources import ledger_of


def gather(task: Task) -> ReleaseSummary:
    ledger, cases = ledger_of(task), prompted_cases(task.inputs["coreset"], task.inputs["prompts"])
    cases = shuffled(cases, task.settings[CoresetSettings].seed)
    ids, rows = pa.array(cases["case_id"], pa.string()), cases["row"].to_numpy()
    cases = with_case_columns(cases, ledger)

    transfers = by_case_id(pq.read_table(task.inputs["contexts"] / "transfers.parquet"), cases)
    census = _census(task, cases)
    cases = cases if census is None else with_unknown_counts(cases, census)
    exact = census is None or census["label"].notna().all()
    validation = pd.read_parquet(task.inputs["contexts"] / "validation.parquet")
    fitted_on = "training" if (partition_of(task)[validation["row"]] == TRAIN).any() else "validation"
    earlier = {path.stem: pq.read_table(path) for path in sorted(task.inputs["splits"].glob("*.parquet"))}
    splits = {name: earlier[name].to_pandas() for name in SPLITS if name in earlier} | {"test": cases}
    shown = {name: earlier.get(f"{name}_transfers", transfers) for name in splits}
    scores = task.inputs["booster_scores"]
    jobs: list[Callable[[], Any]] = [
        partial(reader_baselines, task.parts["readings"], splits, shown),
        partial(audit_shortcuts, cases, transfers, validation, fitted_on),
        partial(
            gather_rows, feature_files(task.inputs["graph_features"]), rows, ledger.transactions.num_rows
        ),
        partial(built_in_baselines, scores, ledger, rows, exact),
        partial(measured_gate, choose(task), scored_rows(scores, ledger) if exact else None, ledger),
    ]
    ledger_part = functools.cache(partial(_ledger_part, task, splits, shown, validation))
    # A ledger that was asked for has baselines, which need the main thread to fork from.
    jobs += [ledger_part] * (not task.settings[ReleaseSettings].ledger)
    (reader_answers, readers), (shortcut_answers, shortcuts), features, built_in, gate, *_ = side_by_side(
        jobs
    )
    (answers, baselines), (tool_answers, investigators, ledger_tables) = built_in, ledger_part()
    answers |= {shortcut.name: shortcut_answers[shortcut.name].to_numpy() for shortcut in shortcuts}
    answers, baselines = (
        answers | tool_answers | reader_answers,
        [*baselines, *shortcuts, *investigators, *readers],
    )
    tables = {
        "test": pa.Table.from_pandas(cases, preserve_index=False),
        "features": features.add_column(0, "case_id", ids),
        "demonstrations": pq.read_table(task.inputs["contexts"] / "demonstrations.parquet"),
        "transfers": transfers,
        **earlier,
        "baselines": pa.table({"case_id": ids, **answers}),
        **ledger_tables,
    }
    if census is not None:
        tables[CENSUS] = pa.Table.from_pandas(census, preserve_index=False)
        tables |= history_tables(ledger, partition_of(task), census)
    manifest = _manifest(task, splits, baselines, gate)
    method = render(
        "method.md.jinja",
        manifest=manifest,
        facts=manifest.facts,
        settings=manifest.settings,
        baselines=card_rows(cases, answers, manifest.baselines, census, manifest.drawn_by),
        published=published_counts(manifest.inputs, task.settings),
    )
    release = assemble(task.out / "release", manifest, with_hidden_rows(tables, ledger), method)
    return {"version": release.version, "cases": len(cases)}


def _ledger_part(
    task: Task, splits: dict[str, pd.DataFrame], shown: dict[str, pa.Table], validation: pd.DataFrame
) -> tuple[dict[str, Any], list[Baseline], dict[str, pa.Table]]:
    """If the release holds its ledger: the answers of the baselines that use it, those, and its tables."""
    ledger, wanted, contexts = ledger_of(task), task.settings[ReleaseSettings], task.settings[ContextSettings]
    if wanted.ledger and ledger.info.unit.by_period:
        return {}, [], period_ledger_tables(ledger, splits.values(), shown.values(), contexts.seed)
    if not wanted.holds_ledger(ledger.info, ledger.transactions.num_rows):
        return {}, [], {}
    others, asked = [table for name, table in splits.items() if name != "test"], bool(wanted.ledger)
    added = ledger_files(
        ledger, splits["test"], validation, contexts, others, partition_of(task), with_baselines=asked
    )
    return added.answers, added.baselines, added.tables


def _census(task: Task, cases: pd.DataFrame) -> pd.DataFrame | None:
    """Only where some outcomes are unknown, or a committee asks for counts."""
    ledger, limits = ledger_of(task), task.settings[LimitSettings].model_dump()
    reviews = review_counts_in(task.inputs["coreset"])
    counts = count_labelling(ledger.transactions, partition_of(task))
    counted = counts.not_alerted is not None or ledger.info.unit.by_period or set(limits.values()) != {None}
    if only_labelled(ledger.info.unit, reviews, limits) or not (counted or counts.unlabelled):
        return None
    scored = scored_rows(task.inputs["booster_scores"], ledger)
    return take_census(scored, ledger, review_strata_in(task.inputs["coreset"]), cases)


def _manifest(task: Task, cases: dict[str, pd.DataFrame], baselines: list[Baseline], gate: Gate) -> Manifest:
    outputs = {name: cache.load(folder) for name, folder in task.inputs.items()}
    ledger, partition = ledger_of(task), partition_of(task)
    info, transactions = ledger.info, ledger.transactions
    earlier = [name for name in cases if name != "test"]
    recipes = [output.recipe for output in outputs.values()]
    settings = task.settings.as_json()
    # The ratio in force, so that the card states it and a rebuild draws the same cases.
    strata = stratum_sizes(cases["test"])
    illicit = sum(each.sampled for each in strata if each.label == 1)
    settings["coreset"]["benign_ratio"] = task.settings[CoresetSettings].ratio_for(illicit)
    return Manifest(
        dataset=task.dataset,
        unit=info.unit,
        design=outputs["coreset"].summary["design"],
        gate=gate,
        source=info,
        typologies=info.typologies,
        strata=strata,
        splits={name: stratum_sizes(cases[name]) for name in earlier},
        split_labelling={name: count_labelling(transactions, partition, split=name) for name in earlier},
        split_typologies=earlier_typologies(transactions, partition) if earlier else None,
        case_columns=list(case_columns(ledger)),
        periods=periods_of(ledger, partition == TEST),
        one_in=stated_rarity(labels(transactions), partition, task.settings[ContextSettings]),
        conventions=conventions_in(task.inputs["contexts"]),
        threshold=read_json(task.inputs["booster_scores"] / THRESHOLDS)[ENSEMBLE],
        baselines=baselines,
        labelling=count_labelling(transactions, partition, review_counts_in(task.inputs["coreset"])),
        facts=StageFacts.model_validate({name: output.summary for name, output in outputs.items()}),
        inputs={role: value for recipe in recipes for role, value in recipe["files"].items()},
        settings=settings,
        stages={recipe["stage"]: recipe["version"] for recipe in recipes} | {RELEASE.name: RELEASE.version},
        stage_outputs={name: output.content[:20] for name, output in outputs.items()},
        libraries=dict(sorted(item for recipe in recipes for item in recipe["libraries"].items())),
    )
