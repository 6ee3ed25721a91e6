"""The assets that ask the models of `raw/NAME_Models.toml`, and rank them."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from aml_compact_pipeline import evaluation
from aml_compact_pipeline.core.files import digest, sha256
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.assets import step
from aml_compact_pipeline.orchestration.checks import check_specs
from aml_compact_pipeline.orchestration.metadata import describe_summary
from aml_compact_pipeline.orchestration.record import ANSWERS, LEADERBOARD, RELEASE, settings_asset
from aml_compact_pipeline.orchestration.resources import Pipeline
from aml_compact_pipeline.release import Release

_ALL_ANSWERED, _NOT_WORSE = "every_model_answered", "not_worse"
# Both are on the leaderboard, so that it is updated even where one of them fails the run.
_CHECKS = {
    _ALL_ANSWERED: "No model dropped out when they were last asked.",
    _NOT_WORSE: "No predictor is established to be worse than the saved run that its not_worse names.",
}


def answers_asset(datasets: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @_declared(ANSWERS, [], {}, datasets)
    def asset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        """The answers of the models in raw/NAME_Models.toml, if it exists. Only what is new is asked."""
        with step(context, pipeline) as (build, lineage):
            home, release = build.home, lineage.release(pipeline.gives_settings)
            metadata: dict[str, Any] = {"release_version": release.version, "asked": 0}
            if (path := evaluation.models_path(home, build.dataset)).exists():
                allowed = build.settings.privacy.allow_remote_models
                result = evaluation.Race.of(home, release, {}, allow_remote=allowed, unattended=True).run()
                metadata |= _describe_race(result, release)
                context.log.info(str(result.spending))
            else:
                metadata["status"] = f"Nothing was asked. To rank models, write {path}."
            return lineage.result(_version(home, release), metadata, (RELEASE.name,))

    return asset


def leaderboard_asset(datasets: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    @_declared(LEADERBOARD, [ANSWERS], _CHECKS, datasets)
    def asset(context: dg.AssetExecutionContext, pipeline: Pipeline) -> dg.MaterializeResult:
        """Every saved evaluation of the current release, in tiers. It asks nothing."""
        with step(context, pipeline) as (build, lineage):
            home, release = build.home, lineage.release(pipeline.gives_settings)
            path = evaluation.models_path(home, build.dataset)
            models = evaluation.read_models(path) if path.exists() else None
            ranked = evaluation.leaderboard_of(
                home, release.split((models and models.split) or "test"), models
            )
            metadata: dict[str, Any] = {"status": f"There are no answers to rank. Write {path}."}
            if ranked:
                rows = next(iter(ranked.leaderboard.tables()))
                metadata = {
                    **describe_summary(
                        {"table": [dict(zip(rows.header, row, strict=True)) for row in rows.rows]}
                    ),
                    "verdict": " ".join(ranked.verdict),
                    "question": ranked.leaderboard.meaning,
                    "tiers": dg.MetadataValue.json(ranked.tiers),
                    "for_a_paper": dg.MetadataValue.md(ranked.to_markdown()),
                    "folder": dg.MetadataValue.path(evaluation.write_leaderboard(home, release, ranked)),
                }
            metadata |= {"release_version": release.version, "simulated": release.manifest.source.simulated}
            failed = lineage.recorded(ANSWERS).get("failed")
            held = (ranked.regressions if ranked else None) or []
            checks = [
                _check(_ALL_ANSWERED, not failed, [str(failed.value)] if failed else []),
                _check(_NOT_WORSE, not any(each.worse for each in held), [each.sentence for each in held]),
            ]
            version = digest(ranked.to_dict() if ranked else release.version)[:16]
            return lineage.result(version, metadata, (RELEASE.name, ANSWERS), checks)

    return asset


def _declared(name: str, inputs: list[str], checks: dict[str, str], datasets: dg.PartitionsDefinition) -> Any:
    return dg.asset(
        name=name,
        deps=[settings_asset(RELEASE), RELEASE.name, *inputs],
        group_name="leaderboard",
        code_version="1",
        partitions_def=datasets,
        check_specs=check_specs(name, checks, datasets),
    )


def _describe_race(result: "evaluation.RaceResult", release: Release) -> dict[str, Any]:
    spending = result.spending
    metadata = describe_summary({"models": [each.cells() for each in result.outcomes]})
    metadata |= {"asked": spending.asked, "reused": spending.reused}
    if spending.spent is not None:
        metadata["spent"] = spending.spent
    if result.failed:
        # A server's error may quote a prompt, and no row of a private ledger may go into Dagster's log.
        withheld = "It could not be asked. The step's stderr says why."
        causes = (
            f"{each.name}: {withheld if release.private else each.error}"
            for each in result.outcomes
            if each.error
        )
        metadata["failed"] = "\n".join(causes)
    return metadata


def _check(name: str, passed: bool, sentences: Iterable[str]) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(check_name=name, passed=passed, description=" ".join(sentences) or None)


def _version(home: Home, release: Release) -> str:
    folder = home.evaluations / release.dataset / release.version
    runs = {path.relative_to(folder).as_posix(): sha256(path) for path in folder.glob("**/run-*.jsonl")}
    return digest([release.version, sorted(runs.items())])[:16]
