"""Predictors beside a release's baselines: their scores, and the differences between them."""

from aml_compact_pipeline.scoring import Benchmark, Comparison, Difference, Standing

_STAND_INS = ("lightgbm", "xgboost", "single_account_rules")


def rivals(benchmark: Benchmark, reference: str, *, alone: bool) -> list[str]:
    """The baselines that are paired: the reference, the reader and the alerts, and a few more if `alone`."""
    wanted = {reference, "reader", *(_STAND_INS if alone else ())}
    return [name for name, each in benchmark.baselines.items() if name in wanted or each.kind == "alert"]


def baselines(benchmark: Benchmark, compared: Comparison) -> list[Standing]:
    """All of the release's own predictors, by falling F1."""
    scored = {each.name: each for each in compared.predictors}
    rows = [scored.get(name) or benchmark.standing(name, compared.interval) for name in benchmark.baselines]
    return sorted(rows, key=lambda row: -row.f1.value)


def pair_groups(compared: Comparison, own: list[Standing]) -> dict[str, list[Difference]]:
    """The differences under their headings, with those between the user's predictors first."""
    names = {each.name for each in own}
    among = [pair for pair in compared.differences if {pair.first, pair.second} <= names]
    groups: dict[str, list[Difference]] = {
        "Between your predictors": among,
        "Against the baselines" if own else "Between the baselines": [
            pair for pair in compared.differences if pair not in among
        ],
        "Against predictors that do no reasoning": [bar for each in own for bar in each.bars],
    }
    return {heading: pairs for heading, pairs in groups.items() if pairs}
