"""A case's text, rewritten so that one thing about it differs. It needs no ledger, so any release serves."""
