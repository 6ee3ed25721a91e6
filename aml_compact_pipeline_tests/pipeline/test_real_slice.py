"""The whole flow on real AMLworld rows."""

import shutil

import pandas as pd
import pytest

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.pipeline.settings import combine
from aml_compact_pipeline.sampling import published
from aml_compact_pipeline.sources.checksums import ORIGINALS
from aml_compact_pipeline_tests.small import build, contents


def build_slice(root, shared_data, **options):
    shutil.copytree(shared_data / "amlworld", root / "raw")
    (root / "raw").chmod(0o755)
    return build(Home(root), name="HI-Slice", **options)[0]


def check_known_counts(release, least_precision):
    cases, source = release.cases, release.manifest.source
    assert (source.pattern_rows, source.unmatched_pattern_rows, source.simulated) == (3209, 0, False)
    assert (cases["label"].sum(), cases["typology"].count()) == (1782, 1329)
    assert cases["ht_weight"].sum() == pytest.approx(7319)
    assert release.manifest.facts.booster_scores.test_average_precision >= least_precision
    assert "cdla-sharing-1.0" in (release.folder / "README.md").read_text()


@pytest.mark.slow
def test_the_papers_preset_gives_the_slices_known_counts(shared_data, tmp_path):
    check_known_counts(build_slice(tmp_path, shared_data, preset="paper"), least_precision=0.92)


@pytest.mark.slow
def test_one_thread_and_two_give_the_same_bytes(shared_data, tmp_path, monkeypatch):
    releases = []
    for threads in "12":
        monkeypatch.setenv("AML_COMPACT_THREADS", threads)
        releases.append(build_slice(tmp_path / threads, shared_data))
    assert contents(releases[0].folder) == contents(releases[1].folder)


@pytest.mark.parametrize(
    ("name", "rows", "illicit", "typed"), [("HI-Small", 1015669, 1251, 791), ("LI-Small", 1384810, 756, 174)]
)
def test_the_original_files_must_give_the_published_counts(name, rows, illicit, typed):
    settings = combine([{"partitions": {"method": "file"}, "coreset": {"design": "paper"}}])
    paper = Declared(settings, ["partitions", "coreset"])
    cases = pd.DataFrame(
        {
            "label": [1] * illicit + [0] * 2 * illicit,
            "typology": ["cycle"] * typed + [None] * (3 * illicit - typed),
            "ht_weight": [1] * illicit + [(rows - illicit) / (2 * illicit)] * 2 * illicit,
        }
    )
    assert published.differences_from_paper(ORIGINALS[name], paper, cases) is None
    assert f"illicit={illicit - 1}" in published.differences_from_paper(ORIGINALS[name], paper, cases[1:])
    assert published.differences_from_paper({"transactions": "other"}, paper, cases[1:]) is None
