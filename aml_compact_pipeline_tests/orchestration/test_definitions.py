from dataclasses import replace

import dagster as dg
import pytest

from aml_compact_pipeline import load_release
from aml_compact_pipeline.orchestration import factory
from aml_compact_pipeline.pipeline.flow import FLOW, GOLDEN
from aml_compact_pipeline_tests.small import build, contents, simulate_small


def run(job="build_release", partition="small", **config):
    return (
        factory.make_definitions()
        .resolve_job_def(job)
        .execute_in_process(
            {"resources": {"pipeline": {"config": config}}}, partition_key=partition, raise_on_error=False
        )
    )


def materializations(result):
    events = result.get_asset_materialization_events()
    return {event.asset_key.to_user_string(): event.materialization for event in events}


def test_the_code_location_loads_with_its_automation_stopped():
    from aml_compact_pipeline.definitions import defs

    dg.Definitions.validate_loadable(defs)
    assert [each.default_status.value for each in (*defs.schedules, *defs.sensors)] == ["STOPPED"] * 2
    assert all(spec.code_version and spec.description for spec in defs.resolve_all_asset_specs())


def test_dagster_makes_the_command_s_release_and_they_share_the_cache(small):
    result = run(overrides=["coreset.seed=5"])
    made = materializations(result)
    assert result.success
    assert set(made) == {*(stage.name for stage in FLOW), "hub_dataset"}
    assert [made[name].metadata["reused"].value for name in ("booster_scores", "coreset")] == [True, False]
    assert "Skipped" in made["hub_dataset"].metadata["status"].value
    assert {"preview", "strata_plot", "cases"} <= set(made["coreset"].metadata)
    assert [check.passed for check in result.get_asset_check_evaluations()] == [True] * 5
    version = made["coreset"].tags["dagster/data_version"]
    assert (small.work / "small" / "coreset" / version).is_dir()

    through_dagster = contents(load_release("small").folder)
    release, ran = build(small, "coreset.seed=5")
    assert (ran, contents(release.folder)) == ([], through_dagster)


def test_a_failed_check_blocks_the_release(small, monkeypatch):
    flow = [replace(s, checks={"broken": lambda task: "Wrong."}) if s.name == "coreset" else s for s in FLOW]
    monkeypatch.setattr(factory, "FLOW", flow)
    before = contents(small.releases)
    result = run(overrides=["coreset.seed=5"])
    assert not result.success
    assert list(materializations(result))[-1] == "coreset"
    assert contents(small.releases) == before


def test_a_user_s_mistake_is_the_failure_s_description(small):
    failure = run(overrides=["coreset.sed=5"]).get_step_failure_events()[0].step_failure_data
    assert "Did you mean coreset.seed" in failure.user_failure_data.description


def test_a_configured_run_publishes_and_logs_no_token(small, hub, release):
    result = run(overrides=["hub.repo=team/cases"])
    assert list(hub.repos["team/cases"].tags) == [f"small-{release.version}"]
    assert "hf_planted_secret" not in repr(result.all_events) + repr(result.dagster_run)


def test_the_golden_job_passes_its_checks_and_releases():
    result = run("build_golden", partition=None)
    checks = result.get_asset_check_evaluations()
    assert [check.passed for check in checks] == [True] * sum(len(stage.checks) for stage in GOLDEN)
    assert load_release("golden").manifest.kind == "golden"


@pytest.mark.parametrize("job", ["diagnose_answers", pytest.param("run_studies", marks=pytest.mark.slow)])
def test_the_other_jobs_run(small, job):
    assert run(job).success


def test_the_schedule_asks_for_every_dataset_even_one_added_since_loading(home):
    defs = factory.make_definitions()
    simulate_small(home, "added", rows=5000)
    context = dg.build_schedule_context(repository_def=defs.get_repository_def())
    requests = defs.resolve_schedule_def("rebuild_releases").evaluate_tick(context).run_requests
    assert [request.tags["dagster/partition"] for request in requests] == ["added"]
