"""Training cases for few-shot prompts."""

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.contexts.budget import BudgetTooSmall
from aml_compact_pipeline.contexts.evidence import Attempts
from aml_compact_pipeline.contexts.listing import Context
from aml_compact_pipeline.contexts.writers import Writer
from aml_compact_pipeline.core.ledger import category_codes, labels
from aml_compact_pipeline.core.schemas import DEMONSTRATIONS
from aml_compact_pipeline.partitions import TRAIN

_TYPOLOGIES = 8
_EACH_LABEL = 4
_NEIGHBOURS = 15
_CANDIDATES = 12
# Enough transfers of one attempt to show its shape.
_ENOUGH_EVIDENCE = 6


def build_demonstrations(cases: Writer, partition: np.ndarray) -> pa.Table:
    """One illicit case for each of the commonest typologies, at least four in all, and four benign.

    Their contexts hold training rows only: a test transfer shown inside a known attempt would give
    its label away.
    """
    transactions, settings = cases.ledger.transactions, cases.settings
    training = partition == TRAIN
    budget = settings.token_budget and min(settings.token_budget, settings.demonstration_budget)
    smaller = {"token_budget": budget, "neighbours": min(settings.neighbours, _NEIGHBOURS)}
    writer = cases.for_demonstrations(training, settings.model_copy(update=smaller))
    label, attempts = labels(transactions), Attempts(transactions, among=training)
    illicit = np.flatnonzero(training & (label == 1))
    illicit = illicit[np.argsort(writer.draws(illicit), kind="stable")]
    typology, names = category_codes(transactions["typology"].take(illicit))

    def write(drawn: np.ndarray) -> dict[int, Context]:
        try:
            return dict(zip(drawn.tolist(), map(writer.write, writer.locate(drawn).tolist()), strict=True))
        except BudgetTooSmall as error:
            setting = "token_budget" if budget == settings.token_budget else "demonstration_budget"
            raise BudgetTooSmall(error.budget, error.needed, setting) from None

    sizes = np.bincount(typology + 1, minlength=len(names) + 1)[1:]
    chosen: dict[int, Context] = {}
    for code in np.argsort(-sizes, kind="stable")[: min(_TYPOLOGIES, np.count_nonzero(sizes))]:
        candidates = write(illicit[typology == code][:_CANDIDATES])
        evidence = {row: attempts.shown(row, context.rows) for row, context in candidates.items()}
        row = max(candidates, key=lambda row: min(evidence[row], _ENOUGH_EVIDENCE))
        chosen[row] = candidates[row]
    chosen |= write(illicit[~np.isin(illicit, list(chosen))][: max(_EACH_LABEL - len(chosen), 0)])
    chosen |= write(writer.first_drawn(training & (label == 0), _EACH_LABEL))

    # The benign draws are the least of many, so their high bits would put them all first.
    rows = np.array(list(chosen), np.int64)
    rows = rows[np.argsort(writer.draws(rows) % 251, kind="stable")]
    columns = [
        rows,
        label[rows],
        transactions["typology"].take(rows).to_pylist(),
        [chosen[row].text for row in rows.tolist()],
    ]
    return pa.table(columns, schema=DEMONSTRATIONS)
