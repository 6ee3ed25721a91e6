"""The best short rule over a case's signs: a few conditions joined by "and", or either of two such."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.metrics import f1_of_counts

_MOST_CLAUSES, _MOST_CONDITIONS = 2, 4
_BEAM = 30
# The F1 that each condition must earn. Without a price, the search buys the sample's noise.
_PRICE = 0.01
_MOST_NAMES = 10
_YES_OR_NO = {
    "new_pair": ("the pair is new", "the pair is not new"),
    "conversion_twin": ("it has a conversion twin", "it has no conversion twin"),
    "is_self": ("the sender pays itself", "the sender pays another account"),
}
_MEASURED = {
    "amount": "the amount is {}",
    "account_count": "the text shows {} accounts",
    "text_length": "the text has {} characters",
    "largest_value": "the largest value is {}",
    "listed_value": "the listed values add up to {}",
}
_NAMED = {"payment_format": "format", "currency": "currency"}
# The strata of `draw_validation`, as far as the signs show them.
_LOOKS = ["payment_format", "is_self", "new_pair"]

Merit = Callable[[np.ndarray], np.ndarray]
"""One value for each row of flags."""


@dataclass(frozen=True)
class Condition:
    sign: str
    test: str
    """The name of a comparison of pandas: `eq`, `ne`, `ge` or `le`."""
    value: object
    words: str

    def holds(self, signs: pd.DataFrame) -> np.ndarray:
        return getattr(signs[self.sign], self.test)(self.value).to_numpy(bool)


@dataclass(frozen=True)
class SimpleRule:
    """Flags a case if every condition of some clause holds."""

    clauses: tuple[tuple[Condition, ...], ...]

    def flags(self, signs: pd.DataFrame) -> np.ndarray:
        flagged = np.zeros(len(signs), bool)
        for clause in self.clauses:
            flagged |= np.logical_and.reduce([np.ones(len(signs), bool), *(c.holds(signs) for c in clause)])
        return flagged

    def __str__(self) -> str:
        clauses = (" and ".join(each.words for each in clause) or "every case" for clause in self.clauses)
        text = "; or ".join(clauses) or "no case"
        return f"{text[0].upper()}{text[1:]}."


def fit_rule(validation: pd.DataFrame) -> SimpleRule:
    """`validation` is signs with a `label` and an `ht_weight`, and holds both labels."""
    conditions = _conditions(validation[validation["label"] == 1])
    return _search(validation, conditions, _CautiousF1(validation), always=True)


def explain_answers(signs: pd.DataFrame, flagged: np.ndarray) -> SimpleRule:
    """The rule that agrees most with a predictor. `flagged` is the share of its runs that flag each case.

    A condition must earn its price in the errors of the trivial rule, which always gives the usual answer.
    """
    gain, errors = 2 * flagged - 1, max(min(flagged.sum(), (1 - flagged).sum()), 1)
    conditions = _conditions(signs)
    for sign in (each for each in _MEASURED if each in signs and signs[each].notna().any()):
        below = pd.Series(gain, signs.index).groupby(signs[sign]).sum().cumsum()
        for best in (below.argmin(), below.argmax()):
            conditions += _cut(sign, float(f"{below.index[best : best + 2].to_numpy(float).mean():.1e}"))
    return _search(signs, conditions, lambda flags: (flags @ gain / errors).round(9), always=gain.sum() > 0)


def _search(signs: pd.DataFrame, conditions: list[Condition], merit: Merit, *, always: bool) -> SimpleRule:
    """The rule to beat flags every case if `always`, and else none."""
    conditions = [each for each in conditions if 0 < each.holds(signs).sum() < len(signs)]
    holds = np.array([each.holds(signs) for each in conditions])
    clauses: list[tuple[int, ...]] = []
    flagged = np.zeros(len(signs), bool)
    # A clause of no conditions flags everything.
    best: list[tuple[int, ...]] = [()] if always else []
    highest = merit(flagged[None] | always)[0]
    while conditions and len(clauses) < _MOST_CLAUSES:
        clauses = [*clauses, _best_clause(holds, flagged, merit)]
        flagged = flagged | holds[list(clauses[-1])].all(axis=0)
        if (value := merit(flagged[None])[0] - _PRICE * sum(map(len, clauses))) > highest:
            best, highest = clauses, value
    return SimpleRule(tuple(tuple(conditions[at] for at in clause) for clause in best))


class _CautiousF1:
    """Weighted F1, with half a false alarm more in each sampled stratum where a rule flags anything.

    One benign case may stand for hundreds of rows. A rule that flags a few illicit cases of such a stratum,
    and by luck none of its benign ones, would otherwise seem free. The half is Jeffreys' prior.
    """

    def __init__(self, validation: pd.DataFrame) -> None:
        illicit, weight = validation["label"].to_numpy() == 1, validation["ht_weight"].to_numpy()
        self._hits, self._false = weight * illicit, weight * ~illicit
        stratum = validation.groupby(_LOOKS).ngroup().to_numpy()
        self._members = (stratum[:, None] == np.unique(stratum)).astype(np.float32)
        self._unseen = np.maximum((self._members * self._false[:, None]).max(axis=0) - 1, 0) / 2

    def __call__(self, flagged: np.ndarray) -> np.ndarray:
        """One value for each row of `flagged`."""
        found = np.where(flagged, self._hits, 0).sum(axis=1)
        touched = flagged.astype(np.float32) @ self._members > 0
        false = np.where(flagged, self._false, 0).sum(axis=1) + (touched * self._unseen).sum(axis=1)
        # Rounded, so that the order of additions on another machine cannot break a tie another way.
        return f1_of_counts(found, self._hits.sum() - found, false).round(9)


def _best_clause(holds: np.ndarray, flagged: np.ndarray, merit: Merit) -> tuple[int, ...]:
    """A beam search for the clause that adds most to `flagged`, less its price."""
    beam: list[tuple[int, ...]] = [()]
    best, highest = beam[0], -np.inf
    for size in range(1, _MOST_CONDITIONS + 1):
        longer = sorted(
            {tuple(sorted({*old, at})) for old in beam for at in range(len(holds)) if at not in old}
        )
        if not longer:
            break
        values = merit(holds[np.array(longer)].all(axis=1) | flagged) - _PRICE * size
        order = np.argsort(-values, kind="stable")
        if values[order[0]] > highest:
            best, highest = longer[order[0]], values[order[0]]
        # The first round keeps every condition, so that all pairs are tried.
        beam = [longer[at] for at in (order if size == 1 else order[:_BEAM])]
    return best


def _conditions(cases: pd.DataFrame) -> list[Condition]:
    """On the signs that these cases have. Where two rules tie, the one that comes first here is taken."""
    conditions = [
        Condition(sign, test, name, f"the {noun} {verb} {json.dumps(name, ensure_ascii=False)}")
        for sign, noun in _NAMED.items()
        if sign in cases
        for test, verb in (("eq", "is"), ("ne", "is not"))
        for name in cases.groupby(sign).size().nlargest(_MOST_NAMES).index
    ]
    for sign, (yes, no) in _YES_OR_NO.items():
        if sign in cases:
            conditions += [Condition(sign, "eq", True, yes), Condition(sign, "eq", False, no)]
    for sign in (each for each in _MEASURED if each in cases):
        # One digit, so that a cut is no single row's value and cannot hug the sample.
        cuts = cases[sign].quantile([0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.98]).dropna()
        for cut in sorted({float(f"{cut:.0e}") for cut in cuts}):
            conditions += _cut(sign, cut)
    return conditions


def _cut(sign: str, cut: float) -> list[Condition]:
    return [
        Condition(sign, test, cut, _MEASURED[sign].format(f"at {side} {cut:,.15g}"))
        for test, side in (("ge", "least"), ("le", "most"))
    ]
