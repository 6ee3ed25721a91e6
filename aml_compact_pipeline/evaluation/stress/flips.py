"""How often a model's verdict flips on twins, and what that establishes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Self

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.display import NOTHING, Drawn, Figure, TextTable, percent
from aml_compact_pipeline.estimation import ALPHA, Metric, exceeds, most_excess, share_of
from aml_compact_pipeline.evaluation.stress.twins import CONTROL, EVIDENCE, REPEAT, SURFACE, SURFACE_KINDS
from aml_compact_pipeline.release import Release

# The verdict makes one claim for each kind, one for all of them at once, and one about the evidence.
_ALPHA = ALPHA / (len(SURFACE_KINDS) + 2)
# A model ignores the evidence if less than this share of its flags can rest on it.
NEGLIGIBLE = 0.15

_TITLES = {
    REPEAT: "Asked again, unchanged",
    "aliases": "Other aliases",
    "order": "Lines in another order",
    "scale": "Larger amounts",
    "format": "Other payment formats",
    SURFACE: "All these changes at once",
    EVIDENCE: "Without the rest of the attempt",
    CONTROL: "Without as many unrelated transfers",
}
_FOLLOWED = {
    "aliases": "the aliases",
    "order": "the order of the lines",
    "scale": "the size of the amounts",
    "format": "the payment format",
}
_NO_TWINS = {
    "aliases": "no case names two accounts",
    "order": "no case lists transfers at two different times",
    "scale": "the cases show no amounts",
    "format": "the cases do not show two payment formats that could take each other's place",
    SURFACE: "no kind of change applies",
    EVIDENCE: "no illicit case shows both the rest of its attempt and as many unrelated transfers",
}
_NO_ATTEMPT = "the label of this kind of case does not say which transfers are the laundering"
_CONSTANT = {
    0.0: "It flags none of these cases and twins, so its verdicts cannot show what it follows.",
    1.0: "It flags all of these cases and twins, so its verdicts cannot show what it follows.",
}
_ON_EVIDENCE = {
    "used": "uses the evidence",
    "ignored": "ignores the evidence",
    "undecided": "is not shown either to use or to ignore the evidence",
    "untested": "cannot be tested on the evidence here",
}


@dataclass(frozen=True, kw_only=True)
class Flips:
    cases: int
    flip_rate: Metric
    unknown: int
    """Cases whose request, or whose twin's, failed or was never made. The interval allows for either."""
    probability_shift: float | None = None
    """The mean size of the change in the model's probability, over the pairs that have two."""
    why_none: str | None = None

    @staticmethod
    def count(own: pd.DataFrame, twins: pd.DataFrame) -> dict:
        """Each is what `said_in` gives, by the original's id."""
        changes = (twins[own.columns] - own.reindex(twins.index)).abs()
        unknown, shifts = int(changes["verdict"].isna().sum()), changes["probability"].dropna()
        return {
            "cases": len(twins),
            "flip_rate": share_of(float(changes["verdict"].sum()), unknown, len(twins)),
            "unknown": unknown,
            "probability_shift": round(float(shifts.mean()), 4) if len(shifts) else None,
        }


@dataclass(frozen=True, kw_only=True)
class SurfaceFlips(Flips):
    established: bool
    """Whether it flips more often than on an unchanged repeat."""
    by_kind: dict[str, "SurfaceFlips"] | None = None


@dataclass(frozen=True, kw_only=True)
class EvidenceFlips(Flips):
    control: Flips
    flagged_cases: int
    """Those of the cases that the model flags as they are. The finding rests on these."""
    finding: str
    """`used`, `ignored`, `undecided` or `untested`."""


@dataclass(frozen=True)
class Stress(Figure):
    verdict: str
    repeat: Flips
    surface: SurfaceFlips
    """For all the kinds of change at once."""
    evidence: EvidenceFlips
    _rows: dict[str, Flips] = field(repr=False)

    @classmethod
    def of(cls, release: Release, twins: pd.DataFrame, run: pd.DataFrame) -> Self:
        """`twins` has `original`, `kind` and the columns of `said_in`. `run` answers the originals."""
        own = said_in(run)

        def of_kind(kind: str) -> pd.DataFrame:
            chosen = twins[twins["kind"] == kind].set_index("original")
            return chosen.reindex(columns=own.columns).astype(float)

        def table(*kinds: str) -> pd.DataFrame:
            """The original's verdict and those of some kinds, for the cases with a twin of the first."""
            said = [each["verdict"] for each in (own, *map(of_kind, kinds))]
            return pd.concat([each.reindex(said[1].index) for each in said], axis=1, ignore_index=True)

        def count(kind: str) -> dict:
            return Flips.count(own, of_kind(kind))

        def surface(kind: str, by_kind: dict[str, SurfaceFlips] | None = None) -> SurfaceFlips:
            verdicts = table(kind, REPEAT)
            more = (abs(twin - first) - abs(again - first) for first, twin, again in _either_way(verdicts))
            return SurfaceFlips(
                **count(kind),
                why_none=_NO_TWINS[kind] if verdicts.empty else None,
                established=exceeds(np.min(list(more), axis=0), _ALPHA),
                by_kind=by_kind,
            )

        kinds, verdicts = {kind: surface(kind) for kind in SURFACE_KINDS}, table(EVIDENCE, CONTROL)
        why = _NO_TWINS[EVIDENCE] if release.manifest.unit.is_payment else _NO_ATTEMPT
        evidence = EvidenceFlips(
            **count(EVIDENCE),
            why_none=why if verdicts.empty else None,
            control=Flips(**count(CONTROL)),
            flagged_cases=int(verdicts[0].sum()),
            finding=_finding(verdicts),
        )
        repeat, whole = Flips(**count(REPEAT)), surface(SURFACE, kinds)
        rows = {REPEAT: repeat, **kinds, SURFACE: whole, EVIDENCE: evidence, CONTROL: evidence.control}
        given = {*twins["verdict"], *twins["original"].map(own["verdict"])}
        verdict = _CONSTANT.get(given.pop()) if len(given) == 1 else None
        return cls(verdict or _verdict(repeat, whole, evidence), repeat, whole, evidence, rows)

    def tables(self) -> Iterator[TextTable]:
        more = {kind: each.established for kind, each in self._rows.items() if isinstance(each, SurfaceFlips)}
        notes = {kind: "More than the repeat" for kind, established in more.items() if established}
        notes |= {EVIDENCE: "More than the control"} if self.evidence.finding == "used" else {}
        rows = (
            {
                "Twin": _TITLES[kind],
                "Cases": f"{each.cases:,}",
                "No answer": f"{each.unknown:,}" if each.unknown else NOTHING,
                "Flips": percent(rate.value),
                "95% interval": Drawn(f"{percent(rate.low)} to {percent(rate.high)}", **vars(rate)),
                "Probability moves by": percent(each.probability_shift),
                "Established": notes.get(kind, NOTHING),
            }
            for kind, each in self._rows.items()
            if each.cases and (rate := each.flip_rate)
        )
        yield TextTable.of(rows, "How often the verdict flips on a twin")

    def sentences(self) -> Iterator[str]:
        yield self.verdict
        for kind, each in self._rows.items():
            if each.why_none:
                yield f'There is no twin "{_TITLES[kind]}", since {each.why_none}.'
        if any(each.unknown for each in self._rows.values()):
            yield "Some requests failed or were not made. Intervals and verdict allow for any answer."
        yield "The rates describe a sample that is rich in laundering, and enter no score."


def said_in(run: pd.DataFrame) -> pd.DataFrame:
    """By case, `verdict` and `probability`. A non-answer is not flagged, and a failed request is NaN."""
    failed = run["status"].eq("error").fillna(False).to_numpy(bool)
    verdicts = np.where(failed, np.nan, run["prediction"].to_numpy(float, na_value=0))
    chances = run.reindex(columns=["probability"])["probability"].to_numpy(float, na_value=np.nan)
    return pd.DataFrame({"verdict": verdicts, "probability": chances}, run["case_id"])


def _either_way(verdicts: pd.DataFrame) -> Iterator[np.ndarray]:
    """The columns, under each way of filling in what is unknown of a case."""
    known = verdicts.to_numpy(float)
    return (np.where(np.isnan(known), fill, known).T for fill in product((0, 1), repeat=known.shape[1]))


def _finding(verdicts: pd.DataFrame) -> str:
    """Evidence is used if taking it away costs flags that the control keeps."""
    if verdicts.empty:
        return "untested"
    lost = np.array([first * (control - twin) for first, twin, control in _either_way(verdicts)])
    if exceeds(lost.min(axis=0), _ALPHA):
        return "used"
    most = lost.max(axis=0)
    flagged = (verdicts[0] == 1).to_numpy() | (most > 0)
    return "ignored" if most_excess(most[flagged], _ALPHA) < NEGLIGIBLE else "undecided"


def _verdict(repeat: Flips, surface: SurfaceFlips, evidence: EvidenceFlips) -> str:
    followed = [_FOLLOWED[kind] for kind, each in (surface.by_kind or {}).items() if each.established]
    followed = followed or ["the surface of a case"] * surface.established
    listed = " and ".join(filter(None, [", ".join(followed[:-1]), *followed[-1:]]))
    clauses = [f"follows {listed}" if followed else "is not shown to follow the surface"]
    if repeat.flip_rate.low > 0:
        clauses.insert(0, f"changes {percent(repeat.flip_rate.value)} of its verdicts when it is asked again")
    return f"It {', '.join(clauses)}, and {_ON_EVIDENCE[evidence.finding]}."
