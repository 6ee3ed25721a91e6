"""What answers given at random add to a difference between predictors. See docs/methods/comparisons.md."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from aml_compact_pipeline.estimation.counts import Counts
from aml_compact_pipeline.estimation.sample import Sample
from aml_compact_pipeline.estimation.sampled_illicit import TERMS

# Where a run may stop anywhere, the shares of alpha: all certain cases, the illicit ones, the sampled ones.
_CERTAIN, _ILLICIT, _SAMPLED = 0.7, 0.1, 0.2
# A test of fixed length could spend all of alpha. The rest is for models that differ and are equally good.
_FIXED_LENGTH = 0.8
_BETS, _TIMID_BET, _BOLD_BET = 6, 0.04, 1.5
_SCORE_LEVELS = 64
# How often runs of independent answers are taken to drift.
_DRIFT_LEVEL = 0.01


@dataclass(frozen=True)
class Verdicts:
    """A predictor's answers in the order in which they are asked, by case or by group of cases."""

    surely: np.ndarray
    possibly: np.ndarray
    """Runs × groups: the wrong answers, and those with the failed requests."""
    illicit: np.ndarray
    weights: np.ndarray
    cases: np.ndarray
    """How many each group stands for."""
    pace: np.ndarray
    """That of its zone in a sequential sample, and 0 for any other case."""

    @classmethod
    def of(cls, sample: Sample, flags: np.ndarray, failed: np.ndarray | None) -> "Verdicts":
        order = slice(None) if sample.order is None else sample.order
        wrong, pace = flags != sample.illicit, np.zeros(len(sample.illicit))
        failed = np.zeros_like(wrong) if failed is None else failed
        if schedule := sample.schedule:
            pace[len(pace) - len(schedule.zone) :] = schedule.pace[schedule.zone]
        surely, possibly = (wrong & ~failed)[:, order], (wrong | failed)[:, order]
        return cls(surely, possibly, sample.illicit[order], sample.weights[order], np.ones(len(pace)), pace)

    def beside(self, other: "Verdicts") -> "Verdicts":
        """On the cases that both reached."""
        n = len(other.illicit)
        if n >= len(self.illicit):
            return self
        return replace(other, surely=self.surely[:, :n], possibly=self.possibly[:, :n])


class Losses(NamedTuple):
    """What a predictor's wrong answers cost it in one metric."""

    metric: str
    counts: Counts
    verdicts: Verdicts
    by_label: np.ndarray
    """The cost of one benign row, and of one illicit row, that every run gets wrong."""
    by_case: np.ndarray
    """2 × groups: the cost of each one's row, without and with the failed requests."""
    drifts: bool

    @classmethod
    def of(cls, metric: str, counts: Counts, verdicts: Verdicts) -> "Losses":
        slopes = _slopes(metric, counts)
        shares = slopes / len(verdicts.surely)
        either = np.stack([shares @ verdicts.surely, shares @ verdicts.possibly], axis=1)
        by_case = np.choose(verdicts.illicit, either)
        return cls(metric, counts, verdicts, shares.sum(axis=1), by_case, _drifts(slopes, verdicts))


def answer_margin(first: Losses, second: Losses, alpha: float) -> float:
    """How far the luck of these answers may have moved a difference, even if every row were a case.

    The square of each case's effect on the difference is at least its variance, on average. That holds
    whether effects are counted from the right answer or from the wrong one, so the lesser sum is taken.
    """
    a, b = first.verdicts.beside(second.verdicts), second.verdicts.beside(first.verdicts)
    label, rows = a.illicit.astype(int), a.weights * a.cases
    effects = first.by_case[:, : len(rows)] - second.by_case[::-1, : len(rows)]
    right, wrong = (
        np.bincount(label, np.maximum(*each**2) * rows)
        for each in (effects, effects - (first.by_label - second.by_label)[label])
    )
    # One more illicit case on which they differ, or answers that happen to agree would be called exact.
    variance = max(first.by_label[1], second.by_label[1]) ** 2 + np.minimum(right, wrong).sum()
    # A sequential run has many looks, so each has the share that the certain cases have in `beats_chance`.
    share = (_CERTAIN if a.pace.any() else 1) * _noise_left(a.surely, b.surely, a)
    margin = NormalDist().inv_cdf(1 - alpha * share / 2) * math.sqrt(variance)
    if first.drifts or second.drifts:
        return max(margin, run_margin(first.metric, first.counts, second.counts, alpha) or 0)
    return margin


def run_margin(metric: str, first: Counts, second: Counts, alpha: float) -> float | None:
    """Half of Welch's interval for a difference, over those of the two that have several runs."""
    repeated = [_by_run(metric, each)[0] for each in (first, second) if each.runs > 1]
    if not repeated:
        return None
    runs, variance = np.array([(len(each), each.var(ddof=1) / len(each)) for each in repeated]).T
    if not variance.any():
        return 0.0
    from scipy.special import stdtrit  # Slow to load, and a single run does without.

    freedom = variance.sum() ** 2 / (variance**2 / (runs - 1)).sum()
    return float(stdtrit(freedom, 1 - alpha / 2)) * math.sqrt(variance.sum())


def beats_chance(first: Verdicts, second: Verdicts, alpha: float, *, anytime: bool) -> bool:
    """Whether the first is right more than a second run of one model would be, but with chance `alpha`.

    Between two such runs, each case favours either with equal chance. A failed request counts against the
    first. Only equal numbers of runs have that symmetry, so the others are left out.
    """
    a, b = first.beside(second), second.beside(first)
    runs = min(len(a.surely), len(b.surely))
    own, rival = a.possibly[:runs].mean(axis=0), b.surely[:runs].mean(axis=0)
    gains, tested = rival - own, (a.pace == 0) | (not anytime)
    alpha *= _noise_left(a.surely[:runs], b.surely[:runs], a)
    # The F1 of both together, which no swap of their answers changes. It sets the worth of each label.
    errors = (own + rival) * a.weights * a.cases * tested
    found = 2 * a.weights[a.illicit] @ a.cases[a.illicit] - errors[a.illicit].sum()
    pooled = 2 * found / (2 * found + errors.sum())
    scores = gains * a.weights * np.where(a.illicit, 2 - pooled, pooled) * tested
    if not anytime:
        return signs_exceed(scores, a.cases, _FIXED_LENGTH * alpha)
    if signs_exceed(scores, a.cases, _CERTAIN * alpha) or signs_exceed(
        gains * a.illicit, a.cases, _ILLICIT * alpha
    ):
        return True
    live = ~tested & (gains != 0)
    bets = np.geomspace(_TIMID_BET, _BOLD_BET / a.pace[~tested].min(initial=1), _BETS)
    stakes = np.minimum(bets[:, None] * a.pace[live], 0.95)
    wealth = np.logaddexp.reduce(np.log1p(stakes * gains[live]) @ a.cases[live]) - math.log(_BETS)
    return bool(wealth >= -math.log(_SAMPLED * alpha))


def signs_exceed(scores: np.ndarray, repeats: np.ndarray, alpha: float) -> bool:
    """Whether random signs would give so high a sum with chance at most `alpha`: a weighted McNemar test.

    The sizes are rounded up to whole numbers, for which the test is exact.
    """
    live = (scores != 0) & (repeats > 0)
    if not live.any():
        return False
    scores, repeats = scores[live], repeats[live]
    sizes = np.ceil(np.abs(scores) / np.abs(scores).max() * _SCORE_LEVELS - 1e-9)
    total, deviation = round((np.sign(scores) * sizes) @ repeats), math.sqrt(sizes**2 @ repeats)
    if total <= 0 or total > deviation * math.sqrt(-2 * math.log(alpha)):  # Hoeffding's inequality
        return total > 0
    # The sum's distribution, from its characteristic function. Under 1e-13 lies beyond eight deviations.
    span = 2 ** math.ceil(math.log2(16 * deviation))
    angles, wave = 2 * np.pi * np.fft.rfftfreq(span), 1.0
    for size in np.unique(sizes):
        wave = wave * np.cos(size * angles) ** round(repeats[sizes == size].sum())
    return bool(np.fft.irfft(wave, span)[total : span // 2].sum() <= alpha)


def _noise_left(own: np.ndarray, rival: np.ndarray, cases: Verdicts) -> float:
    """How much of single runs' disagreement is left in the means of these: about 1 / runs, if they vary.

    Runs are added because a pair is still open, which is a further look. So their test gets this share of
    alpha. No swap of the two's answers changes it.
    """
    if len(own) == len(rival) == 1:
        return 1.0
    p, q, rows = own.mean(axis=0), rival.mean(axis=0), cases.weights * cases.cases
    return float(((p - q) ** 2 @ rows + 1) / ((p + q - 2 * p * q) @ rows + 1))


def _by_run(metric: str, counts: Counts) -> tuple[np.ndarray, np.ndarray]:
    """The metric, and its denominator."""
    (gain, misses, alarms), found = TERMS[metric], counts.found
    whole = np.maximum(gain * found + misses * (counts.illicit - found) + alarms * counts.false_positives, 1)
    return gain * found / whole, whole


def _slopes(metric: str, counts: Counts) -> np.ndarray:
    """What a wrong answer on one benign row, and on one illicit row, costs each run: 2 × runs."""
    (gain, misses, alarms), (value, whole) = TERMS[metric], _by_run(metric, counts)
    return np.array([alarms * value, gain - (gain - misses) * value]) / whole


def _drifts(slopes: np.ndarray, verdicts: Verdicts) -> bool:
    """Whether whole runs differ by more than independent answers would, as two trainings of a model may."""
    if (runs := len(verdicts.surely)) < 2:
        return False
    from scipy.special import chdtri

    answered = (verdicts.surely == verdicts.possibly).all(axis=0)
    costs = slopes.mean(axis=1)[verdicts.illicit.astype(int)] * verdicts.weights * answered
    expected = costs**2 @ verdicts.surely.var(axis=0)
    between = (verdicts.surely @ costs).var()
    return bool(expected and (runs - 1) * between > chdtri(runs - 1, _DRIFT_LEVEL) * expected)
