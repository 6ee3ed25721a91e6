"""AML Compact's public API. Importing it loads neither Dagster nor a booster."""
