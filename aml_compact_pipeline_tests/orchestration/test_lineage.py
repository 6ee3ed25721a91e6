"""What the UI shows after a sequence of runs, as judged by the code that serves the UI."""

import random
import shutil
from dataclasses import replace

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from aml_compact_pipeline import load_release
from aml_compact_pipeline.orchestration import factory, record
from aml_compact_pipeline.pipeline import build as runner
from aml_compact_pipeline.pipeline.branches import DIAGNOSIS, GOLDEN
from aml_compact_pipeline.pipeline.flow import FLOW, stage_named
from aml_compact_pipeline_tests.orchestration import runs
from aml_compact_pipeline_tests.small import build, make_build

NAMES = [stage.name for stage in FLOW]
RATIO = "coreset.benign_ratio=4"


class UI:
    def __init__(self, instance):
        self.instance = instance

    def run(self, *arguments, **options):
        return runs.run(*arguments, instance=self.instance, **options)

    def shown(self, name, dataset="small"):
        asked = dg.AssetRecordsFilter(dg.AssetKey(name), dataset and [dataset])
        return self.instance.fetch_materializations(asked, limit=1).records[0].asset_materialization

    def marked(self, status, dataset="small"):
        graph = factory.make_definitions().resolve_asset_graph()
        resolver = CachingStaleStatusResolver(self.instance, graph, LoadingContextForTest(self.instance))
        keys = [
            key for key in graph.materializable_asset_keys if graph.get(key).is_partitioned == bool(dataset)
        ]
        return {key.path[0] for key in keys if resolver.get_status(key, dataset).value == status}

    def warned(self):
        """The assets that the graph shows as out of date."""
        known = self.marked("FRESH") | self.marked("STALE")
        return {name for name in known if "FAILED" in self.check(name, "up_to_date")}

    def check(self, asset, name):
        """The datasets in each state."""
        key = dg.AssetCheckKey(dg.AssetKey(asset), name)
        datasets = factory.make_definitions().resolve_asset_graph().get(key).partitions_def
        state = self.instance.event_log_storage.get_asset_check_state([(key, datasets)])[key]
        found = {
            status.value: list(each.value.get_partition_keys()) for status, each in state.subsets.items()
        }
        return {status: names for status, names in found.items() if names}


@pytest.fixture
def ui():
    with dg.DagsterInstance.ephemeral() as instance:
        yield UI(instance)


def test_materializing_only_the_release_records_what_was_remade_with_its_checks(small, ui):
    ui.run()
    before = ui.shown("coreset").metadata["cases"].value
    result = ui.run(only=["release"], overrides=[RATIO])
    cases = len(load_release("small").cases)
    assert [ui.shown(name).metadata["cases"].value for name in ("coreset", "release")] == [cases] * 2
    assert cases > before
    checked = {check.check_name for check in result.get_asset_check_evaluations() if check.passed}
    assert checked >= {name for stage in FLOW for name in stage.checks}
    assert ui.check("coreset", "weights_sum_to_population") == {"SUCCEEDED": ["small"]}
    assert (ui.marked("FRESH"), ui.marked("STALE")) == (set(NAMES), {"hub_dataset"})


def test_all_that_a_change_outdates_is_stale_however_far_down_and_nothing_else_is(small, ui):
    ui.run()
    ui.run("diagnose_answers", only=["trace_audit"])
    everything = {*NAMES, "hub_dataset", "trace_audit"}
    assert list(runs.materializations(ui.run(only=["strata"], overrides=["studies.draws=3"]))) == ["strata"]
    assert ui.marked("FRESH") == everything

    for draws in (2, 3):
        ui.run("run_studies", only=["naive_study"], overrides=[f"studies.draws={draws}"])
    assert ui.marked("FRESH") == {*everything, "naive_study"}

    ui.run(only=["partitions"], overrides=["contexts.token_budget=700", "studies.draws=3"])
    assert ui.marked("STALE") == {"contexts", "prompts", "splits", "release", "hub_dataset", "trace_audit"}
    assert ui.warned() == ui.marked("STALE")
    assert ui.check("coreset", "weights_sum_to_population") == {"SUCCEEDED": ["small"]}

    with (small.raw / "small_Trans.csv").open("r+") as file:
        file.truncate(len("".join(file.readlines()[:-1])))
    ui.run(only=["transactions"])
    assert ui.marked("FRESH") == {"transactions"}


def test_a_run_that_fails_half_way_leaves_the_rest_stale(small, ui):
    ui.run()
    assert not ui.run(only=["release"], overrides=[RATIO, "contexts.token_budget=1"]).success
    assert ui.marked("STALE") == ui.warned() == {"contexts", "prompts", "splits", "release", "hub_dataset"}
    assert ui.check("prompts", "target_marked_once") == {"SUCCEEDED": ["small"]}
    assert not ui.run(overrides=[RATIO, "contexts.token_budget=1"]).success
    assert ui.check("coreset", "weights_sum_to_population") == {"SUCCEEDED": ["small"]}
    assert ui.check("prompts", "target_marked_once") == {"SKIPPED": ["small"]}


def test_a_failed_check_of_an_unselected_asset_is_recorded_and_blocks(small, ui, monkeypatch):
    broken = replace(stage_named("coreset"), checks={"weights_sum_to_population": lambda task: "Wrong."})
    monkeypatch.setattr(record, "FLOW", [broken if stage.name == "coreset" else stage for stage in FLOW])
    for _ in range(2):
        assert not ui.run(only=["contexts"]).success
    assert ui.check("coreset", "weights_sum_to_population") == {"FAILED": ["small"]}
    assert "contexts" in ui.marked("MISSING")


def test_a_broken_dataset_leaves_another_s_checks_as_they_were(small, ui):
    (small.raw / "broken_Trans.csv").write_text("not,a,ledger\n1,2,3\n")
    assert [ui.run(partition=name).success for name in ("small", "broken")] == [True, False]
    assert ui.check("prompts", "target_marked_once") == {"SUCCEEDED": ["small"], "SKIPPED": ["broken"]}
    assert ui.marked("STALE") == set()


def test_a_reused_stage_s_warning_is_a_failed_check_that_blocks_nothing(small, ui, monkeypatch):
    monkeypatch.setattr(runner.Output, "warnings", ["It looks odd."])
    result = ui.run(only=["partitions", "graph_features"])
    key = dg.AssetCheckKey(dg.AssetKey("partitions"), "no_warnings")
    found = {check.asset_check_key: check for check in result.get_asset_check_evaluations()}[key]
    assert (found.passed, found.severity.value, found.description) == (False, "WARN", "It looks odd.")
    assert result.success


def test_the_diagnosis_describes_the_release_that_commands_open(small, ui, release):
    def diagnosed(**config):
        made = runs.materializations(ui.run("diagnose_answers", only=["trace_audit"], **config))
        version = made["trace_audit"].metadata["release_version"].value
        assert version == ui.shown("release").metadata["version"].value == load_release("small").version
        return version

    other = build(small, RATIO)[0].version
    assert diagnosed() == other != release.version
    ui.run(only=["release"])
    assert "trace_audit" in ui.marked("STALE")
    assert diagnosed() == release.version
    assert diagnosed(overrides=[RATIO]) == other
    build(small)
    assert diagnosed() == release.version
    assert ui.marked("STALE") == ui.warned() == set()


def test_a_build_on_the_command_line_becomes_the_one_that_is_shown(small, cli, tmp_path):
    (tmp_path / "dagster").mkdir()
    with dg.DagsterInstance.from_config(str(tmp_path / "dagster")) as instance:
        ui = UI(instance)
        ui.run()
        assert cli("build", "small", "--set", RATIO)[0] == 0
        other = load_release("small")
        assert ui.shown("release").metadata["version"].value == other.version
        assert ui.shown("coreset").metadata["cases"].value == len(other.cases)
        assert (ui.marked("FRESH"), ui.marked("STALE")) == (set(NAMES), {"hub_dataset"})
        assert ui.warned() == {"hub_dataset"}
    shutil.rmtree(tmp_path / "dagster")
    assert cli("build", "small")[0] == 0
    assert not (tmp_path / "dagster").exists()


def test_an_asset_whose_output_was_cleaned_away_is_out_of_date_under_another_build(small, ui):
    ui.run()
    other = build(small, RATIO)[0]
    shutil.rmtree(small.work / "small" / "coreset")
    ui.run("diagnose_answers", only=["trace_audit"])
    assert ui.shown("release").metadata["version"].value == other.version
    assert ui.warned() == {"coreset", "hub_dataset"}


def test_the_golden_assets_are_fresh_after_a_run_and_go_stale_together(ui):
    ui.run("build_golden", None)
    assert ui.marked("FRESH", None) == {stage.name for stage in GOLDEN}
    ui.run("build_golden", None, only=["golden_cases"], overrides=["golden.version=v1.1"])
    assert ui.marked("STALE", None) == {stage.name for stage in GOLDEN[1:]}


@pytest.mark.slow
def test_after_any_run_every_fresh_asset_is_what_that_run_s_settings_give(small, ui):
    rng = random.Random(0)
    options = [RATIO, "coreset.design=paper", "boosters.trees=6", "contexts.token_budget=700"]
    studies = [stage.name for stage in record.STUDIES[:2]]
    jobs = {"build_release": NAMES, "run_studies": studies, "diagnose_answers": ["trace_audit"]}
    for _ in range(30):
        job = rng.choice(["build_release", *jobs])
        overrides = ["studies.draws=3", *rng.sample(options, rng.randint(0, 2))]
        only = rng.sample(jobs[job], rng.randint(1, min(3, len(jobs[job]))))
        assert ui.run(job, only=only, overrides=overrides).success
        expected, fresh = make_build(small, *overrides), ui.marked("FRESH")
        assert fresh >= set(only)
        for name in fresh:
            if stage_named(name) in DIAGNOSIS:
                version = expected.ensure("release").summary["version"]
                assert ui.shown(name).metadata["release_version"].value == version
            else:
                assert ui.shown(name).tags["dagster/data_version"] == expected.ensure(name).key
