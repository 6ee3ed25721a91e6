import shutil
from dataclasses import replace
from pathlib import Path

import dagster as dg
import yaml

from aml_compact_pipeline import load_release
from aml_compact_pipeline.orchestration import factory
from aml_compact_pipeline.pipeline.branches import GOLDEN
from aml_compact_pipeline.pipeline.flow import FLOW, every_stage
from aml_compact_pipeline_tests.orchestration.runs import materializations, run
from aml_compact_pipeline_tests.small import build, contents, simulate_small


def test_the_code_location_loads_with_its_automation_stopped():
    from aml_compact_pipeline.definitions import defs

    dg.Definitions.validate_loadable(defs)
    assert [each.default_status.value for each in (*defs.schedules, *defs.sensors)] == ["STOPPED"] * 3
    assert all(spec.description for spec in defs.resolve_all_asset_specs())


def test_every_read_is_an_edge():
    specs = {spec.key.path[0]: spec for spec in factory.make_definitions().resolve_all_asset_specs()}
    for name, stage in every_stage().items():
        settings = "golden_settings" if stage in GOLDEN else "settings"
        assert {dep.asset_key.path[0] for dep in specs[name].deps} == {settings, *stage.inputs}
        assert specs[name].code_version == str(stage.version)


def test_the_shipped_instance_takes_one_run_at_a_time(tmp_path):
    overrides = yaml.safe_load((Path(__file__).parents[2] / "dagster.yaml").read_text())
    with dg.DagsterInstance.local_temp(str(tmp_path), overrides=overrides) as instance:
        assert instance.get_concurrency_config().run_queue_config.max_concurrent_runs == 1


def test_dagster_makes_the_command_s_release_and_they_share_the_cache(small):
    result = run(overrides=["coreset.seed=5"])
    made = materializations(result)
    assert result.success
    assert set(made) == {*(stage.name for stage in FLOW), "hub_dataset"}
    assert [made[name].metadata["reused"].value for name in ("booster_scores", "coreset")] == [True, False]
    assert "Skipped" in made["hub_dataset"].metadata["status"].value
    assert {"preview", "strata_plot", "cases"} <= set(made["coreset"].metadata)
    assert "data:image/png;base64,iVBOR" in made["booster_scores"].metadata["scores_plot"].value
    checks = {check.check_name: check for check in result.get_asset_check_evaluations() if check.blocking}
    assert [checks[name].passed for stage in FLOW for name in stage.checks] == [True] * len(checks)
    assert checks["published_counts_hold"].description.startswith("Does not apply. ")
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


def test_the_schedule_asks_for_every_dataset_and_one_dataset_s_fault_fails_its_own_run(home):
    simulate_small(home, "known", rows=5000)
    defs = factory.make_definitions()
    simulate_small(home, "added", rows=5000)
    shutil.copy(home.raw / "known_Trans.csv", home.raw / "known_Trans.csv.zip")
    context = dg.build_schedule_context(repository_def=defs.get_repository_def())
    requests = defs.resolve_schedule_def("rebuild_releases").evaluate_tick(context).run_requests
    assert [request.tags["dagster/partition"] for request in requests] == ["added", "known"]
    failure = run(partition="known").get_step_failure_events()[0].step_failure_data
    assert "known_Trans.csv.zip" in failure.user_failure_data.description
