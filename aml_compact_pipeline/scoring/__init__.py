"""Scores and comparisons of predictions on a release."""
