"""The leaderboard as assets."""

import json

import dagster as dg

from aml_compact_pipeline.orchestration import factory
from aml_compact_pipeline_tests.orchestration.runs import materializations, run

MODELS = '[models.rules]\nmodel = "stand-in/rules"\n[models.large]\nmodel = "stand-in/large"\n'


def update(home, text, instance=None):
    (home.raw / "small_Models.toml").write_text(text)
    return run("update_leaderboard", instance=instance)


def checks(result):
    return {each.check_name: each.passed for each in result.get_asset_check_evaluations()}


def tick():
    defs = factory.make_definitions()
    schedule = defs.resolve_schedule_def("update_leaderboards")
    assert schedule.default_status == dg.DefaultScheduleStatus.STOPPED
    return schedule.evaluate_tick(dg.build_schedule_context(repository_def=defs.get_repository_def()))


def test_it_asks_nothing_without_a_file_and_then_only_what_is_new(small, cli):
    instance = dg.DagsterInstance.ephemeral()
    assert run("update_leaderboard", instance=instance).success and not small.evaluations.exists()
    assert not tick().run_requests
    first, second = (materializations(update(small, MODELS, instance)) for _ in range(2))
    assert first["answers"].metadata["asked"].value > 0 == second["answers"].metadata["asked"].value
    assert first["answers"].tags["dagster/data_version"] == second["answers"].tags["dagster/data_version"]
    shown, compared = (
        second["leaderboard"].metadata,
        json.loads(cli("compare", "small", "--all", "--json")[1]),
    )
    assert shown["tiers"].value == compared["tiers"]
    assert {"rules", "large"} <= {record.data["Predictor"] for record in shown["table"].records}
    assert json.loads((small.evaluations / "small" / "leaderboard.json").read_text()) == compared
    assert [request.partition_key for request in tick().run_requests] == ["small"]


def test_a_model_elsewhere_needs_a_limit_before_anything_is_asked(small):
    result = update(
        small, MODELS + '[models.far]\nmodel = "openai-api/far/x"\nbase_url = "https://models.invalid"'
    )
    [failure] = result.get_step_failure_events()
    assert "max_cases, or max_cost" in failure.event_specific_data.error.message
    assert not small.evaluations.exists()


def test_a_model_that_drops_out_or_got_worse_fails_the_run_after_the_table_is_updated(small, release):
    perfect = release.cases[["case_id"]].assign(prediction=release.cases["label"])
    perfect.to_csv(small.raw / "saved.csv", index=False)
    result = update(small, MODELS + 'not_worse = "saved.csv"\n[models.none]\nmodel = "stand-in/none"')
    assert not result.success and "table" in materializations(result)["leaderboard"].metadata
    failed = {name for name, passed in checks(result).items() if not passed}
    assert failed == {"every_model_answered", "not_worse"}


def test_a_changed_setting_marks_both_assets_as_out_of_date(small):
    instance = dg.DagsterInstance.ephemeral()
    assert run("update_leaderboard", instance=instance).success
    later = run(only=["partitions"], instance=instance, overrides=["coreset.seed=5"])
    stale = {each.asset_key.path[0] for each in later.get_asset_check_evaluations() if not each.passed}
    assert later.success and {"answers", "leaderboard"} <= stale
