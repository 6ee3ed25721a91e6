"""The picture that the Dagster UI shows beside the coreset."""

from pathlib import Path

import pandas as pd

from aml_compact_pipeline.core.plots import new_figure, save_png


def plot_strata(sizes: pd.DataFrame, path: Path) -> None:
    figure, axes = new_figure(6.4, 1.2 + 0.22 * len(sizes))
    axes.barh(sizes["stratum"], sizes["population"], label="test rows", alpha=0.35)
    axes.barh(sizes["stratum"], sizes["sampled"], label="cases", height=0.45)
    axes.set(xscale="log", xlim=(0.8, None))
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    save_png(figure, path)
