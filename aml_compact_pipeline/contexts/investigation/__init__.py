"""The tools with which a case is investigated, over a ledger that has no labels."""
