"""What every design promises. A new one is tested here as soon as it is in the catalogue."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import UserError, draw_coreset, estimate
from aml_compact_pipeline.estimation import describe_sample
from aml_compact_pipeline.sampling import SAMPLERS, CoresetSettings, design_named, design_of

ROWS = 4_000
LABELS = np.arange(ROWS) < 12
SCORES = np.random.default_rng(0).random(ROWS) ** 4


def drawn(name, ratio=3):
    cases = draw_coreset(LABELS, SCORES, 0.5, design=name, benign_ratio=ratio)
    return cases.assign(case_id="c" + cases["row"].astype(str))


def test_the_setting_offers_every_design_that_can_judge_a_predictor_alone():
    assert set(get_args(CoresetSettings.model_fields["design"].annotation)) == set(SAMPLERS) - {"gated"}


@pytest.mark.parametrize("name", SAMPLERS)
@pytest.mark.parametrize("ratio", [0.1, 3, 1e6])
def test_a_draw_is_recognised_and_stands_for_every_row(name, ratio):
    cases = drawn(name, ratio)
    design, result = design_of(cases), estimate(cases, cases["label"].to_numpy())
    assert (design.name, result.design, result.interval) == (name, name, design.interval)
    assert set(design.columns) <= set(cases) and cases["ht_weight"].sum() == pytest.approx(ROWS)


@pytest.mark.parametrize("name", [name for name, each in SAMPLERS.items() if each.nested])
def test_a_nested_design_keeps_the_cases_of_a_smaller_budget(name):
    assert set(drawn(name, 1)["row"]) < set(drawn(name, 2.5)["row"]) < set(drawn(name, 9)["row"])


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_part_is_a_sample_exactly_when_it_can_be_weighted_to_the_population(name):
    cases = drawn(name)
    design = design_of(cases)
    asked = design.in_order(cases)
    for part in [*(asked[:n] for n in range(12, len(cases) + 1)), asked[1:], asked.drop(asked.index[-2])]:
        try:
            whole = describe_sample(part, design).rows == ROWS
        except UserError:
            whole = False
        assert design.is_sample(cases, part["case_id"]) == whole
        held = cases["case_id"].isin(part["case_id"]).to_numpy()
        assert design.is_sample(cases, design.reach(cases, held)["case_id"]) or len(part) < design.least(
            cases
        )


def test_a_column_called_order_is_the_users_own_under_another_design():
    cases = drawn("banded").assign(order=7)
    assert design_of(cases).name == "banded" and design_of(cases).least(cases) == len(cases)
    assert design_of(drawn("sequential").drop(columns="order")).name == "custom"


def test_a_release_says_which_strata_are_under_review_whatever_their_names():
    stratum, label = ["illicit", "top_scores", "any", "any"], [1, 0, 0, 0]
    cases = pd.DataFrame({"stratum": stratum, "label": label, "ht_weight": [1, 1, 50, 50]})
    assert not describe_sample(cases).illicit_sampled
    assert describe_sample(cases, design_named("banded", ["any"])).reviewed.tolist() == [0, 0, 1, 1]


def test_a_design_of_a_later_version_is_refused():
    with pytest.raises(UserError, match="Upgrade"):
        design_named("future")
