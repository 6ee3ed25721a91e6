"""The gate that a release states, and the larger release that a run may need."""

import numpy as np
import pandas as pd
import pytest

import aml_compact_pipeline as aml
from aml_compact_pipeline import UserError, load_release
from aml_compact_pipeline.estimation import describe_sample
from aml_compact_pipeline.orchestration.resources import Pipeline
from aml_compact_pipeline.pipeline import load_settings, more_cases, reason_to_leave, with_growth
from aml_compact_pipeline.release import gate_named, question_of
from aml_compact_pipeline_tests.small import build, make_build


def test_the_release_states_what_its_gate_and_the_boosters_score_behind_it(release, built):
    (path,) = (built.work / "small" / "booster_scores").glob("*/scores.parquet")
    rows, gate = pd.read_parquet(path), release.gate
    behind = rows.nlargest(round(gate.share * len(rows)), "score")
    question = question_of(release, release.cases, describe_sample(release.cases), gate)
    flagged = {"flag_everything": behind, "ensemble": behind[behind["score"] >= release.manifest.threshold]}
    for name, each in flagged.items():
        assert gate.exact[name]["f1"] == pytest.approx(
            2 * each["label"].sum() / (len(each) + rows["label"].sum())
        )
    for name, answers in (
        ("flag_everything", question.everything),
        ("ensemble", question.answers(release.baselines["ensemble"].to_numpy(), baseline="ensemble")),
    ):
        f1 = question.estimate(answers).f1
        assert f1.low == pytest.approx(gate.exact[name]["f1"]) == f1.high
    assert release.design.name == "staged" and gate.title in (release.folder / "README.md").read_text()


def test_a_gate_is_named_as_users_type_it(release):
    share = release.gate.share
    assert gate_named(release, f" {100 * share:g}% ") is gate_named(release, str(share)) is release.gate
    assert gate_named(release, "0.25").share == 0.25
    for word, message in (("Alerts", "record no alerts"), ("5", "is the top 1%"), ("most", "is the top 1%")):
        with pytest.raises(UserError, match=message):
            gate_named(release, word)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["coreset.gate=alerts"], "no test row has an alert"),
        (["coreset.illicit=5", "coreset.grown=1"], "by banded"),
    ],
)
def test_settings_that_cannot_hold_are_refused(small, settings, message):
    with pytest.raises(UserError, match=message):
        make_build(small, *settings).ensure("coreset")


def test_more_cases_keep_every_prompt_and_outlast_a_plain_build(small, release):
    larger = more_cases(release, small)
    kept = larger.cases.set_index("case_id").loc[release.cases["case_id"]]
    assert np.array_equal(kept["prompt"], release.cases["prompt"]) and len(larger.cases) > len(kept)
    assert larger.cases["look"].nlargest(len(larger.cases) - len(kept)).min() > kept["look"].max()
    assert load_release("small", small).version == larger.version and reason_to_leave(small, "small") is None
    assert aml.build("small").version == Pipeline().build("run", "small").ensure("release").summary["version"]
    assert load_release("small", small).version == larger.version

    def grown(*overrides):
        return with_growth(small, "small", load_settings(small, "small", overrides=overrides)).coreset.grown

    assert (grown(), grown("coreset.grown=0"), grown("coreset.design=banded")) == (1, 0, 0)
    (path,) = small.raw.glob("small_Trans*")
    path.write_bytes(path.read_bytes().rsplit(b"\n", 2)[0])
    assert grown() == 0


def test_more_cases_need_the_same_raw_files(small, release):
    (path,) = small.raw.glob("small_Trans*")
    path.write_bytes(path.read_bytes().rsplit(b"\n", 2)[0])
    with pytest.raises(UserError, match=r"cannot be given more cases.*differs"):
        more_cases(release, small)
    path.unlink()
    with pytest.raises(UserError, match="needs the files that it was built from"):
        more_cases(release, small)
    assert load_release("small", small).version == release.version


@pytest.mark.slow
def test_a_design_of_fixed_size_does_not_grow_and_still_has_its_gate_counted(small):
    release, _ = build(small, "coreset.design=banded", "coreset.gate=0.2")
    question = question_of(release, release.cases, describe_sample(release.cases), 0.2)
    assert release.gate.chosen_by == "setting" and question.counted
    with pytest.raises(UserError, match="has a fixed size"):
        more_cases(release, small)
