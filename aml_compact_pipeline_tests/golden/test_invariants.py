"""Each check is broken on purpose, and must then stop the release."""

from dataclasses import replace

import pytest

from aml_compact_pipeline.golden import invariants, rules, stages, versions
from aml_compact_pipeline.golden.scene import Scene


def keep_batches(monkeypatch, wanted):
    for version, batches in versions.ADDED.items():
        monkeypatch.setitem(versions.ADDED, version, tuple(filter(wanted, batches)))


def rewrite_rule(monkeypatch, name, evidence):
    monkeypatch.setitem(rules.RULES, name, replace(rules.RULES[name], evidence=evidence))


def drop_the_background(monkeypatch):
    monkeypatch.setattr(Scene, "_add_background", lambda *_: None)
    keep_batches(monkeypatch, lambda batch: batch.kind in ("collator_mule", "large_purchase"))


def flag_every_account(monkeypatch):
    rewrite_rule(monkeypatch, "MULE-01", lambda facts: [0])


def blind_the_network_rule(monkeypatch):
    rewrite_rule(monkeypatch, "MULE-03", lambda facts: [])


def keep_what_one_configuration_solves(monkeypatch):
    # The full rules flag the marketplaces, but with MULE-03 off they make no mistake.
    keep_batches(
        monkeypatch, lambda batch: batch.kind in ("structuring", "layering", "household", "marketplace")
    )


def dilute_with_easy_cases(monkeypatch):
    plain = tuple(replace(batch, count=3 * batch.count) for batch in versions.ADDED["v1"][:8])
    monkeypatch.setitem(versions.ADDED, "v1", plain)


def drop_the_collators(monkeypatch):
    keep_batches(monkeypatch, lambda batch: batch.kind != "collator_mule")


FAULTS = {
    "size_tells_nothing": drop_the_background,
    "misses_are_as_expected": flag_every_account,
    "network_rule_finds_collators": blind_the_network_rule,
    "best_rules_still_err": keep_what_one_configuration_solves,
    "enough_hard_cases": dilute_with_easy_cases,
    "hard_cases_discriminate": drop_the_collators,
}


@pytest.mark.parametrize("check", [name for stage in stages.STAGES for name in stage.checks])
def test_a_broken_invariant_stops_the_release(check, cli, home, monkeypatch):
    FAULTS[check](monkeypatch)
    code, out, err = cli("golden", "--json")
    assert (code, out) == (1, "")
    assert f"The check {check} failed" in err
    assert not home.releases.exists()


def test_an_unexpected_miss_is_caught_too():
    cases = [replace(case, expect_rule_miss=False) for case in versions.generate("v1.1")]
    assert "contradict" in invariants.misses_are_as_expected(
        cases, [rules.judge(case.facts) for case in cases]
    )
