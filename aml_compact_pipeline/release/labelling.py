"""How much of the test partition has labels, and the caveats that every score then carries."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.sampling.partitions import TEST

if TYPE_CHECKING:
    from aml_compact_pipeline.release.format import Manifest


class Labelling(BaseModel):
    """Counts of test rows. Cases, weights and scores cover only those with a label."""

    test_rows: int
    """With or without a label."""
    unlabelled: int
    not_alerted: int | None = None
    """None where the ledger has no alert column."""
    not_alerted_labelled: int | None = None
    alert_recall_by_construction: bool = False
    """Only alerts have labels, so no illicit row that the alerts missed can be among the cases."""

    def caveats(self, unit: str = "transfer") -> list[str]:
        """Whole sentences to stand beside any score. There are none where every test row has a label."""
        if not self.unlabelled:
            return []
        found = [
            f"{self.unlabelled:,} of the {self.test_rows:,} test {unit}s have no label. Every figure "
            f"describes only the other {self.test_rows - self.unlabelled:,}."
        ]
        if self.alert_recall_by_construction:
            found.append(
                "Only alerts have labels, so the recall of `alert` is 100% by construction, and no recall "
                "here counts laundering that was never alerted."
            )
        elif self.not_alerted and 2 * (self.not_alerted_labelled or 0) < self.not_alerted:
            found.append(
                f"Only {self.not_alerted_labelled:,} of the {self.not_alerted:,} test {unit}s with no alert "
                "have a label, so the recall of `alert` may be far too high."
            )
        return found


def count_labelling(transactions: pa.Table, partition: np.ndarray) -> Labelling:
    tested = partition == TEST
    labelled = labels(transactions)[tested] >= 0
    counts = Labelling(test_rows=len(labelled), unlabelled=int(np.count_nonzero(~labelled)))
    if transactions["alert"].null_count < transactions.num_rows:
        quiet = transactions["alert"].fill_null(0).to_numpy()[tested] == 0
        counts.not_alerted = int(np.count_nonzero(quiet))
        counts.not_alerted_labelled = int(np.count_nonzero(quiet & labelled))
        counts.alert_recall_by_construction = bool(counts.unlabelled) and not counts.not_alerted_labelled
    return counts


def labelling_of(manifest: "Manifest") -> Labelling | None:
    """None where the counts are neither recorded nor can be worked out, as for another split than test."""
    if recorded := getattr(manifest, "labelling", None):
        return Labelling.model_validate(recorded)
    labelled = sum(stratum.population for stratum in manifest.strata)
    read = manifest.facts.get("transactions", {})
    if not read.get("unlabelled"):
        return Labelling(test_rows=labelled, unlabelled=0)
    if manifest.format_version > 1 or manifest.settings["partitions"]["method"] == "steps":
        return None
    # Format 1 took the last fifth of the rows for the test partition.
    rows = read["rows"] - int(0.8 * read["rows"])
    illicit = sum(stratum.population for stratum in manifest.strata if stratum.label == 1)
    alert = next((each.exact for each in manifest.baselines if each.kind == "alert"), None)
    only_alerts = (
        alert is not None and alert["recall"] == 1 and round(illicit / alert["precision"]) == labelled
    )
    return Labelling(
        test_rows=rows,
        unlabelled=rows - labelled,
        alert_recall_by_construction=only_alerts and rows > labelled,
    )


def caveats(manifest: "Manifest") -> list[str]:
    """What must be said wherever a score on this release stands."""
    if (labelling := labelling_of(manifest)) is None:
        return [f"Some {manifest.unit}s have no label. Every figure describes only those that have one."]
    return labelling.caveats(manifest.unit)
