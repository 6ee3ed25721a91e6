import json
import shutil
from dataclasses import replace

from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.pipeline import libraries, reproduce
from aml_compact_pipeline.pipeline.settings import load_settings
from aml_compact_pipeline_tests.small import build, contents


def test_a_release_is_reproduced_from_its_manifest_and_raw_files_alone(small, home, cli, tmp_path):
    release = build(small, "coreset.seed=5", "partitions.method=time")[0]
    shutil.rmtree(small.work)
    (small.raw / "small_Settings.toml").unlink()
    small.raw.rename(tmp_path / "elsewhere")
    before = contents(small.releases)
    code, out, err = cli("reproduce", release.folder, "--raw", tmp_path / "elsewhere", "--json")
    assert code == 0, err
    assert (json.loads(out)["reproduced"], json.loads(out)["files"]) == (True, [])
    assert contents(small.releases) == before
    assert not any(contents(small.work).values())


def test_a_changed_or_absent_input_is_named(small, cli):
    path = small.raw / "small_Patterns.txt"
    path.write_bytes(path.read_bytes() + b"\n")
    code, out, err = cli("reproduce", "small", "--json")
    assert (code, json.loads(out)["input"]) == (1, "patterns")
    assert "small_Patterns.txt differs" in err
    path.unlink()
    assert "built with a patterns file" in cli("reproduce", "small")[2]


def test_the_first_stage_that_differs_and_the_changed_library_are_named(small, cli, monkeypatch):
    def other_draw(task):
        other = load_settings(small, "small", overrides=["coreset.seed=9"])
        return stage.run(replace(task, settings=Declared(other, stage.settings)))

    stage, version = reproduce.FLOW[5], libraries.version
    flow = [replace(each, run=other_draw) if each is stage else each for each in reproduce.FLOW]
    monkeypatch.setattr(reproduce, "FLOW", flow)
    monkeypatch.setattr(libraries, "version", lambda name: "0.0" if name == "pandas" else version(name))
    code, out, err = cli("reproduce", "small", "--json")
    assert (code, json.loads(out)["stage"]) == (1, "coreset")
    assert f"version of pandas was {version('pandas')}, and is now 0.0" in err


def test_a_changed_setting_is_named(small, cli):
    assert (
        "setting coreset.seed was 0, and is now 5" in cli("reproduce", "small", "--set", "coreset.seed=5")[2]
    )


def test_diff_counts_what_changed_and_which_answers_apply(small, release, cli):
    larger = build(small, "coreset.benign_ratio=3")[0]
    result = json.loads(cli("diff", release.folder, larger.folder, "--json")[1])
    added = len(larger.cases) - len(release.cases)
    weights = larger.cases.set_index("case_id")["ht_weight"][release.cases["case_id"]].to_numpy()
    assert result["settings"] == {"coreset.benign_ratio": {"a": 2, "b": 3}}
    assert result["cases"]["weight_changed"] == (weights != release.cases["ht_weight"]).sum() > 0
    assert (result["cases"]["added"], result["cases"]["removed"]) == (added, 0)
    assert (result["answers"]["still_apply"], result["answers"]["to_ask"]) == (len(release.cases), added)

    retyped = build(small, "contexts.format=typed")[0]
    out = cli("diff", release.folder, retyped.folder)[1]
    assert "contexts.format" in out
    assert "still apply to 0 of" in out
    assert "no few-shot answer" not in cli("diff", release.folder, release.folder)[1]
