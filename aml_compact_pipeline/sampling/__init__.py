"""Partitions, strata and the coreset draw."""
