"""Weighted metrics, their intervals, and comparisons between predictors."""
