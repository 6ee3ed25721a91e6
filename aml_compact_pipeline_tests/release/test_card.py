"""The card's header is what `datasets` opens a release by."""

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
