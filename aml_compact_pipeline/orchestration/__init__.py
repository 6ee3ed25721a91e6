"""Dagster wrappers around the stages. No other package imports Dagster."""
