"""How much of the test partition has labels, and the caveats that every score then carries."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from aml_compact_pipeline.core.units import Unit
from aml_compact_pipeline.partitions import NAMES, TEST
from aml_compact_pipeline.release.format import Labelling, Manifest
from aml_compact_pipeline.review import ReviewCounts
from aml_compact_pipeline.sampling import outcomes


def count_labelling(
    transactions: pa.Table,
    partition: np.ndarray,
    reviews: ReviewCounts | None = None,
    split: str = NAMES[TEST],
) -> Labelling:
    tested = partition == NAMES.index(split)
    labelled = outcomes(transactions, partition)[tested] >= 0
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


def only_labelled(unit: Unit, reviews: ReviewCounts | None, limits: Mapping[str, float | None]) -> bool:
    """Elliptic's published task is its labelled nodes. A review or a limit is about all of them."""
    return unit.labelled_only and reviews is None and all(each is None for each in limits.values())


def labelling_of(manifest: Manifest) -> Labelling:
    counts = manifest.labelling or _worked_out(manifest)
    # Where no row without an alert is illicit, a build leaves those rows unlabelled, and takes a census.
    alerts, quiet = _alerts_that_miss_nothing(manifest), counts.not_alerted_labelled
    if alerts is None or "data/census.parquet" in manifest.files:
        quiet = 0
    elif quiet is None:
        quiet = counts.test_rows - counts.unlabelled - alerts
    narrow = counts.split != "test" or only_labelled(
        manifest.unit, counts.reviews, manifest.settings.get("limits", {})
    )
    return counts.model_copy(update={"only_labelled": narrow, "presumed": quiet})


def _worked_out(manifest: Manifest) -> Labelling:
    """For a release that did not record its counts."""
    labelled, read = sum(each.population for each in manifest.strata), manifest.facts.transactions
    unlabelled = read.unlabelled
    # Format 1 took the last fifth of the rows for the test partition. Otherwise, all may lie there.
    if unlabelled and manifest.format_version == 1 and manifest.settings["partitions"]["method"] != "steps":
        unlabelled = read.rows - int(0.8 * read.rows) - labelled
    only_alerts = bool(unlabelled) and _alerts_that_miss_nothing(manifest) == labelled
    return Labelling(
        test_rows=labelled + unlabelled, unlabelled=unlabelled, alert_recall_by_construction=only_alerts
    )


def _alerts_that_miss_nothing(manifest: Manifest) -> int | None:
    """How many labelled rows have an alert, if every illicit one does."""
    alert = next((each.exact or each.labelled for each in manifest.baselines if each.kind == "alert"), None)
    illicit = sum(each.population for each in manifest.strata if each.label == 1)
    return round(illicit / alert["precision"]) if alert and alert["recall"] == 1 else None


def caveats(manifest: Manifest) -> list[str]:
    """Sentences to stand beside any score. A weighted release has none if every test row has a label."""
    if mined := manifest.mined:
        tainted = " Tuning on them voids a score on that split." * (mined.split == "test")
        return [
            f"These cases were mined from errors on the {mined.split} split of {mined.dataset}, and estimate "
            f"no population. The predictors whose errors chose them do badly here by construction.{tainted}"
        ]
    if manifest.labelling is None and manifest.unit.labelled_only:
        task = f"The task is to judge the {manifest.unit}s that have a label"
        return [f"{task}, and no figure speaks of the others."]
    counts = labelling_of(manifest)
    reviews, unknown, rows = (
        counts.reviews,
        counts.unlabelled + counts.presumed,
        f"{counts.split} {manifest.row_name}s",
    )
    notes = [
        unknown
        and f"{unknown:,} of the {counts.test_rows:,} {rows} have no known outcome. "
        + (
            f"The task is to judge the other {counts.test_rows - unknown:,}, and no figure speaks of these."
            if counts.only_labelled
            else "Estimates rest on the others, and intervals allow for either outcome of each. Close "
            "the open alerts, or sample the rest with 'aml-compact review draw', to narrow them."
        ),
        counts.alert_recall_by_construction
        and "Only alerts have labels, so the estimated recall of `alert` is 100% by construction.",
    ]
    if reviews:
        notes += [
            reviews.reviewed
            and f"People reviewed {reviews.reviewed:,} of the {reviews.rows:,} {rows} with neither an "
            f"alert nor a label, and found {reviews.found:,} illicit. So recall and the number missed "
            "are estimates, which take every review and every alert's outcome as true.",
            reviews.blank
            and f"{reviews.blank:,} cases drawn for review have no label. Intervals allow for either.",
            reviews.reviewed
            and len(reviews.rounds) > 1
            and f"The reviews were drawn in {len(reviews.rounds)} rounds. The intervals are wider for "
            "that, since the drawing may have stopped on a result.",
            reviews.corrected and f"Later sheets changed {reviews.corrected:,} of the reviewers' labels.",
            *(reviews.agreement.sentences() if reviews.agreement else ()),
            *reviews.unused(),
        ]
    return [note for note in notes if isinstance(note, str)]
