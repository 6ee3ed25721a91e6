"""How much of the test partition has labels, and the caveats that every score then carries."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, Field

from aml_compact_pipeline.core.ledger import labels
from aml_compact_pipeline.sampling import NAMES, TEST, ReviewCounts

if TYPE_CHECKING:
    from aml_compact_pipeline.release.format import Manifest


class Labelling(BaseModel):
    """Counts of a partition's rows. Cases, weights and scores cover those with a label, or under review."""

    split: str = Field("test", exclude=True)
    test_rows: int
    """The partition's, with or without a label."""
    unlabelled: int
    """Leaving out those that reviewed cases stand for."""
    not_alerted: int | None = None
    """None where the ledger has no alert column."""
    not_alerted_labelled: int | None = None
    alert_recall_by_construction: bool = False
    """Only alerts have labels, so no illicit row that the alerts missed can be among the cases."""
    reviews: ReviewCounts | None = None

    def caveats(self, unit: str = "transfer") -> list[str]:
        """Whole sentences to stand beside any score. There are none where every test row has a label."""
        return [*self._of_unlabelled(unit), *self._of_reviews(unit)]

    def _of_reviews(self, unit: str) -> list[str]:
        if (reviews := self.reviews) is None:
            return []
        used = reviews.reviewed > 0
        notes = [
            used
            and f"People reviewed {reviews.reviewed:,} of the {reviews.rows:,} test {unit}s with neither "
            f"an alert nor a label, and found {reviews.found:,} illicit. So recall and the number missed are "
            "estimates, which take every review and every alert's outcome as true.",
            reviews.blank
            and f"{reviews.blank:,} cases drawn for review have no label. "
            + (
                "The intervals hold only if they are like the answered ones."
                if used
                else "No review is used."
            ),
            used
            and len(reviews.rounds) > 1
            and f"The reviews were drawn in {len(reviews.rounds)} rounds. The intervals do not allow for "
            "stopping or going on because of what a round found.",
            reviews.corrected and f"Later sheets changed {reviews.corrected:,} of the reviewers' labels.",
            reviews.other_rounds
            and f"Draws for review from other rows than these are on record too ({reviews.other_rounds}), "
            "and are not used.",
        ]
        return [note for note in notes if isinstance(note, str)]

    def _of_unlabelled(self, unit: str) -> list[str]:
        if not self.unlabelled:
            return []
        reviewed = bool(self.reviews and self.reviews.reviewed)
        what = "are alerts with no outcome" if reviewed else "have no label"
        found = [
            f"{self.unlabelled:,} of the {self.test_rows:,} {self.split} {unit}s {what}. Every figure "
            f"describes only the other {self.test_rows - self.unlabelled:,}."
        ]
        if self.alert_recall_by_construction:
            found.append(
                "Only alerts have labels, so the recall of `alert` is 100% by construction, and no recall "
                "here counts laundering that was never alerted."
            )
        elif not reviewed and self.not_alerted and 2 * (self.not_alerted_labelled or 0) < self.not_alerted:
            found.append(
                f"Only {self.not_alerted_labelled:,} of the {self.not_alerted:,} {self.split} {unit}s with "
                "no alert have a label, so the recall of `alert` may be far too high."
            )
        return found


def count_labelling(
    transactions: pa.Table,
    partition: np.ndarray,
    reviews: ReviewCounts | None = None,
    split: str = NAMES[TEST],
) -> Labelling:
    tested = partition == NAMES.index(split)
    labelled = labels(transactions)[tested] >= 0
    covered = reviews.rows if reviews else 0
    unlabelled = int(np.count_nonzero(~labelled)) - covered
    counts = Labelling(split=split, test_rows=len(labelled), unlabelled=unlabelled, reviews=reviews)
    if transactions["alert"].null_count < transactions.num_rows:
        quiet = transactions["alert"].fill_null(0).to_numpy()[tested] == 0
        counts.not_alerted = int(np.count_nonzero(quiet))
        counts.not_alerted_labelled = int(np.count_nonzero(quiet & labelled))
        counts.alert_recall_by_construction = bool(unlabelled) and not (
            counts.not_alerted_labelled or covered
        )
    return counts


def labelling_of(manifest: "Manifest") -> Labelling | None:
    """None where the counts are neither recorded nor can be worked out."""
    if manifest.labelling:
        return manifest.labelling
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
        return [f"Some {manifest.row_name}s have no label. Every figure describes only those that have one."]
    return labelling.caveats(manifest.row_name)
