"""Scores and comparisons on a release, or on a plain table of cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.core.tables import as_table, flags, numbers, read_table, some_ids
from aml_compact_pipeline.estimation import (
    Entrant,
    Lines,
    Question,
    Sample,
    describe_sample,
    positions_of,
    require_columns,
)
from aml_compact_pipeline.partitions import ENSEMBLE
from aml_compact_pipeline.release import (
    Baseline,
    Release,
    census,
    gate_named,
    labelling,
    load_release,
    question_of,
)
from aml_compact_pipeline.sampling import USUAL_GATE, Design, design_of
from aml_compact_pipeline.scoring.comparisons.advice import eval_command
from aml_compact_pipeline.scoring.comparisons.boards import (
    behind_gate,
    discriminability,
    failure_notes,
    withheld_notes,
)
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison, Correction, Standing
from aml_compact_pipeline.scoring.comparisons.leaderboard import Leaderboard
from aml_compact_pipeline.scoring.comparisons.regression import NEW, SAVED, Regression
from aml_compact_pipeline.scoring.comparisons.verdict import verdict
from aml_compact_pipeline.scoring.figures.access import (
    Access,
    baseline_access,
    crossings,
    model_access,
    shows_later,
)
from aml_compact_pipeline.scoring.figures.base import Subject
from aml_compact_pipeline.scoring.figures.differences import FEW, Bar, Tallies, bars, comparable
from aml_compact_pipeline.scoring.figures.groups import group_values
from aml_compact_pipeline.scoring.figures.threshold import REVIEWED_THRESHOLD_NOTE, Threshold
from aml_compact_pipeline.scoring.gating import Gating
from aml_compact_pipeline.scoring.predictions.reach import held_by
from aml_compact_pipeline.scoring.predictions.runs import (
    ENTRY,
    SAVED_AS,
    failures_of,
    is_gated,
    refuse_repeated_names,
)
from aml_compact_pipeline.scoring.predictions.saved import cases_without_text
from aml_compact_pipeline.scoring.results import (
    AlertScore,
    Background,
    Basis,
    Performance,
    Score,
    origin_of,
    part,
)
from aml_compact_pipeline.scoring.tally import Tally
from aml_compact_pipeline.scoring.validation.head_to_head import head_to_head
from aml_compact_pipeline.scoring.wording import (
    BOOSTERS,
    CENSUS_NOTE,
    EVERYTHING,
    MODEL,
    OWN,
    OWN_SCORES,
    READER,
    SIMULATED_NOTE,
    UNNAMED,
)

Runs = Sequence[pd.DataFrame]
Cases: TypeAlias = Release | str | Path | pd.DataFrame
"""A release, any name of one that the commands take, or a plain table of cases."""

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")


@dataclass(frozen=True)
class Benchmark:
    """The cases that predictions are scored on, and their release if they come from one."""

    cases: pd.DataFrame
    release: Release | None = None
    gate: float | str | None = None
    """Where the user names one. Otherwise it is the release's own, or 1% of a table that has scores."""
    _baseline_tallies: dict[str, Tally] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, release: Release, *, texts: bool = True, gate: float | str | None = None) -> "Benchmark":
        """Without `texts`, the prompts and graphs stay on disk."""
        cases = release.cases if texts else cases_without_text(release)
        return cls(census.with_recorded_counts(cases, release.manifest), release, gate)

    @classmethod
    def open(
        cls,
        reference: Cases,
        *,
        texts: bool = True,
        split: str | None = None,
        gate: float | str | None = None,
    ) -> "Benchmark":
        if isinstance(reference, Release):
            return cls.of(reference.split(split or reference.split_name), texts=texts, gate=gate)
        if isinstance(reference, pd.DataFrame):
            cases = as_table(reference)
        elif (path := Path(reference).expanduser()).is_file() or path.suffix.lower() in _TABLE_SUFFIXES:
            cases = read_table(path)
        else:
            return cls.open(load_release(reference), texts=texts, split=split, gate=gate)
        if split not in (None, "test"):
            raise UserError("A table of cases has no splits. Leave --split out, or give a release.")
        require_columns(cases, ("case_id", "label", "stratum", "ht_weight"))
        cases = cases.assign(label=flags(cases, "label"))
        numeric = ["ht_weight", "stratum_population", "score", *design_of(cases).columns]
        converted = {column: numbers(cases, column) for column in numeric if column in cases}
        ids = cases["case_id"].astype(str).str.strip()
        return cls(cases.assign(case_id=ids, **converted).reset_index(drop=True), None, gate)

    @cached_property
    def design(self) -> Design:
        return self.release.design if self.release else design_of(self.cases)

    @property
    def split(self) -> str | None:
        return self.release.split_name if self.release else None

    @property
    def baselines(self) -> dict[str, Baseline]:
        return {each.name: each for each in self.release.manifest.baselines} if self.release else {}

    @cached_property
    def sample(self) -> Sample:
        sample = describe_sample(self.cases, self.design)
        return sample.with_census(census.census_of(self.release, sample) if self.release else None)

    def tally(self, runs: Runs) -> Tally:
        """Further runs that were asked only behind the gate do not cost a predictor its score alone."""
        whole = [run for run in runs if not is_gated(self.cases, [run])]
        return Tally.on(self.cases, self.sample, whole or runs)

    @cached_property
    def alone(self) -> Question:
        return question_of(self.release, self.cases, self.sample, None)

    @cached_property
    def gating(self) -> Gating | None:
        """None where the cases have no scores, and no gate is named."""
        scored = "score" in self.cases and self.cases["score"].notna().any() and self.design.weighted
        usual = self.release.gate if self.release else USUAL_GATE if scored else None
        if (gate := gate_named(self.release, usual if self.gate is None else self.gate)) is None:
            return None
        scorer = self._named("booster")[:1]
        title = BOOSTERS
        if self.release and scorer and self.release.manifest.facts.booster_scores.own_scores:
            title = OWN_SCORES if scorer == [ENSEMBLE] else scorer[0]
        return Gating(
            question_of(self.release, self.cases, self.sample, gate),
            gate,
            {name: self.baseline_entrant(name) for name in self.baselines},
            [group for group in ([EVERYTHING], scorer, *self._rivals) if group],
            next(iter(scorer), None),
            title,
        )

    @property
    def ranks_behind_gate(self) -> bool:
        """Whether the tiers are taken there: where a gate is named, or the cases were drawn for one.

        A bank's validation is of a model that judges every row.
        """
        drawn = self.release and self.release.manifest.gate and not self.release.is_validated
        return self.gating is not None and (self.gate is not None or bool(drawn))

    def entrant(self, runs: Runs) -> Entrant:
        at = [pd.Index(run["case_id"]).get_indexer(self.cases["case_id"]) for run in runs]
        said = np.array(
            [
                run["prediction"].to_numpy(float, na_value=np.nan)[own]
                for run, own in zip(runs, at, strict=True)
            ]
        )
        failed = np.array([failures_of([run])[0, own] for run, own in zip(runs, at, strict=True)])
        answered = np.min(at, axis=0) >= 0
        lines = census.answered_lines(self.sample, runs[0]) if len(runs) == 1 else Lines()
        return Entrant(
            (said == 1) & answered, failed & answered, answered, None, lines, np.isnan(said) & ~failed
        )

    def behind_gate(self, runs: Runs) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
        """The cases that the runs reached there, weighted to stand for the rows behind it, and those runs."""
        look = self.gating and self.gating.question.reached(self.entrant(runs).answered)
        if not look:
            raise UserError(self._too_few(UNNAMED, runs))
        asked = np.isin(np.flatnonzero(look.used), look.order[: look.length])
        cases = self.cases[look.used].assign(ht_weight=look.sample.weights)[asked].reset_index(drop=True)
        return cases, [run[held_by(run, cases)].reset_index(drop=True) for run in runs]

    def baseline_entrant(self, name: str) -> Entrant:
        flagged = self._baseline_answers[name].to_numpy(bool)[None]
        return Entrant(flagged, np.zeros_like(flagged), np.ones(len(self.cases), bool), name)

    def subject(self, runs: Runs, interval: str, name: str, by: str | None = None) -> Subject:
        entrant = self.entrant(runs)
        subject = self._subject(self.tally(runs), entrant, interval, name, by)
        if not (subject.alone or (self.gating and self.gating.question.reached(entrant.answered))):
            raise UserError(self._too_few(name, runs))
        return subject

    def baseline_subject(self, name: str, interval: str, by: str | None = None) -> Subject:
        return self._subject(self.baseline_tally(name), self.baseline_entrant(name), interval, name, by)

    def _subject(self, tally: Tally, entrant: Entrant, interval: str, name: str, by: str | None) -> Subject:
        alerts = self._named("alert") if self.split == "test" else []
        rules = next(map(self.baseline_tally, alerts), None)
        grouping = None if by is None else group_values(self.cases, self.release, by)
        return Subject(
            tally, interval, name, self.release, rules, grouping, gating=self.gating, entrant=entrant
        )

    def _too_few(self, name: str, runs: Runs) -> str:
        held = self.entrant(runs).answered
        needed = self.gating.question.needed if self.gating else True
        ask = "answer those."
        if self.release and self.gating and (saved := runs[0].attrs.get(SAVED_AS)):
            ask = f"ask those: {eval_command(self.release, saved, '--gate', self.gating.gate.option)}"
        return (
            f"{name} has no answer to {some_ids(self.cases['case_id'][needed & ~held])}, so it can be scored "
            f"neither alone nor behind this gate. Give the --gate that it was asked behind, or {ask}"
        )

    @property
    def origin(self) -> dict[str, Any]:
        return origin_of(self.release)

    @property
    def caveats(self) -> list[str]:
        """What must be said beside any figure from these cases, whoever answered them."""
        if self.release is None:
            return []
        manifest = self.release.manifest
        tuning = f"These are {self.split} cases. Tune on their figures, and report those of the test split."
        found = [tuning] * (self.split != "test") + labelling.caveats(manifest)
        return found + [SIMULATED_NOTE] * manifest.source.simulated

    def interval(self, asked: str | None) -> str:
        return self.sample.interval(asked)

    def baseline(self, name: str) -> list[pd.DataFrame]:
        """One of the release's own predictors, as a single run."""
        if self.split not in (None, "test"):
            raise UserError("Baselines answer only the test split. Leave out --split or --baseline.")
        if self.release is None or name not in self.baselines:
            raise UserError(
                f"There is no baseline {name!r}. These cases come with {some(self.baselines, 20) or 'none'}."
            )
        run = self._run_of(self._baseline_answers[name]).assign(predictor=name)
        if census.SCORE + name in (lines := self.sample.census.table):
            scores = pd.Series(census.baseline_lines(lines, name).scores, lines["row"])
            run["probability"] = scores[self.cases["row"]].to_numpy()
        elif name == ENSEMBLE and self.release.is_validated:
            run["probability"] = self.cases["score"].replace(-np.inf, np.nan).to_numpy(float)
        if self.baselines[name].kind == "investigator":
            transcripts = self.release.table("investigations")[name]
            run["transcript"] = transcripts.take(self._baseline_answers.index.to_numpy()).to_pandas()
        return [run]

    def score(
        self,
        runs: Runs,
        interval: str | None = None,
        *,
        by: str | None = None,
        background: Background | None = None,
    ) -> Score:
        """What `score` reports."""
        subject = self.subject(runs, self.interval(interval), UNNAMED, by)
        return self._alone(self._model(subject, background or Background()))

    def score_baseline(self, name: str, interval: str | None = None, *, by: str | None = None) -> Score:
        return self._alone(self._baseline(self.baseline_subject(name, self.interval(interval), by)))

    def standing(self, name: str, interval: str) -> Standing:
        """A baseline that is shown and not paired, without the figures that are slow to compute."""
        subject = replace(self.baseline_subject(name, interval), rules=None, brief=True)
        return self._standing(subject, self._baseline(subject).stated())

    def _standing(self, subject: Subject, score: Score, background: Background | None = None) -> Standing:
        """Only the user's own predictors have a `background`."""
        told = subject.tally.runs[0].attrs
        return Standing(
            **part(score, Performance),
            name=subject.name,
            kind=MODEL if background else self.baselines[subject.name].kind,
            ablation=background.ablation if background else None,
            saved_as=told.get(SAVED_AS),
            entry=told.get(ENTRY),
        )

    def compare(
        self,
        predictors: Mapping[str, Runs],
        interval: str | None = None,
        *,
        baselines: Sequence[str] = (),
        by: str | None = None,
        backgrounds: Mapping[str, Background] | None = None,
        regressions: Sequence[Regression] = (),
    ) -> Comparison:
        """What `compare` reports. A lone predictor has no pairs, but still gets its verdict."""
        refuse_repeated_names([*predictors, *baselines])
        interval = self.interval(interval)
        known = dict.fromkeys(predictors, Background()) | dict(backgrounds or {})
        subjects = {name: self.subject(runs, interval, name, by) for name, runs in predictors.items()}
        subjects |= {name: self.baseline_subject(name, interval, by) for name in baselines}
        tallies = comparable({name: each.tally for name, each in subjects.items() if each.alone}, interval)
        entrants = {name: entrant for name in predictors if (entrant := subjects[name].entrant)}
        gated_contest = self.gating.contest(entrants, interval) if self.gating else None
        contest = Tallies.of(tallies, interval, baselines)
        leaders = {
            max((name for name in entrants if name in each.lengths), key=each.f1, default=None)
            for each in filter(None, (gated_contest, contest))
        }
        scores, standings = [], []
        for name, each in subjects.items():
            among_many = len(predictors) > FEW and name not in leaders
            subject = replace(each, tally=tallies.get(name, each.tally), among_many=among_many)
            background = known[name] if name in predictors else None
            scores.append(self._model(subject, background) if background else self._baseline(subject))
            standings.append(self._standing(each, scores[-1], background))
        standings.sort(key=lambda each: -each.f1.value if each.answered_alone else 1)
        standings = [each if each.steady else each.withheld() for each in standings]
        gated = behind_gate(self.gating, gated_contest, standings) if self.gating and gated_contest else None
        alone = None
        if any(name in tallies for name in predictors or baselines):
            lines = [each.line() for each in standings if each.answered_alone]
            alone = Leaderboard.of(contest, lines, (), self.alone)
        # The tiers are those of the board that leaves out the fewest, and of the preferred one in a tie.
        prefers_gate = self.ranks_behind_gate or len(tallies) < len(subjects)
        boards = filter(None, (gated, alone) if prefers_gate else (alone, gated))
        leading = max(boards, key=lambda each: len(each.places))
        comparison = Comparison(
            **part(self._basis(scores, standings), Basis),
            verdict=[],
            tiers=leading.tiers,
            ranked_by="gated" if leading is gated else "alone",
            gated=gated,
            alone=alone,
            correction=Correction("bonferroni", math.comb(len(predictors), 2) or min(len(subjects) - 1, 1)),
            predictors=standings,
            differences=alone.differences if alone else [],
            discriminability=discriminability(self.cases, subjects),
            regressions=list(regressions) or None,
            head_to_head=head_to_head(subjects) or None,
        )
        return replace(comparison, verdict=verdict(comparison, self.release))

    def regression(self, name: str, runs: Runs, saved: Runs, interval: str | None = None) -> Regression:
        """Whether `runs` are established to be worse than the `saved` ones, on either question."""
        interval = self.interval(interval)
        both = {
            NEW: self.subject(runs, interval, name),
            SAVED: self.subject(saved, interval, f"The saved run of {name}"),
        }
        entrants = {key: each.entrant for key, each in both.items() if each.entrant}
        tallies = comparable({key: each.tally for key, each in both.items() if each.alone}, interval)
        gated = self.gating.contest(entrants, interval) if self.gating else None
        return Regression.of(name, gated, Tallies.of(tallies, interval))

    def _alone(self, score: Score) -> Score:
        caveats = [*self._threshold_notes({UNNAMED: score.threshold}), *score.caveats, *self.caveats]
        return replace(score, alerts=self._alerts(score.interval), caveats=caveats).stated()

    def _basis(self, scores: list[Score], standings: list[Standing]) -> Score:
        """The score of the longest run, with the caveats and warnings of a whole comparison."""
        longest = max(scores, key=lambda score: score.cases)
        assumption = next((score.assumption for score in scores if score.assumption), None)
        models = [own.name for own in standings if own.kind == MODEL]
        access = {own.name: own.access for own in standings}
        caveats = [
            *withheld_notes(standings),
            *self._threshold_notes({own.name: own.threshold for own in standings}),
            *filter(None, [assumption]),
            *(failure_notes(standings) or [CENSUS_NOTE] * (not self.design.weighted)),
            *crossings(access | self._unasked_scorer(standings), models, self.release),
            *(note for each in longest.figures for note in each.caveats()),
            *self.caveats,
        ]
        unequal = crossings(access, models, self.release)
        warnings = [*dict.fromkeys(each for score in scores for each in score.warnings), *unequal]
        return replace(longest, caveats=caveats, assumption=assumption, warnings=warnings)

    def _unasked_scorer(self, standings: list[Standing]) -> dict[str, Access]:
        """Behind the gate, each model is set against the gate's own scorer, even if nobody named that."""
        gating, release = self.gating, self.release
        paired = [own.name for own in standings if own.kind != MODEL]
        if (
            not (gating and release and gating.scorer)
            or gating.scorer in paired
            or len(paired) == len(standings)
        ):
            return {}
        return {gating.scorer_title: baseline_access(release, self.baselines[gating.scorer])}

    def _threshold_notes(self, thresholds: Mapping[str, Threshold | None]) -> list[str]:
        notes = [each.caveat(name) for name, each in thresholds.items() if each]
        return [*notes, REVIEWED_THRESHOLD_NOTE] if notes and self.sample.reviewed.any() else notes

    def _model(self, subject: Subject, background: Background) -> Score:
        access = model_access(
            subject.tally.runs, shows_later(self.release, background.ablation), background.trained
        )
        return replace(
            Score.of(subject),
            bars=self._bars(subject) if subject.alone and not subject.among_many else [],
            access=access,
            threshold=background.threshold,
        )

    def _baseline(self, subject: Subject) -> Score:
        baseline, score = self.baselines[subject.name], Score.of(subject)
        access = baseline_access(self.release, baseline) if self.release else score.access
        return replace(score, description=baseline.description, access=access)

    def _named(self, kind: str) -> list[str]:
        return [each.name for each in self.baselines.values() if each.kind == kind]

    @cached_property
    def _baseline_answers(self) -> pd.DataFrame:
        table = self.release.baselines if self.release else self.cases[["case_id"]]
        return table.iloc[positions_of(self.cases["case_id"], table["case_id"], "The table of baselines")]

    def _run_of(self, flagged: Any) -> pd.DataFrame:
        run = {"case_id": self.cases["case_id"].array, "prediction": pd.array(np.asarray(flagged), "Int8")}
        return pd.DataFrame(run).assign(status=None, typology=None)

    def _whole(self, run: pd.DataFrame) -> Tally:
        flagged = run["prediction"].to_numpy(bool)[None]
        return Tally(self.cases, [run], self.sample, flagged, np.zeros_like(flagged))

    def baseline_tally(self, name: str) -> Tally:
        if name not in self._baseline_tallies:
            tally, baseline = self._whole(self.baseline(name)[0]), self.baselines[name]
            lines = census.baseline_lines(self.sample.census.table, name)
            tally = replace(tally, quiet=baseline.kind == "alert")
            self._baseline_tallies[name] = self._knowing(tally, baseline.exact or baseline.labelled, lines)
        return self._baseline_tallies[name]

    def _knowing(self, tally: Tally, known: dict[str, float] | None, lines: Lines) -> Tally:
        """Figures on the labelled rows are exact only if there are no others."""
        if self.sample.reviewed.any() or self.sample.unknown:
            return replace(tally, labelled=known, lines=lines)
        return replace(tally, exact=known, lines=lines)

    @cached_property
    def _everything(self) -> Tally:
        """Flagging every row. The sizes of the strata give its figures on all that needed no review."""
        strata = self.sample.stratification
        share = float(strata.population[0] / max(strata.population[~strata.mixed].sum(), 1))
        known = {"precision": share, "recall": 1.0, "f1": float(f1_of_counts(share, 0, 1 - share))}
        tally = self._whole(self._run_of(np.ones(len(self.cases), np.int8)))
        return self._knowing(tally, known, Lines(1))

    @property
    def _rivals(self) -> list[list[str]]:
        return [group for group in (self._named("shortcut"), [READER] * (READER in self.baselines)) if group]

    def _bars(self, subject: Subject) -> list[Bar]:
        """Against flagging everything, and against the best shortcut and the reader if there are any."""
        rivals = {name: self.baseline_tally(name) for group in self._rivals for name in group}
        rivals[EVERYTHING] = self._everything
        contest = Tallies.of({**rivals, OWN: subject.tally}, subject.interval, rivals)
        return bars(contest, subject.name, [[EVERYTHING], *self._rivals])

    def _alerts(self, interval: str) -> list[AlertScore]:
        """The institution's own alerts, which any new predictor has to beat."""
        tallies = {name: self.baseline_tally(name) for name in self._named("alert")}
        return [
            AlertScore(**Subject(tally, interval).metrics, name=name, exact=tally.exact)
            for name, tally in tallies.items()
        ]


def score_runs(
    cases: pd.DataFrame, runs: Runs, *, interval: str | None = None, design: Design | None = None
) -> Score:
    """A quick score of runs as `read_runs` gives them. `Benchmark.score` has all that `score` reports."""
    tally = Tally.of(cases, runs, design)
    return Score.of(Subject(tally, tally.sample.interval(interval), brief=True)).stated()
