import pandas as pd
import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.api import evaluate
from aml_compact_pipeline.evaluation.stand_in_model import TargetSigns
from aml_compact_pipeline_tests.evaluation.test_server import rows

COMPACT = "Transfers (time from the target, sender>receiver, amount):\n{}\n0 A1>A2 12.50 Euro ACH [TARGET]\n"
VALUED = (
    "Transfers (time from the target, sender>receiver, value in US Dollar, format unless ACH):\n"
    "{}\n0 A1>A2 14.10 [TARGET]\nTarget: 12.50 Euro ACH. A1>A2 {}.\n"
)
FAN = VALUED.format("-5h A1>A3 90.00", "is a new pair")


@pytest.mark.parametrize(
    ("text", "new_pair", "other_ach"),
    [
        (COMPACT.format("-2d2h A3>A1 9.00 Euro ACH"), True, True),
        (COMPACT.format("-5d2h A3>A1 9.00 Euro ACH"), True, False),
        (COMPACT.format("-1h A1>A2 9.00 Euro ACH"), False, False),
        (FAN, True, True),
        (FAN + VALUED.format("-5h A1>A3 90.00 Wire", "had 2 earlier"), False, False),
    ],
)
def test_it_reads_the_last_case_in_either_format(text, new_pair, other_ach):
    signs = TargetSigns.read(text)
    assert (signs.amount, signs.ach, signs.new_pair, signs.other_ach) == ("12.50", True, new_pair, other_ach)


@pytest.mark.parametrize(
    ("model", "flagged"), [("flows", [0, 1, 1, 0]), ("cautious", [0, 0, 1, 0]), ("large", [0, 0, 0, 1])]
)
def test_the_graded_stand_ins_read_the_sizes_of_transfers(model, flagged):
    def case(value, others):
        return VALUED.format("-5h A1>A3 4000\n" * others, "is a new pair").replace("14.10", value)

    prompts = [case("900", 5), case("5000", 1), case("5000", 5), case("25000", 5)]
    cases = pd.DataFrame({"case_id": list("abcd"), "label": [1, 1, 0, 0], "stratum": list("iibb")})
    result = evaluate(cases.assign(ht_weight=1.0, prompt=prompts), f"stand-in/{model}")
    assert [row["prediction"] for row in rows(result)] == flagged


def test_money_flags_a_sum_that_passes_on_twice_whatever_its_formats_and_currencies():
    stories = [
        VALUED.format("-5h A4>A3 14.50 Wire\n-2h A3>A1 14.30 Cash", "had 9 earlier"),
        COMPACT.format("-1h A3>A1 14.80 US Dollar Wire") + "+50m A2>A4 1525.00 Yen Cash",
        VALUED.format("-5h A4>A3 19.50\n-2h A3>A1 14.30", "is a new pair"),
        VALUED.format("-45h A4>A3 14.50\n-2h A3>A1 14.30", "is a new pair"),
    ]
    cases = pd.DataFrame({"case_id": list("abcd"), "label": [1, 1, 0, 0], "stratum": list("iibb")})
    answers = rows(evaluate(cases.assign(ht_weight=1.0, prompt=stories), "stand-in/money"))
    assert [row["prediction"] for row in answers] == [1, 1, 0, 0]
    assert "through 2 of the accounts" in answers[0]["answer"]


@pytest.mark.parametrize(
    ("confidence", "request_"),
    [("logprobs", ""), ("stated", "Probability:"), ("logprobs", "one JSON object")],
)
def test_it_answers_private_cases_in_the_asked_form_and_says_what_it_is(home, confidence, request_):
    prompts = [FAN + request_, COMPACT.format("") + request_]
    cases = pd.DataFrame({"case_id": ["a", "b"], "label": [1, 0], "stratum": ["illicit", "benign"]})
    cases = cases.assign(ht_weight=1.0, prompt=prompts)
    result = evaluate(cases, "stand-in/rules", confidence=confidence)
    assert [(row["prediction"], round(row["probability"], 9)) for row in rows(result)] == [(1, 0.8), (0, 0.3)]
    assert "no language model" in result.score.predictor and "12.50" in rows(result)[0]["answer"]
    assert [row["prediction"] for row in rows(evaluate(cases, "stand-in/naive"))] == [1, 1]


def test_it_refuses_a_prompt_that_it_cannot_read(small):
    with pytest.raises(UserError, match="reads only"):
        evaluate(small, "stand-in/rules")
