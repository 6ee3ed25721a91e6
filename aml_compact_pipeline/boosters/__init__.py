"""LightGBM and XGBoost scores, from which the strata are cut."""
