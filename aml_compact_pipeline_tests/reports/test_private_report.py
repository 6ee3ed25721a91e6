"""A private ledger's page holds no case, answer or replay unless it is asked for."""

import base64
import gzip
import re
from dataclasses import replace

import pytest

from aml_compact_pipeline import report
from aml_compact_pipeline.core.stage import Task
from aml_compact_pipeline.reports import stages
from aml_compact_pipeline_tests.release.with_ledger import released_with_ledger


@pytest.fixture(scope="module")
def private(built):
    release = released_with_ledger(built)
    source = release.manifest.source.model_copy(update={"private": True})
    return replace(release, manifest=release.manifest.model_copy(update={"source": source}))


def traces_in(path):
    page = path.read_text()
    packed = (gzip.decompress(base64.b64decode(each)).decode() for each in re.findall(r"H4sI[\w+/=]+", page))
    whole = page + "".join(packed)
    return [bool(re.search(trace, whole)) for trace in (r"\bc[0-9a-f]{15}\b", r"\[TARGET\]", "Zq", '"steps"')]


@pytest.mark.parametrize("asked", [None, 2])
def test_the_page(private, tmp_path, asked):
    answers = private.cases[["case_id"]].assign(prediction=1, answer="Zq paid 12. Conclusion: Suspicious")
    page = report(private, {"mine": answers}, tmp_path / "r.html", max_cases=asked)
    assert traces_in(page.path) == [bool(asked)] * 4


def test_the_asset(private, home, tmp_path, monkeypatch):
    monkeypatch.setattr(stages, "release_of", lambda task: private)
    stages.STAGES[-1].run(Task(home, "small", None, {}, tmp_path))
    assert not any(traces_in(tmp_path / "report.html"))
