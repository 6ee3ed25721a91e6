import json
import random
import shutil

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import DatasetCard

from aml_compact_pipeline import UserError, load_release
from aml_compact_pipeline.contexts import TARGET_MARK
from aml_compact_pipeline.core.schemas import CASES
from aml_compact_pipeline.release.card import render_card
from aml_compact_pipeline.sampling import invariants
from aml_compact_pipeline_tests.small import build, contents, write_release


def test_the_cases_agree_with_the_raw_file(release, built):
    raw = pd.read_csv(built.raw / "small_Trans.csv")
    test, cases = raw.iloc[int(0.8 * len(raw)) :], release.cases
    assert list(cases.columns) == [*CASES.names, "look", "score_rank", "attempt", "party"]
    assert set(cases["row"][cases["label"] == 1]) == set(test.index[test["Is Laundering"] == 1])
    assert list(cases["label"]) == list(test["Is Laundering"][cases["row"]])
    assert cases["ht_weight"].sum() == pytest.approx(len(test))
    targets = release.transfers.query("is_target").set_index("case_id").loc[cases["case_id"]]
    assert list(targets["amount"]) == pytest.approx(list(test["Amount Paid"][cases["row"]]))
    features = release.features.set_index("case_id").loc[cases["case_id"]]
    assert list(features["amount_paid"]) == pytest.approx(list(targets["amount"]), rel=1e-6)
    assert release.demonstrations["row"].max() < int(0.6 * len(raw))


def test_neither_order_nor_id_follows_the_row_or_the_label(release):
    cases = release.cases.assign(position=range(len(release.cases)), id=release.cases["case_id"].rank())
    correlations = cases[["position", "id", "row", "label"]].corr("spearman").iloc[:2, 2:]
    assert correlations.abs().max(axis=None) < 3.5 / np.sqrt(len(cases))


def test_a_larger_budget_keeps_each_id_and_prompt_and_another_dataset_shares_no_id(small, release, cli):
    larger = build(small, "coreset.benign_ratio=3")[0]
    kept = ["case_id", "row", "prompt_hash"]
    assert len(release.cases[kept].merge(larger.cases[kept])) == len(release.cases) < len(larger.cases)
    for path in small.raw.glob("small_*"):
        shutil.copy(path, path.with_name(path.name.replace("small", "twin")))
    twin = build(small, name="twin")[0]
    assert set(twin.cases["row"]) == set(release.cases["row"])
    assert set(twin.cases["case_id"]).isdisjoint(release.cases["case_id"])


def test_the_boosters_exact_figures_are_those_of_the_whole_partition(release, built):
    from sklearn.metrics import f1_score

    scores = pd.read_parquet(next(built.work.glob("small/booster_scores/*/scores.parquet")))
    ensemble = release.manifest.baselines[0]
    assert ensemble.exact["f1"] == pytest.approx(
        f1_score(scores["label"], scores["score"] >= release.manifest.threshold)
    )
    assert list(release.baselines["ensemble"]) == list(release.cases["score"] >= release.manifest.threshold)


def test_datasets_opens_a_release_and_serves_the_new_rows_after_a_rebuild(small, release, tmp_path):
    import datasets

    newer = build(small, "coreset.seed=5")[0]
    assert set(newer.cases["case_id"]) != set(release.cases["case_id"])
    for each in (release, newer):
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        shutil.copytree(each.folder, tmp_path / "copy")
        rows = datasets.load_dataset(str(tmp_path / "copy"), split="test", cache_dir=tmp_path / "cache")
        assert list(rows["case_id"]) == list(each.cases["case_id"])


def test_verify_catches_one_changed_byte_anywhere(small, cli):
    folder, choose = load_release("small").folder, random.Random(0)
    assert cli("verify", "small")[0] == 0
    for name, body in contents(folder).items():
        for at in [0, len(body) - 1, *choose.sample(range(len(body)), 40 if name == "manifest.json" else 1)]:
            (folder / name).write_bytes(body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :])
            code, _, err = cli("verify", folder)
            assert (code, name in err) == (1, True), (name, at, err)
        (folder / name).write_bytes(body)


def test_verify_names_a_missing_and_an_added_file(small, cli):
    folder = load_release("small").folder
    (folder / "data/features.parquet").rename(folder / "data/test-more.parquet")
    err = cli("verify", "small")[2]
    assert "data/features.parquet is missing" in err
    assert "data/test-more.parquet is not part" in err


def first(cases, column, change):
    return cases.assign(**{column: [change(cases[column].iloc[0]), *cases[column].iloc[1:]]})


def with_text(cases, change):
    text = cases["graph_text"].iloc[0]
    return first(
        first(cases, "graph_text", change), "prompt", lambda prompt: prompt.replace(text, change(text))
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda cases: cases.assign(ht_weight=cases["ht_weight"] * 2), "weights sum to"),
        (lambda cases: cases.assign(ht_weight=cases["ht_weight"].to_numpy()[::-1]), "not N/n"),
        (lambda cases: cases.drop(cases["label"].idxmax()), "illicit cases of weight 1"),
        (lambda cases: first(cases, "case_id", lambda _: cases["case_id"][1]), "is repeated"),
        (lambda cases: with_text(cases, lambda text: text.replace(TARGET_MARK, "")), "one marked target"),
        (lambda cases: with_text(cases, lambda text: f"{text}\n{TARGET_MARK}"), "one marked target"),
        (lambda cases: first(cases, "context_rows", lambda rows: rows[:0]), "one marked target"),
        (lambda cases: with_text(cases, lambda text: f"{text}\nIs Laundering: 1"), "give its label away"),
        (lambda cases: first(cases, "prompt", lambda prompt: f"{prompt} (fan-out)"), "give its label away"),
        (lambda cases: first(cases, "prompt_hash", lambda _: "0"), "prompt_hash"),
    ],
)
def test_cases_that_break_an_invariant_are_not_released(release, home, spoil, message):
    import pyarrow as pa

    tables = {"test": pa.Table.from_pandas(spoil(release.cases), preserve_index=False)}
    with pytest.raises(UserError, match=message):
        write_release(home, release.manifest.model_copy(update={"splits": {}}), tables, "")
    assert not home.releases.exists()


def test_sound_cases_pass_the_weight_check(release):
    assert invariants.weights_sum_to_population(release.cases, 1600) is None


def test_the_card_says_simulated_and_keeps_a_user_s_text_as_text(release):
    card = DatasetCard((release.folder / "README.md").read_text())
    assert "The data is simulated" in card.text
    assert card.data["configs"][0]["data_files"][0]["path"] in release.manifest.files
    source = release.manifest.source.model_copy(
        update={"credit": "<script>\n# [a](b)", "licence": 'x"\nz: 1'}
    )
    card = DatasetCard(render_card(release.manifest.model_copy(update={"source": source}), ""))
    assert r"\<script\> \# \[a\](b)" in card.text
    assert card.data["license"] == source.licence


def test_the_manifest_holds_no_path(release, built):
    assert str(built.root) not in (release.folder / "manifest.json").read_text()


def test_a_name_means_the_release_last_built(small, release):
    newer = build(small, "coreset.seed=5")[0]
    assert load_release("small").version == load_release(small.releases / "small").version == newer.version
    assert load_release(f"small@{release.version}").version == release.version
    build(small)
    assert load_release("small").version == release.version
    with pytest.raises(UserError, match=r"no release 'smal'.*'small'"):
        load_release("smal")
    with pytest.raises(UserError, match="no version 'v0'"):
        load_release("small@v0")


def test_a_later_format_is_refused_with_the_remedy(small):
    path = load_release("small").folder / "manifest.json"
    path.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="Upgrade"):
        load_release("small")


def test_cases_share_an_attempt_exactly_when_the_patterns_file_puts_them_in_one_block(built, release):
    lines = (built.raw / "small_Trans.csv").read_text().splitlines()[1:]
    blocks = (built.raw / "small_Patterns.txt").read_text().split("BEGIN")
    block_of = {line: number for number, block in enumerate(blocks) for line in block.splitlines()}
    cases = release.cases.assign(block=[block_of.get(lines[row]) for row in release.cases["row"]])
    assert cases["attempt"].isna().equals(cases["block"].isna())
    pairs = cases[["attempt", "block"]].dropna().drop_duplicates()
    assert len(pairs) == cases["attempt"].nunique() == cases["block"].nunique() > 1
