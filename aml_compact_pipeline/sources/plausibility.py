"""Signs that a file was read without a fault, but that a column is not what its mapping says."""

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.ledger import labels

# Fewer rows show nothing.
_FEWEST_ROWS = 20
_HANDFUL = 10
# Countries or banks in place of accounts are a few hundred at most, each with very many rows.
_FEW, _ROWS_EACH = 250, 1_000


def implausible(transactions: pa.Table, private: bool) -> list[str]:
    """Whole sentences, which enter the manifest and so hold no value of the ledger's."""
    if transactions.num_rows < _FEWEST_ROWS:
        return []
    found = [_ends(transactions, private), private and _labels(transactions)]
    return [sentence for sentence in found if sentence]


def _ends(transactions: pa.Table, private: bool) -> str | None:
    senders, receivers = (transactions[end].to_numpy() for end in ("source", "target"))
    sends, receives = np.zeros((2, max(senders.max(), receivers.max()) + 1), bool)
    sends[senders], receives[receivers] = True, True
    fewest = min(sends.sum(), receives.sum())
    check = "Check that sender and receiver name the columns of accounts."
    if fewest < _HANDFUL or fewest < min(_FEW, len(senders) / _ROWS_EACH):
        return (
            f"There is only a handful of accounts: {sends.sum():,} send and {receives.sum():,} receive, in "
            f"{len(senders):,} rows. {check}"
        )
    if private and not (sends & receives).any():
        return "No account both sends and receives. Check that the two columns spell accounts alike."
    if (share := np.mean(senders == receivers)) > 0.95:
        return f"In {share:.0%} of the rows, an account pays itself. {check}"
    return None


def _labels(transactions: pa.Table) -> str | None:
    label = labels(transactions)
    labelled = label >= 0
    if labelled.sum() < _FEWEST_ROWS or label[labelled].min() == label[labelled].max():
        return None
    if (share := label[labelled].mean()) > 0.6:
        return (
            f"{share:.0%} of the labelled rows are illicit. Check that [labels] is not the wrong way round."
        )
    if np.array_equal(transactions["alert"].fill_null(-1).to_numpy()[labelled], label[labelled]):
        return (
            "The alert column equals the label on every labelled row, so it scores 100%. Check that it was "
            "not filled in after the review."
        )
    return None
