"""A bank's validation of a predictor: its outcomes, its limits, and the facts for the report."""
