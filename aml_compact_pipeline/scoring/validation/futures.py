"""What further reviews might find, and what a score would then give. See docs/methods/unknown.md."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from aml_compact_pipeline.estimation import Clusters, Lines, Sample, Stratification
from aml_compact_pipeline.release import census
from aml_compact_pipeline.review import Bands, Focus
from aml_compact_pipeline.scoring.figures.base import Subject
from aml_compact_pipeline.scoring.tally import Tally

RULES_FIND = 2 / 3
"""Until reviews say otherwise, the share of laundering that is supposed to be known already."""
SHOWN = 10
"""The futures that stand for all, evenly spaced from the worst estimate to the best."""

_FUTURES = 400
# Shapes of gamma priors: a vague one for all that is hidden, and a closer one for how it is spread.
_OVERALL, _BY_GROUP = 2, 8
_SCORE_CUTS, _HIGHEST_RATE = (0.6, 0.94), 0.95


def can_plan(subject: Subject) -> bool:
    """Whether it is a baseline whose flag the release has for every row."""
    table, flagged = subject.tally.sample.census.table, subject.tally.lines.flagged
    own = census.flags_by_name(table).get(subject.name)
    return own is not None and "score" in table and np.array_equal(own, flagged)


class Futures:
    """Seeded guesses at the outcomes of the rows below the line. They size a review, and enter no result."""

    def __init__(
        self, subject: Subject, case_flags: dict[str, np.ndarray], limits: Collection[str], rules_find: float
    ) -> None:
        """`case_flags` has each baseline's, by case."""
        self.subject, tally = subject, subject.tally
        table = tally.sample.census.table
        flags, rows = census.flags_by_name(table), table["rows"].to_numpy(int)
        label, none = table["label"].to_numpy(float, na_value=np.nan), np.zeros(len(table), bool)
        alerted, own = flags.get("alert", none), flags[subject.name]
        # No row below the line has an alert, so the known rows are set beside them without theirs.
        focus = Focus(flags | {"alert": none}, (subject.name,), limits)

        def by_flag(chosen: np.ndarray) -> np.ndarray:
            return np.bincount(own[chosen], rows[chosen], 2).astype(int)

        self.illicit, self.benign = by_flag(label == 1), by_flag(label == 0)
        self.open = by_flag(np.isnan(label) & alerted)
        self.true_share = (by_flag((label == 1) & alerted) + 0.5) / (by_flag((label >= 0) & alerted) + 1)
        line = np.repeat(np.arange(len(table)), rows * (np.isnan(label) & ~alerted))
        stratum, names = pd.factorize(table["stratum"], sort=True)
        score = table["score"].to_numpy()
        below = replace(focus, flags={name: each[line] for name, each in flags.items()})
        self.bands = bands = Bands.of(stratum[line], score[line], below)
        self.sizes, self.flagged = bands.sizes, bands.kind >= 2
        self.had, self.answered = (
            bands.count(table[key].to_numpy(bool)[line]) for key in ("drawn", "answered")
        )
        first = line[np.unique(bands.of_rows, return_index=True)[1]]
        kinds = replace(focus, flags={name: case_flags[name] for name in flags}).kinds(len(tally.cases))
        keys = 4 * names.get_indexer(tally.cases["stratum"]) + kinds
        found = pd.Series(keys[tally.sample.illicit & tally.sample.reviewed]).value_counts()
        self.found = found.reindex(4 * stratum[first] + bands.kind, fill_value=0).to_numpy()
        # What is hidden is supposed to score as the known laundering does.
        kind = focus.kinds(len(table))
        cuts = np.quantile(score[line] if len(line) else score, _SCORE_CUTS, method="lower")
        group = np.where(kind > 0, len(_SCORE_CUTS) + kind, np.searchsorted(cuts, score))
        known = np.bincount(group, rows * (label == 1)) + 0.5
        by_row = known[group[line]] / np.bincount(group[line])[group[line]]
        self._hide(np.bincount(bands.of_rows, by_row) / self.sizes, 1 / rules_find - 1)

    def _hide(self, base: np.ndarray, ratio: float) -> None:
        """`base` is each band's rate if as much were hidden as is known. Reviews so far update the guess."""
        random, kind, exposure = np.random.default_rng(0), self.bands.kind, base * self.answered
        found, seen = (np.bincount(kind, each, 4) for each in (self.found, exposure))
        overall = random.gamma(_OVERALL + found.sum(), 1 / (_OVERALL / ratio + seen.sum()), (_FUTURES, 1))
        by_kind = overall * random.gamma(_BY_GROUP + found, 1 / (_BY_GROUP + overall * seen))
        rate = np.minimum(by_kind[:, kind] * base, _HIGHEST_RATE)
        self.hidden = random.binomial(self.sizes - self.answered, rate)
        self.open_true = random.binomial(self.open, self.true_share, (_FUTURES, 2))

    @property
    def left(self) -> int:
        """The rows below the line that have not been drawn."""
        return int((self.sizes - self.had).sum())

    def after(self, new: int, figure: str, *, closed: bool) -> list[tuple[np.ndarray, ...]]:
        """For `subject_of`: the `SHOWN` futures once the cases drawn so far and `new` more have a label."""
        read = self.had + np.bincount(self.bands.turns(self.had, new), minlength=len(self.had))
        unread = self.sizes - self.answered
        found = self.found + np.random.default_rng(1).hypergeometric(
            self.hidden, unread - self.hidden, read - self.answered
        )
        illicit = self.illicit + self.open_true * closed
        benign = self.benign + (self.open - self.open_true) * closed
        weighted = found * self.sizes / np.maximum(read, 1)
        hits, misses = illicit[:, 1] + weighted @ self.flagged, illicit[:, 0] + weighted @ ~self.flagged
        estimate = {"precision": hits, "recall": hits / (hits + misses)}.get(figure, misses)
        chosen = np.argsort(estimate, kind="stable")[_FUTURES // SHOWN // 2 :: _FUTURES // SHOWN]
        return [(illicit[at], benign[at], self.open * (not closed), read, found[at]) for at in chosen]

    def subject_of(
        self, illicit: np.ndarray, benign: np.ndarray, open_: np.ndarray, read: np.ndarray, found: np.ndarray
    ) -> Subject:
        """As a release with these counts would give it. The first three are unflagged, and then flagged."""
        names, real = np.array([f"review_{at}" for at in range(len(read))], object), self.subject.tally.sample
        lines = pd.DataFrame(
            {
                "rows": np.r_[illicit, benign, open_, read, self.sizes - read],
                "label": np.r_[1, 1, 0, 0, np.full(2 + 2 * len(read), np.nan)],
                "stratum": np.r_[[None] * 6, names, names],
                "drawn": (drawn := np.repeat([False, True, False], [6, len(read), len(read)])),
                "answered": drawn,
                "rounds": int(real.census.table["rounds"].iloc[0]) + bool((read > self.had).any()),
            }
        )
        # By stratum: its rows, its illicit and benign cases, and whether they are flagged.
        sizes = np.r_[illicit.sum(), benign, self.sizes]
        counts = np.array(
            [np.r_[illicit.sum(), 0, 0, found], np.r_[0, min(benign[0], 1), benign[1], read - found]]
        )
        kept = counts.sum(axis=0) > 0
        sizes, counts, flagged = sizes[kept], counts[:, kept], np.r_[False, False, True, self.flagged][kept]
        codes = np.repeat(np.tile(np.arange(len(sizes)), 2), counts.ravel())
        label, flags = np.arange(len(codes)) < counts[0].sum(), flagged[codes]
        flags[: illicit[1]] = True
        mixed = (np.arange(len(kept)) >= 3)[kept]
        names = np.r_[["illicit", "left", "flagged"], names][kept][1:]
        strata = Stratification(sizes.astype(float), counts.sum(axis=0), mixed, codes, list(names), lines)
        cases = pd.DataFrame({"label": label, "party": self._parties(label, flags, strata.weights == 1)})
        known = Lines(np.r_[[0.0, 1.0] * 3, self.flagged, self.flagged])
        none = np.zeros((1, len(codes)), bool)
        tally = Tally(cases, [], Sample(label, strata, real.design), flags[None], none, lines=known)
        return Subject(tally, self.subject.interval, self.subject.name, self.subject.release)

    def _parties(self, label: np.ndarray, flags: np.ndarray, certain: np.ndarray) -> np.ndarray:
        """Cases that stand for themselves come in groups of the sizes that the real ones have."""
        party, kind = np.arange(len(label)), 2 * label + flags
        for at, sizes in self._group_sizes.items():
            own = np.flatnonzero(certain & (kind == at))
            party[own] = own[np.resize(sizes, len(own)).cumsum().searchsorted(np.arange(len(own)), "right")]
        return party

    @cached_property
    def _group_sizes(self) -> dict[int, np.ndarray]:
        tally = self.subject.tally
        sample, clusters = tally.sample, Clusters.of(tally.cases, tally.sample.weights)
        assert clusters
        kind = (2 * sample.illicit + tally.flags[0])[sample.weights == 1]
        codes = clusters.codes[sample.weights == 1]
        return {at: np.unique(codes[kind == at], return_counts=True)[1] for at in np.unique(kind[kind > 0])}
