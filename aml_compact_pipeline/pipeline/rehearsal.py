"""What a build would say of a ledger, found by the stages' own checks, with no feature or model made."""

from collections.abc import Iterator

from aml_compact_pipeline.boosters import check_own_scores, require_both_classes, uses_own_scores
from aml_compact_pipeline.core.ledger import Ledger, labels
from aml_compact_pipeline.partitions import count_partitions, divide
from aml_compact_pipeline.pipeline.settings import Settings


def rehearse(settings: Settings, ledger: Ledger) -> Iterator[str]:
    """Yield the later stages' warnings, and raise the first of their refusals."""
    settings, transactions = settings.for_source(ledger.info), ledger.transactions
    partition, _, warnings = divide(ledger, settings.partitions)
    yield from warnings
    count_partitions(transactions, partition)
    if uses_own_scores(ledger, settings.boosters):
        own = check_own_scores(ledger, partition, settings.boosters)
        yield from own.warnings
        settings.coreset.sampler.stratify(own.label, own.score, own.threshold)
    else:
        require_both_classes(labels(transactions), partition)
