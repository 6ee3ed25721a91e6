"""A stage's output may change only with its code version, or the cache would serve stale results."""

import base64
import gzip
import json
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest

from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.pipeline.branches import DIAGNOSIS, GOLDEN, STUDIES
from aml_compact_pipeline.pipeline.flow import FLOW
from aml_compact_pipeline_tests.small import build, make_build, simulate_small

PINS = Path(__file__).with_name("stage_outputs.json")
PAPER = (
    "features.feature_set=paper",
    "coreset.design=paper",
    "contexts.selector=two_hop",
    "contexts.format=typed",
)
REPIN = f"python -m {__package__}.test_versions"


def save_answers(home):
    """An evaluation for the diagnosis stages to read: the ensemble's verdicts, in words."""
    release = build(home)[0]
    answers = release.baselines[["case_id"]].assign(prediction=release.baselines["ensemble"])
    folder = home.evaluations / "small" / release.version / "ensemble"
    folder.mkdir(parents=True)
    answers.assign(answer="A1 paid A2.").to_json(folder / "run-1.jsonl", orient="records", lines=True)


def rounded(text):
    """Without what a processor's vector instructions change: last digits, and the layout of drawn graphs."""
    text = re.sub(r"H4sI[\w+/=]+", lambda packed: gzip.decompress(base64.b64decode(packed[0])).decode(), text)
    text = re.sub(r"<svg xmlns.*?</svg>", "", text)
    return re.sub(r"-?\d+(\.\d+(e-\d+)?|e-\d+)", lambda number: str(round(float(number[0]), 6) + 0), text)


def content(stage, output):
    """Exact on the way to a release, which must repeat byte for byte."""
    if stage not in (*STUDIES, *DIAGNOSIS):
        return output.content
    files = {
        name: exact if name.endswith(".parquet") else rounded((output.folder / name).read_text("utf-8"))
        for name, exact in output.files.items()
        if not name.endswith(".png")
    }
    return digest([files, rounded(json.dumps(output.summary))])


def outputs(home):
    save_answers(home)
    builds = {
        "default": (make_build(home, "studies.draws=5"), (*FLOW, *STUDIES, *DIAGNOSIS)),
        "paper": (make_build(home, *PAPER), FLOW),
        "golden": (make_build(home, name="golden"), GOLDEN),
    }
    found, libraries = {}, {}
    for name, (runner, stages) in builds.items():
        for stage in stages:
            output = runner.ensure(stage)
            found[f"{name} {stage.name}"] = {"key": output.key, "content": content(stage, output)[:20]}
            libraries |= output.recipe["libraries"]
    return {"platform": sys.platform, "libraries": libraries, "stages": found}


def changed_unannounced(pinned, found):
    """The stages whose recipe, code version included, is as pinned, and whose output is not."""
    return [
        name
        for name, now in found["stages"].items()
        if (then := pinned["stages"].get(name)) and then["key"] == now["key"] and then != now
    ]


def require_pinned_environment(pinned, found):
    """A skip in CI would switch the test off unseen, at the very upgrade that it is there for."""
    then, now = ({"platform": each["platform"], **each["libraries"]} for each in (pinned, found))
    changed = [
        f"{name} is {now.get(name)}, not {then.get(name)}"
        for name in sorted({*then, *now})
        if then.get(name) != now.get(name)
    ]
    if changed:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"{'; '.join(changed)}: install with constraints.txt on Linux, or run {REPIN}")


def test_no_stage_s_output_changed_under_the_same_code_version(small):
    pinned, found = json.loads(PINS.read_text()), outputs(small)
    require_pinned_environment(pinned, found)
    assert changed_unannounced(pinned, found) == [], f"raise these stages' versions, then run {REPIN}"
    assert found == pinned, f"a version, a default or the simulator changed: run {REPIN}"


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_another_library_fails_in_ci_and_skips_elsewhere(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    pinned, found = ({"platform": "linux", "libraries": {"numpy": version}} for version in ("2.0", "2.1"))
    require_pinned_environment(pinned, pinned)
    with pytest.raises(BaseException, match=r"numpy is 2\.1, not 2\.0") as stopped:
        require_pinned_environment(pinned, found)
    assert stopped.type is outcome


def test_only_a_changed_output_under_an_unchanged_key_is_a_fault():
    def pins(key, content):
        return {"stages": {"strata": {"key": key, "content": content}}}

    found = [changed_unannounced(pins(1, 1), pins(*now)) for now in ((1, 1), (1, 2), (2, 2))]
    assert found == [[], ["strata"], []]


def test_rounding_hides_last_digits_and_no_real_change():
    assert rounded("0.30000000000000004,-1e-17,12") == rounded("0.3,0.0,12")
    assert len({rounded(text) for text in ("0.3,12", "0.30001,12", "-0.3,12", "0.3,13")}) == 4


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        # As in the test. The report's advice to build again leaves out what the home's settings file gives.
        os.environ["AML_COMPACT_HOME"] = folder
        current = outputs(simulate_small(Home(Path(folder))))
    if PINS.exists() and (stale := changed_unannounced(json.loads(PINS.read_text()), current)):
        sys.exit(f"Raise the versions of these stages first: {stale}")
    PINS.write_text(json.dumps(current, indent=1) + "\n")
