"""A run that nobody started keeps a release that was built with other settings."""

import dagster as dg

from aml_compact_pipeline import load_release
from aml_compact_pipeline.orchestration import automation, factory
from aml_compact_pipeline_tests.small import SETTINGS, build


def ticks(monkeypatch):
    """What the schedule and the sensor ask for, once the files are still."""
    monkeypatch.setattr(automation, "QUIET_SECONDS", 0)
    defs = factory.make_definitions()
    given = {"repository_def": defs.get_repository_def(), "instance": dg.DagsterInstance.ephemeral()}
    nightly = defs.resolve_schedule_def("rebuild_releases").evaluate_tick(dg.build_schedule_context(**given))
    look = defs.resolve_sensor_def("raw_files_changed").evaluate_tick
    cursor = look(dg.build_sensor_context(**given)).cursor
    return nightly, look(dg.build_sensor_context(cursor=cursor, **given))


def test_a_release_with_settings_of_its_own_stays_until_the_file_gives_them(small, monkeypatch):
    # A release that has no such record is judged by its settings.
    (small.releases / "small" / ".from_settings_file").unlink()
    queued = [tick.run_requests[0] for tick in ticks(monkeypatch)]
    own = build(small, "coreset.seed=5")[0]
    for tick in ticks(monkeypatch):
        assert not tick.run_requests and "coreset.seed=5" in tick.skip_message
    job = factory.make_definitions().resolve_job_def("build_release")
    for request in queued:
        assert not job.execute_in_process(
            tags=request.tags, partition_key="small", raise_on_error=False
        ).success
    assert load_release("small").version == own.version

    (small.raw / "small_Settings.toml").write_text(SETTINGS.replace("[coreset]", "[coreset]\nseed = 5"))
    assert all(tick.run_requests for tick in ticks(monkeypatch))


def test_a_release_that_came_from_the_settings_file_follows_a_change_to_it(small, monkeypatch):
    (small.raw / "small_Settings.toml").write_text(SETTINGS.replace("benign_ratio = 2", ""))
    assert all(tick.run_requests for tick in ticks(monkeypatch))
    # The release records the ratio in force, where the file gives none.
    assert build(small)[0].version == (small.releases / "small" / ".from_settings_file").read_text()
