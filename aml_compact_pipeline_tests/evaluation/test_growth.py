"""A goal that needs more cases than the release has."""

import json
import shlex
import shutil

import pytest

from aml_compact_pipeline import evaluate, load_release

MODEL, WIDTH = "stand-in/rules", 0.2


@pytest.fixture
def small(built, home):
    """This folder's conftest gives the name to a release with no raw files."""
    shutil.copytree(built.root, home.root, dirs_exist_ok=True)
    return home


@pytest.mark.slow
def test_it_makes_them_up_to_a_limit_and_every_answer_still_counts(small, release, cli):
    cases = len(release.cases)
    first = evaluate(
        "small", MODEL, name="a", until_width=WIDTH, max_cases=cases, input_price=1, output_price=1
    )
    assert not first.goal.reached and first.version == release.version

    code, out, err = cli(*shlex.split(first.goal.command)[1:], "--json")
    grown, larger = json.loads(out), load_release("small")
    assert (code, grown["goal"]["reached"], grown["version"]) == (0, True, larger.version), err
    assert (grown["reused"], grown["asked"]) == (cases, len(larger.cases) - cases) and grown["spent"] > 0
    f1 = json.loads(cli("score", "small", "a", "--json")[1])["f1"]
    assert f1 == grown["f1"] and f1["high"] - f1["low"] <= WIDTH


def test_without_the_raw_files_it_says_so_and_keeps_its_score(small, release):
    for path in small.raw.iterdir():
        path.unlink()
    result = evaluate("small", MODEL, until_width=WIDTH)
    assert result.score and not result.goal.reached and result.version == release.version
    assert "files that it was built from" in result.goal.statement
