"""Whether each test period is still like those before the test: in scores, alerts and customers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, Block, TextTable, percent
from aml_compact_pipeline.estimation import ALPHA, Moves, Panel, stability_index
from aml_compact_pipeline.release import census, history_of
from aml_compact_pipeline.scoring.figures.base import MOST_GROUPS, ScoreFigure, Subject
from aml_compact_pipeline.scoring.validation.gaps import short_periods
from aml_compact_pipeline.scoring.wording import listed

IN_A_YEAR = {"month": 12, "week": 53}
# In a large bank every move is beyond chance, so a shift must also be this large: the scores' index, a
# rate's change as a part of itself, and the change in a group's share.
LEAST_PSI, LEAST_CHANGE, LEAST_MOVE = 0.1, 0.1, 0.02
LARGE_PSI = 0.25
_BINS, _ALERT = 10, "alert"
_NO_SEGMENTS = ("period", "rule", "typology")


@dataclass(frozen=True)
class Share:
    before: float
    now: float
    shifted: bool

    def __str__(self) -> str:
        return f"from {percent(self.before)} to {percent(self.now)}"


@dataclass(frozen=True)
class Mix(Share):
    """Of the group whose share has shifted most, or failing that has moved most."""

    column: str
    group: str
    stability_index: float


@dataclass(frozen=True)
class PeriodDrift:
    period: str
    rows: int
    psi: float | None
    """Of the predictor's scores. None unless it scored the periods before the test too."""
    scores_shifted: bool
    flag_rate: Share | None
    alert_rate: Share | None
    """Of the ledger's own rules."""
    mix: list[Mix]
    shifted: bool

    def shifts(self, name: str) -> Iterator[tuple[str, str]]:
        """What has shifted, and by how much."""
        if self.scores_shifted:
            size = "large" if (self.psi or 0) >= LARGE_PSI else "moderate"
            yield f"the scores of {name}", f"{size}, with a stability index of {self.psi:.2f}"
        for whose, rate in (
            (f"flagged by {name}", self.flag_rate),
            ("alerted by the rules", self.alert_rate),
        ):
            if rate and rate.shifted:
                yield f"the share {whose}", str(rate)
        for each in self.mix:
            if each.shifted:
                yield f"the mix by {each.column}", f"{each.group} {each}"


@dataclass(frozen=True)
class Drift(ScoreFigure):
    reference: list[str]
    """The periods before the test."""
    periods: list[PeriodDrift]
    first_shift: str | None
    name: str = field(repr=False)
    short: list[str] = field(repr=False)

    needs_all_cases = False
    key = (
        "A star marks a shift. PSI is the population stability index: 0 is no change, 0.1 a moderate one and "
        "0.25 a large one."
    )

    @classmethod
    def of(cls, subject: Subject) -> Self | None:
        if subject.brief or not (subject.release and (manifest := subject.validated) and subject.period):
            return None
        if (history := history_of(subject.release)) is None:
            return None
        model = subject.entrant.baseline if subject.entrant else None
        short = list(short_periods(manifest))
        return cls.in_history(history, manifest.periods[0], subject.period, model, short)

    @classmethod
    def in_history(
        cls, history: pd.DataFrame, start: str, kind: str, model: str | None, short: list[str]
    ) -> Self | None:
        """None unless some period lies before the `start` of the test."""
        number, names = pd.factorize(history[census.GROUP + "period"], sort=True)
        if not (first := int((names < start).sum())):
            return None
        columns = segment_columns(history)
        # Every model and every period of a year share one chance of a false alarm, so that a period's
        # verdict stands however often one looks.
        tests = sum(name.startswith((census.SCORE, census.FLAG)) for name in history) + len(columns)
        panel = Panel(pd.factorize(history["party"])[0], number)
        watch = _Watch(history, panel, first, len(names), ALPHA / IN_A_YEAR[kind] / max(tests, 1))
        scores, alerts = watch.scores(model), watch.rate(_ALERT)
        flags = watch.rate(None if model == _ALERT else model)
        mixes = [watch.mix(column) for column in columns]
        periods = []
        for at, name in enumerate(names[first:]):
            (psi, moved), mix = scores[at], [each[at] for each in mixes]
            shifted = moved or any(each.shifted for each in (flags[at], alerts[at], *mix) if each)
            rows = int((number == first + at).sum())
            periods.append(PeriodDrift(name, rows, psi, moved, flags[at], alerts[at], mix, shifted))
        shift = next((each.period for each in periods if each.shifted), None)
        return cls(list(names[:first]), periods, shift, model or "", short)

    def tables(self) -> list[TextTable]:
        return self.tables_of({self.name: self})

    def sentences(self) -> list[str]:
        return [*self.findings({self.name: self}), self.key]

    @classmethod
    def beside(cls, figures: Mapping[str, Self]) -> list[Block]:
        return [*cls.tables_of(figures), *cls.findings(figures), cls.key]

    @classmethod
    def tables_of(cls, figures: Mapping[str, Self]) -> list[TextTable]:
        """One for the predictors, and one for the ledger."""
        periods = next(iter(figures.values())).periods
        models, ledger = {}, {"Alerted by the rules": _shares([each.alert_rate for each in periods])}
        for name, figure in figures.items():
            indices = (_index(each.psi, each.scores_shifted) for each in figure.periods)
            models[f"PSI of {name}"] = [NOTHING, *indices]
            models[f"Flagged by {name}"] = _shares([each.flag_rate for each in figure.periods])
        for mixes in zip(*(each.mix for each in periods), strict=True):
            indices = (_index(each.stability_index, each.shifted) for each in mixes)
            ledger[f"PSI of {mixes[0].column}"] = [NOTHING, *indices]
        names = ["Before the test", *(each.period for each in periods)]
        tables = (
            TextTable([title, *columns], list(zip(names, *columns.values(), strict=True))).trimmed()
            for title, columns in (("Drift in the scores", models), ("Drift in the ledger", ledger))
        )
        return [table for table in tables if len(table.header) > 1]

    @classmethod
    def findings(cls, figures: Mapping[str, Self]) -> list[str]:
        """Each thing that has shifted is named once, in the period in which it first did."""
        first, began = next(iter(figures.values())), dict[str, tuple[str, str]]()
        for name, figure in figures.items():
            for each in figure.periods:
                for what, size in each.shifts(name):
                    began.setdefault(what, (each.period, size))
        before = " to ".join(dict.fromkeys([first.reference[0], first.reference[-1]]))
        said = [
            f"In {period} there was a shift in "
            + listed([f"{what} ({size})" for what, (since, size) in began.items() if since == period])
            + "."
            + " The export holds only part of that period, which may be the cause." * (period in first.short)
            for period in sorted({period for period, _ in began.values()})
        ]
        if said:
            return [*said, "The figures for the long run suppose that nothing drifts, so find the cause."]
        own = first.periods[0]
        watched = [
            *["scores"] * any(each.periods[0].psi is not None for each in figures.values()),
            *["alert rates"] * bool(own.alert_rate or own.flag_rate),
            *["the mix of segments"] * bool(own.mix),
        ]
        return [f"Against {before}, no shift is established in {listed(watched, 'or')}."] if watched else []


def _index(psi: float | None, shifted: bool) -> str:
    return NOTHING if psi is None else "* " * shifted + f"{psi:.3f}"


def _shares(shares: list[Share | None]) -> list[str]:
    """Before the test, and then in each period."""
    before = shares[0].before if shares[0] else None
    return [
        percent(before),
        *("* " * each.shifted + percent(each.now) if each else NOTHING for each in shares),
    ]


def segment_columns(table: pd.DataFrame) -> list[str]:
    """Those of a history or a census that say what kind of party a row is of, in a few values."""
    names = (name.removeprefix(census.GROUP) for name in table if name.startswith(census.GROUP))
    return [
        name
        for name in names
        if name not in _NO_SEGMENTS and 1 < table[census.GROUP + name].nunique(dropna=False) <= MOST_GROUPS
    ]


def groups_in(table: pd.DataFrame, column: str) -> tuple[np.ndarray, list[str]]:
    codes, names = pd.factorize(table[census.GROUP + column].fillna(""), sort=True)
    return codes, [name or "(none)" for name in names]


@dataclass(frozen=True)
class _Watch:
    """Each method gives a list by test period."""

    history: pd.DataFrame
    panel: Panel
    first: int
    end: int
    alpha: float

    def scores(self, model: str | None) -> list[tuple[float | None, bool]]:
        if not (reference := self._reference(model)) or f"{census.SCORE}{model}" not in self.history:
            return [(None, False)] * (self.end - self.first)
        score = self.history[f"{census.SCORE}{model}"].to_numpy(float, na_value=np.nan)
        earlier = score[(self.panel.period < self.first) & ~np.isnan(score)]
        edges, ties = np.unique(
            np.quantile(earlier, np.arange(1, _BINS) / _BINS, method="inverted_cdf"), return_counts=True
        )
        # A score that fills several tenths is a bin by itself, so that a move to either side of it shows.
        edges = np.union1d(edges, np.nextafter(edges[ties > 1], -np.inf))
        moves = self._moves(np.where(np.isnan(score), 0, 1 + edges.searchsorted(score)), reference)
        indices = [stability_index(moves.before, rows) for rows in moves.rows]
        beyond = [bool(each.any()) for each in self._beyond_chance(moves)]
        return [(psi, own and psi >= LEAST_PSI) for psi, own in zip(indices, beyond, strict=True)]

    def rate(self, model: str | None) -> list[Share | None]:
        if not (reference := self._reference(model)):
            return [None] * (self.end - self.first)
        moves = self._moves(1 - self.history[f"{census.FLAG}{model}"].to_numpy(int, na_value=0), reference)
        before, beyond = float(moves.before[0] / moves.before.sum()), self._beyond_chance(moves)[:, 0]
        return [
            Share(before, now, bool(own and abs(now - before) >= LEAST_CHANGE * before))
            for now, own in zip((moves.rows[:, 0] / moves.rows.sum(axis=1)).tolist(), beyond, strict=True)
        ]

    def mix(self, column: str) -> list[Mix]:
        codes, names = groups_in(self.history, column)
        moves, found = self._moves(codes, range(self.first)), []
        before = moves.before / moves.before.sum()
        for rows, beyond in zip(moves.rows, self._beyond_chance(moves), strict=True):
            now, index = rows / rows.sum(), stability_index(moves.before, rows)
            shifted = beyond & (abs(now - before) >= LEAST_MOVE)
            # Shares add up to one, so others fall where one rises. The cause moves most for its size.
            at = np.argmax(shifted + abs(now - before) / np.sqrt(2 * (now + before) + 1e-12))
            found.append(Mix(float(before[at]), float(now[at]), bool(shifted[at]), column, names[at], index))
        return found

    def _reference(self, model: str | None) -> range:
        """From the first period that has a score or an alert. Before it, the files had not begun."""
        if f"{census.FLAG}{model}" not in self.history:
            return range(0)
        score = self.history.get(f"{census.SCORE}{model}")
        flags = self.history[f"{census.FLAG}{model}"]
        known = flags.to_numpy(bool, na_value=False) if score is None else score.notna().to_numpy()
        return range(self.panel.period[known].min(initial=self.first), self.first)

    def _moves(self, kind: np.ndarray, reference: range) -> Moves:
        return self.panel.moves(kind, reference, range(self.first, self.end))

    def _beyond_chance(self, moves: Moves) -> np.ndarray:
        kinds = moves.rows.shape[1]
        return moves.chance < self.alpha / (kinds if kinds > 2 else 1)
