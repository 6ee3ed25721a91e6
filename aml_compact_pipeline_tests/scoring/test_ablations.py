"""Answers from releases that share their cases, and the command for answers that a new build left behind."""

import shlex
import shutil

import pytest

from aml_compact_pipeline import UserError
from aml_compact_pipeline.scoring.api import compare, score
from aml_compact_pipeline_tests.scoring.made_up import answer, save_evaluation


@pytest.fixture
def two(home, partition):
    """An earlier release and the latest, which words its graphs otherwise, each with a saved evaluation."""
    made = []
    for wording, recall in (("Euro", 0.9), ("Yen", 0.3)):
        release = partition.release(home, wording)
        run = answer(release.cases, partition.flags(recall, 0.3))
        made.append((release, save_evaluation(home, release, "model", run) / "run-1.jsonl"))
    return made


def test_files_and_saved_names_are_paired_across_versions(cli, two, partition):
    (old, old_file), (new, new_file) = two
    by_file = compare("made", {"before": old_file, "after": new_file})
    by_name = compare("made", [f"before=model@{old.version}", "after=model"])
    same_release = {
        name: answer(new.cases, partition.flags(recall, 0.3))
        for name, recall in (("before", 0.9), ("after", 0.3))
    }
    assert by_file.differences == by_name.differences == compare(new, same_release).differences
    assert by_file.differences[0].established
    assert [each.ablation and each.ablation.version for each in by_name.predictors] == [old.version, None]
    text = cli("compare", "made", "model", f"model@{old.version}")[1]
    assert f"answered version {old.version}, which has the same cases, contexts.wording=Euro." in text


def test_each_file_is_checked_against_its_own_release(two, partition, tmp_path):
    (old, old_file), (new, new_file) = two
    with pytest.raises(UserError, match="prompt_hash"):
        compare(new, {"mixed": [old_file, new_file], "after": new_file})
    spliced = answer(old.cases, partition.label)
    spliced.loc[:5, "prompt_hash"] = new.cases["prompt_hash"][:6]
    with pytest.raises(UserError, match="another prompt was answered"):
        compare(new, {"spliced": spliced, "after": new_file})
    elsewhere = shutil.move(old.folder, tmp_path / "elsewhere")
    with pytest.raises(UserError, match="another prompt was answered"):
        compare(new, {"before": old_file, "after": new_file})
    assert (
        compare(new, {"before": old_file, "after": new_file}, ablations=[elsewhere])
        .differences[0]
        .established
    )


def test_a_refusal_gives_the_command_that_scores_the_earlier_answers(cli, home, two, partition):
    (old, old_file), (new, _) = two
    expected = cli("score", old.folder, old_file)[1]
    shutil.rmtree(home.evaluations / "made" / new.version)
    for draw in ({"wording": "Yen"}, {"seed": 1}):
        partition.release(home, **draw)
        refusals = [cli("score", "made", given) for given in (old_file, "model")]
        if "seed" in draw:
            refusals.append(cli("compare", "made", "model", "--baseline", "ensemble"))
            assert "cannot be paired" in refusals[-1][2]
        for code, _, error in refusals:
            assert code == 1 and cli(*shlex.split(error.partition("run: aml-compact")[2]))[1] == expected


def test_a_name_that_is_ambiguous_or_unfinished_says_so(home, two, partition):
    (old, old_file), _ = two
    third = partition.release(home, "Rupee")
    with pytest.raises(UserError, match=f"'model@{old.version}'"):
        score(third, "model")
    (home.evaluations / "made" / third.version / "trial").mkdir(parents=True)
    shutil.copy(old_file, home.evaluations / "made" / third.version / "trial" / "partial-run-1.jsonl")
    with pytest.raises(UserError, match="did not finish"):
        score(third, "trial")
