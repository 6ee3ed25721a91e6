import json
from pathlib import Path

import pytest

from aml_compact_pipeline.core.tables import read_table
from aml_compact_pipeline.release.probe import probe_cases
from aml_compact_pipeline.release.variants import render_variant


def test_show_prints_the_prompt_alone_and_draws_the_graph(cli, release):
    case = release.cases.iloc[3]
    code, out, err = cli("show", release.folder, case["case_id"])
    assert (code, out) == (0, case["prompt"] + "\n")
    assert "(target)" in Path(err.partition(" is in ")[2].strip()).read_text(encoding="utf-8")


def test_show_gives_a_variant_of_the_first_case_as_json(cli, release, tmp_path):
    shown = json.loads(
        cli("show", release.folder, "--variant", "abstention", "--out", tmp_path / "a.svg", "--json")[1]
    )
    assert shown["case_id"] == release.cases["case_id"][0] and "Uncertain" in shown["prompt"]
    assert Path(shown["picture"]).samefile(tmp_path / "a.svg")


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet", ".CSV"])
def test_prompts_writes_the_probe_in_each_format(cli, release, tmp_path, suffix):
    path = tmp_path / f"prompts{suffix}"
    code, out, _ = cli("prompts", release.folder, "--variant", "few-shot", "--probe", "--out", path, "--json")
    written, expected = read_table(path), render_variant(release, "few-shot", probe_cases(release))
    assert code == 0 and json.loads(out)["prompts"] == len(expected) < len(release.cases)
    assert written[["case_id", "prompt"]].to_numpy().tolist() == expected.to_numpy().tolist()
    assert (
        written["prompt_hash"].tolist()
        == release.cases.set_index("case_id")["prompt_hash"][written["case_id"]].tolist()
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "c0123456789abcde"], "has no case 'c0123456789abcde'"),
        (["show", "GB29NWBK6016"], "has no case ids shaped like 'xx99xxxx9999'"),
        (["show", "--out", "{folder}/a.svg"], "inside the release"),
        (["show", "--out", "a.png"], "ends in .svg"),
        (["prompts", "--out", "a.txt"], ".jsonl, .parquet or .csv"),
        (["prompts", "--out", "{folder}/data/features.parquet"], "inside the release"),
    ],
)
def test_mistakes_are_named(cli, release, arguments, cause):
    command, *rest = (argument.format(folder=release.folder) for argument in arguments)
    code, out, err = cli(command, release.folder, *rest)
    assert (code, out) == (1, "") and cause in err


def test_prompts_replaces_its_own_file_and_no_other(cli, release, tmp_path):
    path = tmp_path / "a.csv"
    assert [cli("prompts", release.folder, "--out", path)[0] for _ in range(2)] == [0, 0]
    path.write_text("case_id,prediction\nc1,1\n")
    assert "something else" in cli("prompts", release.folder, "--out", path)[2]
    assert path.read_text() == "case_id,prediction\nc1,1\n"
