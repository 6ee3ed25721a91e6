from itertools import combinations, product
from statistics import mean, pvariance

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.golden.discriminability import Discriminability

CASES = pd.DataFrame(
    {
        "case_id": list("abcdef"),
        "label": [1, 1, 1, 0, 0, 0],
        "stratum": ["illicit"] * 3 + ["easy"] * 3,
        "ht_weight": [1, 1, 1, 9, 9, 9],
    }
)


@given(arrays(int, st.tuples(st.integers(2, 4), st.integers(1, 3), st.just(6)), elements=st.integers(0, 1)))
def test_every_measure_agrees_with_counting(answers):
    result = Discriminability.of(CASES, {f"s{n}": runs for n, runs in enumerate(answers)}).to_dict()
    systems, labels = answers.tolist(), CASES["label"].tolist()
    differ = [
        mean(a[case] != b[case] for pair in combinations(systems, 2) for a, b in product(*pair))
        for case in range(6)
    ]
    scores = [[mean(run[case] == labels[case] for run in runs) for case in range(6)] for runs in systems]
    expected = {
        "discrim": mean(differ),
        "weighted_discrim": (sum(differ[:3]) + 9 * sum(differ[3:])) / 30,
        "score_variance": mean(map(pvariance, zip(*scores, strict=True))),
        "mean_difficulty": 1 - mean(map(mean, scores)),
        "mean_gap": mean(abs(mean(a) - mean(b)) for a, b in combinations(scores, 2)),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected)
    assert result["by_stratum"]["easy"]["discrim"] == pytest.approx(mean(differ[3:]))
    separating = [case["case_id"] for case in result["separating"]]
    assert set(separating) == {name for name, *s in zip("abcdef", *scores, strict=True) if len(set(s)) > 1}
    rest = [name for names in result["not_separating"].values() for name in names]
    assert sorted(separating + rest) == list("abcdef")


def test_a_tier_can_rank_systems_against_the_whole_set():
    cases = CASES.assign(difficulty=["HARD"] * 2 + ["EASY"] * 4, label=1)
    systems = {"x": [0, 0, 1, 1, 1, 1], "y": [1, 0, 1, 1, 0, 0], "z": [1, 1, 0, 0, 0, 0]}
    tiers = Discriminability.of(cases, {name: np.array(flags) for name, flags in systems.items()}).to_dict()[
        "by_tier"
    ]
    assert {name: tier["rank_agreement"] for name, tier in tiers.items()} == {"EASY": 1, "HARD": -1}


def test_the_lines_count_what_separates_two_systems_and_name_no_case():
    result = Discriminability.of(
        CASES, {"x": np.array([1, 1, 0, 0, 0, 0]), "y": np.array([1, 1, 0, 1, 0, 0])}
    )
    assert result.by_stratum["easy"]["rank_agreement"] is None
    text = "\n".join(result.sentences())
    assert "16.7% (30.00% of the population" in text
    assert "separate the systems: 1\n" in text and "'d'" not in text
    assert "4 that all get right, 1 that all get wrong" in text


def test_one_system_is_refused():
    with pytest.raises(UserError, match="at least two"):
        Discriminability.of(CASES, {"x": np.zeros(6)}).to_dict()
