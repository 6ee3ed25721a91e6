"""What each version adds, and generating it. A released version is never edited: add another."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass

from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.golden import benign, illicit
from aml_compact_pipeline.golden.case import LAYERING, MULE_NETWORK, NORMAL, STRUCTURING, GoldenCase
from aml_compact_pipeline.golden.scene import Scene

BOUNDARY, LONG_CHAIN, MIXED, COLLATOR = HARD_KINDS = (
    "boundary_9900",
    "long_chain_layering",
    "mixed_struct_layer",
    "collator_mule",
)
TWINS = ("payroll", "marketplace", "cash_business", "property_purchase")


@dataclass(frozen=True)
class Batch:
    count: int
    kind: str
    category: str
    story: Callable[[Scene], None]
    expect_rule_miss: bool = False


ADDED = {
    "v1": (
        Batch(10, "structuring", STRUCTURING, illicit.structuring),
        Batch(10, "layering", LAYERING, illicit.layering),
        Batch(5, "young_mule", MULE_NETWORK, illicit.young_mule),
        Batch(5, "pass_through_mule", MULE_NETWORK, illicit.pass_through_mule),
        Batch(7, "household", NORMAL, benign.household),
        Batch(9, "large_purchase", NORMAL, benign.large_purchase),
        Batch(6, "private_sale", NORMAL, benign.private_sale),
        Batch(12, "trading_firm", NORMAL, benign.trading_firm),
        Batch(1, "new_customer", NORMAL, benign.new_customer),
        Batch(1, "letting_agent", NORMAL, benign.letting_agent),
    ),
    "v1.1": (
        Batch(2, BOUNDARY, STRUCTURING, illicit.boundary_inside),
        Batch(3, BOUNDARY, STRUCTURING, illicit.boundary_outside, expect_rule_miss=True),
        Batch(1, LONG_CHAIN, LAYERING, illicit.long_chain),
        Batch(4, LONG_CHAIN, LAYERING, illicit.slow_chain, expect_rule_miss=True),
        Batch(2, MIXED, STRUCTURING, illicit.mostly_structuring),
        Batch(2, MIXED, LAYERING, illicit.mostly_layering),
    ),
    "v1.2": (
        Batch(10, COLLATOR, MULE_NETWORK, illicit.collator_mule, expect_rule_miss=True),
        Batch(1, BOUNDARY, STRUCTURING, illicit.boundary_inside),
        Batch(3, BOUNDARY, STRUCTURING, illicit.boundary_outside, expect_rule_miss=True),
        Batch(1, LONG_CHAIN, LAYERING, illicit.long_chain),
        Batch(3, LONG_CHAIN, LAYERING, illicit.slow_chain, expect_rule_miss=True),
        Batch(1, MIXED, STRUCTURING, illicit.mostly_structuring),
        Batch(1, MIXED, LAYERING, illicit.mostly_layering),
        Batch(5, "payroll", NORMAL, benign.payroll),
        Batch(5, "marketplace", NORMAL, benign.marketplace),
        Batch(3, "cash_business", NORMAL, benign.cash_business),
        Batch(2, "cash_business", NORMAL, benign.busy_cash_business),
        Batch(3, "property_purchase", NORMAL, benign.property_purchase),
        Batch(2, "property_purchase", NORMAL, benign.quick_property_purchase),
    ),
}

# Plain kinds only, so that a few-shot prompt gives no hard kind away.
_DEMONSTRATIONS = (
    Batch(1, "structuring", STRUCTURING, illicit.structuring),
    Batch(1, "trading_firm", NORMAL, benign.trading_firm),
    Batch(1, "large_purchase", NORMAL, benign.large_purchase),
    Batch(1, "layering", LAYERING, illicit.layering),
    Batch(1, "pass_through_mule", MULE_NETWORK, illicit.pass_through_mule),
    Batch(1, "private_sale", NORMAL, benign.private_sale),
)


def generate(version: str, seed: int = 0) -> list[GoldenCase]:
    """A version's cases, in the order of their ids, which are hashes of the facts alone."""
    return sorted(_cases(_batches(version), f"test {seed}"), key=lambda case: case.case_id)


def validation(version: str, seed: int = 0) -> list[GoldenCase]:
    """The same kinds for the shortcuts to be fitted on, from a random stream that no test case shares."""
    return _cases(_batches(version), f"validation {seed}")


def demonstrations(seed: int = 0) -> list[GoldenCase]:
    """Cases for few-shot prompts, from a random stream that no test case of any seed shares."""
    return _cases(_DEMONSTRATIONS, f"demonstration {seed}")


def content_hash(cases: Iterable[GoldenCase]) -> str:
    return digest([case.record() for case in cases])


def _batches(version: str) -> list[Batch]:
    return [batch for name in list(ADDED)[: list(ADDED).index(version) + 1] for batch in ADDED[name]]


def _cases(batches: Iterable[Batch], stream: str) -> list[GoldenCase]:
    cases: list[GoldenCase] = []
    made: Counter[bool] = Counter()
    for batch in batches:
        for _ in range(batch.count):
            scene = Scene(f"{stream} {len(cases)}")
            batch.story(scene)
            # Illicit and normal cases step through the same evenly spread sizes, so size tells nothing.
            is_normal = batch.category == NORMAL
            size = made[is_normal] * 618 % 1000
            made[is_normal] += 1
            facts = scene.finish(transfers=30 + 18 * size // 1000, accounts=19 + 5 * size // 1000)
            case_id = f"g{digest(asdict(facts))[:15]}"
            cases.append(GoldenCase(case_id, batch.kind, batch.category, batch.expect_rule_miss, facts))
    return cases
