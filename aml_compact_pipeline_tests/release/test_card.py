"""The card's header is what `datasets` opens a release by."""

import json
from pathlib import Path

import pytest

from aml_compact_pipeline_tests.small import build
from aml_compact_pipeline_tests.sources.made_up import amlsim, traffic


@pytest.mark.parametrize("design", ["banded", "sequential"])
def test_datasets_opens_every_split(home, tmp_path, design):
    datasets = pytest.importorskip("datasets")
    home.raw.mkdir(parents=True)
    amlsim(traffic(800)).to_csv(home.raw / "x_Trans.csv", index=False)
    release = build(home, "boosters.seeds=[1]", "boosters.trees=5", f"coreset.design={design}", name="x")[0]
    for split in ("train", "validation", "test"):
        loaded = datasets.load_dataset(str(release.folder), split=split, cache_dir=str(tmp_path / "cache"))
        cases = release.split(split).cases
        assert list(loaded["case_id"]) == list(cases["case_id"]) and set(cases) <= set(loaded.column_names)


def test_every_build_warns_that_a_header_made_data_public_and_the_release_does_not(small, cli):
    (small.raw / "small_Simulated.json").unlink()
    for _ in range(2):
        _, printed, said = cli("build", "small", "--json", "--set", "splits.illicit=0")
        assert said.count("taken for public data") == 1 and "inspect small --write-mapping" in said
    folder = Path(json.loads(printed)["release"])
    assert "public data" not in (folder / "README.md").read_text() + (folder / "manifest.json").read_text()
    assert cli("inspect", "small", "--write-mapping")[0] == 0 and (small.raw / "small_Mapping.toml").exists()
