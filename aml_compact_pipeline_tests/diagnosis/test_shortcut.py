import numpy as np
import pytest

from aml_compact_pipeline.diagnosis.outcomes import run_of
from aml_compact_pipeline.diagnosis.shortcut import Shortcut, signs_of
from aml_compact_pipeline.scoring import FAILED, Benchmark


@pytest.fixture(scope="module")
def explained(release):
    cases = Benchmark.of(release, texts=False).cases
    shown = signs_of(release, cases["case_id"])

    def explain(flags, failed=None):
        run = run_of(cases, flags)
        if failed is not None:
            run.loc[failed, ["prediction", "status"]] = [None, FAILED]
        return Shortcut.of(release, cases, [run], shown, "guaranteed")

    return cases, release.transfers.query("is_target").set_index("case_id").loc[cases["case_id"]], explain


def test_a_planted_rule_is_found(explained):
    _, targets, explain = explained
    found = explain(targets["payment_format"] == "ACH")
    assert (found.rule, found.agreement.value, found.explains) == ('The format is "ACH".', 1, "most")
    large = explain(targets["value"] >= targets["value"].median())
    assert large.rule.startswith("The amount is at least") and large.agreement.value > 0.9


def test_no_rule_is_claimed_for_chance_or_for_a_constant(explained):
    cases, _, explain = explained
    for flags in (*np.random.default_rng(0).integers(0, 2, (4, len(cases))), np.zeros(len(cases))):
        assert explain(flags).explains == "none"


def test_failed_requests_count_neither_for_a_rule_nor_against_it(explained):
    cases, targets, explain = explained
    agreement = explain(targets["payment_format"] == "ACH", np.arange(len(cases)) % 3 == 0).agreement
    assert agreement.value == agreement.high == 1 and agreement.low < 0.7


def test_the_score_where_the_shortcut_is_wrong_is_that_of_those_rows(release, explained):
    cases, _, explain = explained
    flags, truth = np.random.default_rng(0).random(len(cases)) < 0.5, cases["label"].to_numpy() == 1
    found = explain(flags).where_wrong
    shortcut = release.baselines.set_index("case_id")[found.shortcut][cases["case_id"]].to_numpy() == 1
    weight = cases["ht_weight"].to_numpy() * (shortcut != truth)
    hits = weight @ (flags & truth)
    assert hits > 0 and found.recall.value == pytest.approx(hits / (weight @ truth))
    assert found.f1.low <= 2 * hits / (weight @ flags + weight @ truth) <= found.f1.high + 1e-9
    assert (explain(truth).where_wrong.recall.value, explain(shortcut).where_wrong.recall.high) == (1, 0)
