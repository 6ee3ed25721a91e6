"""What the cases leave out of the ledger, which keeps a limit from passing on too low a count."""

import math
from dataclasses import dataclass

import numpy as np

from aml_compact_pipeline.release import Labelling, Manifest, labelling_of
from aml_compact_pipeline.sources import Periods

# A long weekend may have no payment.
_QUIET_DAYS = 3


@dataclass(frozen=True)
class Gaps:
    blind: bool
    """Whether most rows without an alert have no label, and no review stands for them."""
    some_parties: bool
    """Whether the other partitions hold the rest of the same periods."""
    alerted: float
    unalerted: float
    """The test rows of each kind, over those that the cases stand for."""
    covered: dict[str, float]
    """By test period, the share of its days that the payments span."""
    unit: str

    @classmethod
    def of(cls, manifest: Manifest, reviewed: bool) -> "Gaps":
        counts = labelling_of(manifest) or Labelling(test_rows=0, unlabelled=0)
        unalerted, labelled = counts.not_alerted, counts.not_alerted_labelled or 0
        blind = not reviewed and (counts.alert_recall_by_construction or 2 * labelled < (unalerted or 0))
        if unalerted is None:
            unalerted, labelled = counts.test_rows, counts.test_rows - counts.unlabelled
        unseen = 0 if reviewed else unalerted - labelled
        return cls(
            blind=blind,
            some_parties=manifest.facts.get("partitions", {}).get("method") == "parties",
            alerted=_over_the_rest(counts.test_rows - unalerted, counts.unlabelled - unseen),
            unalerted=_over_the_rest(unalerted, unseen),
            covered=_covered(manifest),
            unit=manifest.unit,
        )

    def scale(self, figure: str, quiet: bool, period: str | None) -> float:
        """What a count must be multiplied by, if the rows and days left out are like those that are not."""
        if self.some_parties:
            return math.inf
        rows = max(self.alerted, self.unalerted)
        if quiet:
            rows = self.alerted if figure == "alerts_per_period" else self.unalerted
        shares = [self.covered.get(period, 1)] if period else list(self.covered.values()) or [1]
        return rows / float(np.mean(shares))

    def notes(self, limits_on_counts: bool) -> list[str]:
        notes = [
            f"The payments span only {share:.0%} of {name}, which counts as a whole period and so lowers the "
            "counts."
            for name, share in self.covered.items()
            if share < 1
        ]
        if self.blind:
            notes.append(
                "Rows that were never alerted have hardly any labels, so these counts leave them out, and no "
                "limit that depends on them can pass. Sample them with 'aml-compact review draw'."
            )
        if self.some_parties:
            notes.append(
                f"The test partition holds only some of the {self.unit}s, so the counts are lower than the "
                "whole ledger's, and no limit on a count can pass."
            )
        elif limits_on_counts and self.scale("alerts_per_period", self.blind, None) > 1:
            notes.append(
                "A limit on a count passes only if it would with the unlabelled rows and missing days added "
                "in proportion."
            )
        return notes


def _over_the_rest(rows: int, left_out: int) -> float:
    return 1 if left_out <= 0 else math.inf if left_out >= rows else rows / (rows - left_out)


def _covered(manifest: Manifest) -> dict[str, float]:
    facts, kind = manifest.facts.get("transactions", {}), manifest.source.period
    if kind is None or kind == "all" or not facts.get("first_day"):
        return {}
    span = np.array([facts["first_day"], facts["last_day"]], "datetime64[D]")
    periods, (first, last) = (
        Periods.over(span.astype("datetime64[us]").astype(int), kind, None),
        span.astype(int),
    )
    days, held = np.diff(periods.days), np.diff(periods.days.clip(first, last + 1))
    shares = dict(
        zip(periods.names, np.where(days - held > _QUIET_DAYS, held / days, 1).tolist(), strict=True)
    )
    return {name: shares.get(name, 1) for name in manifest.periods}
