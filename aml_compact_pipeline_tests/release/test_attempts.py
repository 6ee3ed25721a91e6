"""Which illicit transfers go together where the ledger names no attempt."""

import pandas as pd
import pytest

from aml_compact_pipeline.release.case_tables import attempts_of
from aml_compact_pipeline_tests.contexts.ledgers import ledger_of, pay

SHAPES = {
    "one payer": lambda hub, n: (f"hub{hub}", f"x{hub}-{n}"),
    "one payee": lambda hub, n: (f"x{hub}-{n}", f"hub{hub}"),
    "a mule": lambda hub, n: (f"x{hub}-{n}", f"hub{hub}")[:: 1 if n % 2 else -1],
    "payers who share some payees": lambda hub, n: (f"hub{hub}", f"x{n}"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_one_accounts_illicit_transfers_go_together(shape):
    rows = range(4 * 6)
    ledger = ledger_of([pay(row, *SHAPES[shape](row // 6, row % 6), 10.0) for row in rows])
    cases = pd.DataFrame({"case_id": [f"c{row}" for row in rows], "row": rows, "label": [1] * 23 + [0]})
    assert list(pd.factorize(attempts_of(cases, ledger))[0]) == [row // 6 for row in rows[:-1]] + [-1]
    assert attempts_of(cases.assign(label=0), ledger).isna().all()
