"""The pictures that the UI shows beside a stage. A build from the command line never pays for them."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from aml_compact_pipeline.core.cache import Output
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.core.plots import INK, new_figure, png_of
from aml_compact_pipeline.partitions import ENSEMBLE, SCORES, THRESHOLDS


def pictures_of(output: Output) -> dict[str, bytes]:
    """By name, as PNG. A study's or a diagnosis's own plots are among its files."""
    pictures = {path.stem: path.read_bytes() for path in sorted(output.folder.glob("*.png"))}
    if output.recipe["stage"] == "booster_scores":
        pictures["scores"] = png_of(_scores(output.folder))
    if output.recipe["stage"] == "coreset":
        pictures["strata"] = png_of(_strata(pd.DataFrame(output.summary["strata"])))
    return pictures


def _scores(folder: Path) -> Figure:
    scores = pd.read_parquet(folder / SCORES, columns=["label", "score"])
    threshold = read_json(folder / THRESHOLDS)[ENSEMBLE]
    figure, axes = new_figure(6.4, 3)
    edges = np.histogram_bin_edges(scores["score"], 40)
    for label, name in enumerate(("benign", "illicit")):
        counts, _ = np.histogram(scores["score"][scores["label"] == label], edges)
        axes.stairs(counts, edges, label=name, fill=True, alpha=0.55)
    axes.axvline(threshold, color=INK, linestyle="--", linewidth=1, label="threshold, from validation")
    axes.set(xlabel="score", ylabel="test rows", yscale="log")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def _strata(sizes: pd.DataFrame) -> Figure:
    figure, axes = new_figure(6.4, 1.2 + 0.22 * len(sizes))
    axes.barh(sizes["stratum"], sizes["population"], label="test rows", alpha=0.35)
    axes.barh(sizes["stratum"], sizes["sampled"], label="cases", height=0.45)
    axes.set(xscale="log", xlim=(0.8, None))
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
