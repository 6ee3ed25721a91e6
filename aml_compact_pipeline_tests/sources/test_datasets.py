import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.sources.datasets import dataset_names, raw_files
from aml_compact_pipeline.sources.simulated import simulate


def touch(home, *names):
    home.raw.mkdir(parents=True, exist_ok=True)
    for name in names:
        (home.raw / name).touch()


def test_datasets_are_found_by_their_files(home):
    touch(home, "b_Trans.csv.gz", "b_Mapping.toml", "a_trans.PARQUET", "elliptic_txs_features.csv")
    touch(home, "c_Patterns.txt", ".half.d_Trans.csv", "bad name_Trans.csv", "e_Trans.csv.part")
    assert dataset_names(home) == ["a", "b", "demo", "elliptic", "hard"]
    assert set(raw_files(home, "b")) == {"transactions", "mapping"}


def test_two_files_for_one_role_are_refused(home):
    touch(home, "a_Trans.csv", "a_Trans.parquet")
    with pytest.raises(UserError, match=r"a_Trans.csv and a_Trans.parquet"):
        raw_files(home, "a")


def test_an_absent_dataset_says_how_to_get_it(home):
    with pytest.raises(UserError, match=r"HI-Small_Trans.csv, or run: aml-compact download HI-Small"):
        raw_files(home, "HI-Small")


def test_a_file_put_in_place_of_a_simulated_one_is_not_simulated(home):
    simulate(home, "a", 1000)
    assert "simulated" in raw_files(home, "a")
    (home.raw / "a_Trans.csv").write_text("other")
    assert "simulated" not in raw_files(home, "a")
