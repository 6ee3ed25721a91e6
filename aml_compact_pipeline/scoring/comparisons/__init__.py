"""Several predictors on the same cases: their ranking, and the verdict on it."""
