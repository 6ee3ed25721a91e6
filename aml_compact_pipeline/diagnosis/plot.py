"""The picture that the Dagster UI shows beside the diagnosis."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import PercentFormatter

from aml_compact_pipeline.core.plots import new_figure, save_png
from aml_compact_pipeline.diagnosis.diagnose import Diagnosis


def plot_diagnosis(result: Diagnosis, path: Path) -> None:
    predictors = result["predictors"]
    figure, panels = new_figure(10, 3.6 + 0.3 * len(predictors), columns=2)
    height = 0.8 / len(predictors)
    for place, (name, one) in enumerate(predictors.items()):
        recall = {row["typology"] or "unknown": row["recall"] or 0 for row in one["recall_by_typology"]}
        recall["benign, weighted"] = one["over_prediction"]["benign_flag_rate"] or 0
        hybrids = {
            row["description"] + (" (uses labels)" if row["uses_labels"] else ""): row["f1"]["value"] or 0
            for row in one["hybrids"]
        }
        for panel, values in zip(panels, (recall, hybrids), strict=True):
            rows = np.arange(len(values))
            panel.barh(rows - 0.4 + (place + 0.5) * height, list(values.values()), height, label=name)
            panel.set_yticks(rows, list(values))
    for panel, label in zip(panels, ("share flagged", "F1 of hybrids"), strict=True):
        panel.set(xlabel=label, xlim=(0, 1))
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.invert_yaxis()
    title = result.dataset + ", simulated data" * result.simulated
    figure.legend(
        panels[0].containers, list(predictors), loc="outside upper center", frameon=False, title=title
    )
    save_png(figure, path)
