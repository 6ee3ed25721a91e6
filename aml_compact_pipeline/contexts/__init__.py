"""The ledger's index, the selectors, and the graph text that each case shows."""
