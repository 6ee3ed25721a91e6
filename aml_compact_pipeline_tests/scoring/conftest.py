import numpy as np
import pytest

from aml_compact_pipeline import draw_coreset
from aml_compact_pipeline_tests.scoring.made_up import Partition


@pytest.fixture(scope="session")
def cases():
    """300 cases that stand for 20,100 rows."""
    labels = np.arange(20_100) % 201 == 0
    drawn = draw_coreset(labels, np.random.default_rng(0).random(20_100) ** 20, 0.5)
    ids = "c" + drawn["row"].astype(str)
    typology = np.array(["fan-in", "cycle", None])[np.arange(len(drawn)) % 3]
    return drawn.assign(case_id=ids, prompt_hash="h" + ids, typology=np.where(drawn["label"], typology, None))


@pytest.fixture
def save(tmp_path):
    def write(frame, name):
        path = tmp_path / name
        if path.suffix == ".parquet":
            frame.to_parquet(path)
        elif path.suffix == ".jsonl":
            frame.to_json(path, orient="records", lines=True)
        else:
            frame.to_csv(path, index=False)
        return path

    return write


@pytest.fixture
def table(cases, save):
    return save(cases, "cases.parquet")


@pytest.fixture
def answers(cases):
    """Make predictions that flag about `recall` of the illicit cases and `rate` of the benign."""

    def make(recall=0.8, rate=0.2, seed=0, **columns):
        flagged = np.random.default_rng(seed).random(len(cases)) < np.where(cases["label"], recall, rate)
        return cases[["case_id"]].assign(prediction=flagged.astype(int), **columns)

    return make


@pytest.fixture(scope="session")
def partition():
    return Partition()
