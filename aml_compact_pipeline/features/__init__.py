"""Strictly causal graph features."""
