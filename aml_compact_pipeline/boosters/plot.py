"""The picture that the Dagster UI shows beside the scores."""

from pathlib import Path

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.plots import INK, new_figure, save_png


def plot_scores(scores_file: Path, threshold: float, path: Path) -> None:
    scores = pd.read_parquet(scores_file, columns=["label", "score"])
    figure, axes = new_figure(6.4, 3)
    edges = np.histogram_bin_edges(scores["score"], 40)
    for label, name in enumerate(("benign", "illicit")):
        counts, _ = np.histogram(scores["score"][scores["label"] == label], edges)
        axes.stairs(counts, edges, label=name, fill=True, alpha=0.55)
    axes.axvline(threshold, color=INK, linestyle="--", linewidth=1, label="threshold, from validation")
    axes.set(xlabel="score", ylabel="test rows", yscale="log")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    save_png(figure, path)
