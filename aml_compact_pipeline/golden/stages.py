"""The golden set's stages, with its invariants as their checks."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.files import read_json, write_json
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.stage import Stage, Summary, Task
from aml_compact_pipeline.core.units import GOLDEN_ACCOUNT
from aml_compact_pipeline.golden import invariants
from aml_compact_pipeline.golden.case import TYPOLOGIES, GoldenCase
from aml_compact_pipeline.golden.difficulty import graded
from aml_compact_pipeline.golden.rules import RULE_COLUMNS, RULES, RULES_VERSION, Verdict, judge
from aml_compact_pipeline.golden.settings import GoldenSettings
from aml_compact_pipeline.golden.versions import content_hash, demonstrations, generate, validation
from aml_compact_pipeline.release import Manifest, StratumSize, assemble, card_rows, render

_CASES, _VERDICTS, _TIERS = "cases.json", "verdicts.json", "tiers.parquet"


def _read_cases(folder: Path) -> list[GoldenCase]:
    return [GoldenCase.from_record(record) for record in read_json(folder / _CASES)]


def _read_verdicts(folder: Path) -> list[Verdict]:
    return [Verdict(fired) for fired in read_json(folder / _VERDICTS)]


def _generate(task: Task) -> Summary:
    cases = generate(task.settings[GoldenSettings].version, task.settings[GoldenSettings].seed)
    write_json(task.out / _CASES, [case.record() for case in cases])
    return {
        "version": task.settings[GoldenSettings].version,
        "cases": len(cases),
        "illicit": sum(case.label for case in cases),
        "content_hash": content_hash(cases),
    }


def _judge(task: Task) -> Summary:
    cases = _read_cases(task.inputs["golden_cases"])
    verdicts = [judge(case.facts) for case in cases]
    write_json(task.out / _VERDICTS, [verdict.fired for verdict in verdicts])
    rows = []
    for name, rule in RULES.items():
        labels = [case.label for case, verdict in zip(cases, verdicts, strict=True) if name in verdict.fired]
        rows.append(
            {"rule": name, "fires_on": rule.description, "illicit": sum(labels), "normal": labels.count(0)}
        )
    return {"rules_version": RULES_VERSION, "rules": rows}


def _grade(task: Task) -> Summary:
    frame = graded(_read_cases(task.inputs["golden_cases"]), _read_verdicts(task.inputs["rule_verdicts"]))
    frame.to_parquet(task.out / _TIERS)
    counts = frame.groupby(["difficulty", "kind", "category"]).size().rename("cases")
    return {"rules_version": RULES_VERSION, "kinds": counts.reset_index().to_dict("records")}


def _measure(task: Task) -> Summary:
    from aml_compact_pipeline.golden.discriminability import Discriminability

    frame = pd.read_parquet(task.inputs["difficulty_tiers"] / _TIERS).assign(ht_weight=1.0)
    systems = {name: frame[column].to_numpy() for name, column in RULE_COLUMNS.items()}
    result = Discriminability.of(frame, systems).to_dict()
    write_json(task.out / "discriminability.json", result)
    tiers = [
        {"tier": name, "cases": t["cases"], "discrim": t["discrim"]} for name, t in result["by_tier"].items()
    ]
    # Rounded, since the last digit of a mean can vary with the platform, and these enter the manifest.
    measures = ("discrim", "score_variance", "mean_difficulty", "mean_gap")
    return {name: round(result[name], 6) for name in measures} | {"tiers": tiers}


def _assemble(task: Task) -> Summary:
    import pyarrow as pa

    from aml_compact_pipeline.golden import tables

    cases, verdicts = _read_cases(task.inputs["golden_cases"]), _read_verdicts(task.inputs["rule_verdicts"])
    frame = tables.cases_frame(cases, pd.read_parquet(task.inputs["difficulty_tiers"] / _TIERS))
    golden = task.settings[GoldenSettings]
    answers, baselines = tables.baselines_table(cases, verdicts, validation(golden.version, golden.seed))
    outputs = {name: cache.load(folder) for name, folder in task.inputs.items()}
    manifest = Manifest(
        dataset=task.dataset,
        kind="golden",
        unit=GOLDEN_ACCOUNT,
        design="census",
        source=SourceInfo(layout="golden", unit=GOLDEN_ACCOUNT, simulated=True, typologies=list(TYPOLOGIES)),
        typologies=list(TYPOLOGIES),
        strata=[
            StratumSize(stratum=tables.STRATA[label], label=label, population=size, sampled=size)
            for label, size in frame.groupby("label").size().items()
        ],
        baselines=baselines,
        facts={name: output.summary for name, output in outputs.items()},
        settings=task.settings.as_json(),
        stages={stage.name: stage.version for stage in STAGES},
        libraries=outputs["golden_cases"].recipe["libraries"],
    )
    contents = {
        "test": pa.Table.from_pandas(frame, preserve_index=False),
        "features": tables.features_table(cases),
        "demonstrations": tables.demonstrations_table(demonstrations(golden.seed)),
        "transfers": tables.transfers_table(cases),
        "baselines": answers,
        "rule_evidence": tables.evidence_table(cases, verdicts),
    }
    flags = {each.name: answers[each.name].to_numpy() for each in baselines}
    scored = card_rows(frame, flags, baselines)
    method = render("golden.md.jinja", facts=manifest.facts, settings=golden, baselines=scored)
    return {
        "version": assemble(task.out / "release", manifest, contents, method).version,
        "cases": len(cases),
    }


def _of_verdicts(
    invariant: Callable[[list[GoldenCase], list[Verdict]], str | None],
) -> Callable[[Task], str | None]:
    return lambda task: invariant(_read_cases(task.inputs["golden_cases"]), _read_verdicts(task.out))


STAGES: tuple[Stage, ...] = (
    Stage(
        name="golden_cases",
        version=1,
        description="Generated accounts on the rules' boundaries and blind spots, and their benign twins.",
        run=_generate,
        settings=("golden",),
        checks={"size_tells_nothing": lambda task: invariants.size_tells_nothing(_read_cases(task.out))},
    ),
    Stage(
        name="rule_verdicts",
        version=1,
        description="The rules that fire on each case, and the transfers that made them.",
        run=_judge,
        inputs=("golden_cases",),
        checks={
            "misses_are_as_expected": _of_verdicts(invariants.misses_are_as_expected),
            "network_rule_finds_collators": _of_verdicts(invariants.network_rule_finds_collators),
            "best_rules_still_err": _of_verdicts(invariants.best_rules_still_err),
        },
    ),
    Stage(
        name="difficulty_tiers",
        version=1,
        description="EASY, MEDIUM or HARD, for the single-account rules.",
        run=_grade,
        inputs=("golden_cases", "rule_verdicts"),
        settings=("golden.version",),
        checks={
            "enough_hard_cases": lambda task: invariants.enough_hard_cases(
                pd.read_parquet(task.out / _TIERS), task.settings[GoldenSettings].version
            )
        },
    ),
    Stage(
        name="discriminability",
        version=1,
        description="How far the cases tell the rules with the network rule from those without it.",
        run=_measure,
        inputs=("difficulty_tiers",),
        settings=("golden.version",),
        checks={
            "hard_cases_discriminate": lambda task: invariants.hard_cases_discriminate(
                pd.read_parquet(task.inputs["difficulty_tiers"] / _TIERS),
                task.settings[GoldenSettings].version,
            )
        },
    ),
    Stage(
        name="golden_release",
        version=4,
        description="The golden set as an ordinary release, with every weight 1.",
        run=_assemble,
        inputs=("golden_cases", "rule_verdicts", "difficulty_tiers", "discriminability"),
        settings=("golden",),
        libraries=("jinja2", "pandas"),
        records_provenance=True,
    ),
)
