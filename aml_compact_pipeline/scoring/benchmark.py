"""Scores and comparisons on a release, or on a plain table of cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.metrics import f1_of_counts
from aml_compact_pipeline.core.tables import as_table, flags, numbers, read_table
from aml_compact_pipeline.estimation import (
    Lines,
    Sample,
    describe_sample,
    positions_of,
    require_columns,
)
from aml_compact_pipeline.golden.discriminability import Discriminability
from aml_compact_pipeline.partitions import ENSEMBLE
from aml_compact_pipeline.release import Baseline, Release, census, labelling, load_release
from aml_compact_pipeline.sampling import Design, design_of
from aml_compact_pipeline.scoring.comparisons.comparison import Comparison, Correction, Standing
from aml_compact_pipeline.scoring.comparisons.verdict import verdict
from aml_compact_pipeline.scoring.figures.access import baseline_access, crossings, model_access, shows_later
from aml_compact_pipeline.scoring.figures.base import Subject, is_validated
from aml_compact_pipeline.scoring.figures.differences import Bar, bar, comparable, differences
from aml_compact_pipeline.scoring.figures.groups import group_values
from aml_compact_pipeline.scoring.figures.threshold import REVIEWED_THRESHOLD_NOTE, Threshold
from aml_compact_pipeline.scoring.predictions.runs import refuse_repeated_names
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
from aml_compact_pipeline.scoring.wording import (
    CENSUS_NOTE,
    EVERYTHING,
    MODEL,
    READER,
    SIMULATED_NOTE,
    UNNAMED,
    failed_note,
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

    @classmethod
    def of(cls, release: Release, *, texts: bool = True) -> "Benchmark":
        """Without `texts`, the prompts and graphs stay on disk."""
        cases = release.cases if texts else cases_without_text(release)
        return cls(census.with_recorded_counts(cases, release.manifest), release)

    @classmethod
    def open(cls, reference: Cases, *, texts: bool = True, split: str | None = None) -> "Benchmark":
        if isinstance(reference, Release):
            return cls.of(reference.split(split or reference.split_name), texts=texts)
        if isinstance(reference, pd.DataFrame):
            cases = as_table(reference)
        elif (path := Path(reference).expanduser()).is_file() or path.suffix.lower() in _TABLE_SUFFIXES:
            cases = read_table(path)
        else:
            return cls.open(load_release(reference), texts=texts, split=split)
        if split not in (None, "test"):
            raise UserError("A table of cases has no splits. Leave --split out, or give a release.")
        require_columns(cases, ("case_id", "label", "stratum", "ht_weight"))
        cases = cases.assign(label=flags(cases, "label"))
        numeric = ["ht_weight", "stratum_population", "score", *design_of(cases).columns]
        converted = {column: numbers(cases, column) for column in numeric if column in cases}
        ids = cases["case_id"].astype(str).str.strip()
        return cls(cases.assign(case_id=ids, **converted).reset_index(drop=True))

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
        return Tally.of(self.cases, runs, self.design, self.sample.stratification.lines)

    def subject(self, tally: Tally, interval: str, name: str, by: str | None = None) -> Subject:
        alerts = self._named("alert") if self.split == "test" else []
        grouping = None if by is None else group_values(self.cases, self.release, by)
        return Subject(
            tally, interval, name, self.release, next(map(self.baseline_tally, alerts), None), grouping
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
        elif name == ENSEMBLE and is_validated(self.release):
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
        subject = self.subject(self.tally(runs), self.interval(interval), UNNAMED, by)
        return self._alone(self._model(subject, background or Background()))

    def score_baseline(self, name: str, interval: str | None = None, *, by: str | None = None) -> Score:
        return self._alone(
            self._baseline(self.subject(self.baseline_tally(name), self.interval(interval), name, by))
        )

    def standing(self, name: str, interval: str) -> Standing:
        """A baseline that is shown and not paired, without the figures that are slow to compute."""
        subject = Subject(self.baseline_tally(name), interval, name, self.release, brief=True)
        score = self._baseline(subject).stated()
        return Standing(**part(score, Performance), name=name, kind=self.baselines[name].kind)

    def compare(
        self,
        predictors: Mapping[str, Runs],
        interval: str | None = None,
        *,
        baselines: Sequence[str] = (),
        by: str | None = None,
        backgrounds: Mapping[str, Background] | None = None,
    ) -> Comparison:
        """What `compare` reports. A lone predictor has no pairs, but still gets its verdict."""
        refuse_repeated_names([*predictors, *baselines])
        interval = self.interval(interval)
        known = dict.fromkeys(predictors, Background()) | dict(backgrounds or {})
        tallies = {name: self.tally(runs) for name, runs in predictors.items()}
        tallies = comparable(tallies | {name: self.baseline_tally(name) for name in baselines}, interval)
        subjects = {name: self.subject(tally, interval, name, by) for name, tally in tallies.items()}
        scores = {
            name: self._model(each, known[name]) if name in predictors else self._baseline(each)
            for name, each in subjects.items()
        }
        ranked = {name: tallies[name] for name in sorted(scores, key=lambda name: -scores[name].f1.value)}
        pairs = differences(ranked, interval, baselines)
        standings = [
            Standing(
                **part(scores[name], Performance),
                name=name,
                kind=MODEL if name in predictors else self.baselines[name].kind,
                ablation=known[name].ablation if name in predictors else None,
            )
            for name in ranked
        ]
        comparison = Comparison(
            **part(self._basis(list(scores.values()), standings), Basis),
            verdict=[],
            correction=Correction("bonferroni", math.comb(len(predictors), 2) or min(len(pairs), 1)),
            predictors=standings,
            differences=pairs,
            discriminability=_discriminability(tallies),
        )
        comparison = comparison.stated()
        manifest = self.release.manifest if self.release else None
        return replace(comparison, verdict=verdict(comparison, len(self.cases), manifest))

    def _alone(self, score: Score) -> Score:
        caveats = [*self._threshold_notes({UNNAMED: score.threshold}), *score.caveats, *self.caveats]
        return replace(score, alerts=self._alerts(score.interval), caveats=caveats).stated()

    def _basis(self, scores: list[Score], standings: list[Standing]) -> Score:
        """The score of the longest run, with the caveats and warnings of a whole comparison."""
        longest = max(scores, key=lambda score: score.cases)
        assumption = next((score.assumption for score in scores if score.assumption), None)
        failures = [
            failed_note(own.failed, own.cases * own.runs, own.name) for own in standings if own.failed
        ]
        models = [own.name for own in standings if own.kind == MODEL]
        unequal = crossings({own.name: own.access for own in standings}, models, self.release)
        caveats = [
            *self._threshold_notes({own.name: own.threshold for own in standings}),
            *filter(None, [assumption]),
            *(failures or [CENSUS_NOTE] * (not self.design.weighted)),
            *unequal,
            *(note for each in longest.figures for note in each.caveats()),
            *self.caveats,
        ]
        warnings = [*dict.fromkeys(each for score in scores for each in score.warnings), *unequal]
        return replace(longest, caveats=caveats, assumption=assumption, warnings=warnings)

    def _threshold_notes(self, thresholds: Mapping[str, Threshold | None]) -> list[str]:
        notes = [each.caveat(name) for name, each in thresholds.items() if each]
        return [*notes, REVIEWED_THRESHOLD_NOTE] if notes and self.sample.reviewed.any() else notes

    def _model(self, subject: Subject, background: Background) -> Score:
        access = model_access(
            subject.tally.runs, shows_later(self.release, background.ablation), background.trained
        )
        return replace(
            Score.of(subject), bars=self._bars(subject), access=access, threshold=background.threshold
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
        tally, baseline = self._whole(self.baseline(name)[0]), self.baselines[name]
        lines = census.baseline_lines(self.sample.census.table, name)
        return self._knowing(
            replace(tally, quiet=baseline.kind == "alert"), baseline.exact or baseline.labelled, lines
        )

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

    def _bars(self, subject: Subject) -> list[Bar]:
        """Against flagging everything, and against the best shortcut and the reader if there are any."""
        groups = (self._named("shortcut"), [READER] * (READER in self.baselines))
        rivals = [{each: self.baseline_tally(each) for each in group} for group in groups if group]
        rivals = [{EVERYTHING: self._everything}, *rivals]
        return [bar(subject.name, subject.tally, each, subject.interval) for each in rivals]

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


def _discriminability(tallies: Mapping[str, Tally]) -> Discriminability | None:
    """On the cases that every run reached and that no request failed on."""
    shortest = min(tallies.values(), key=lambda tally: len(tally.cases))
    cut = {name: tally.beside(shortest) for name, tally in tallies.items()}
    answered = ~np.vstack([tally.failed for tally in cut.values()]).any(axis=0)
    if len(cut) < 2 or not answered.any():
        return None
    systems = {name: tally.flags[:, answered] for name, tally in cut.items()}
    return Discriminability.of(shortest.cases[answered], systems)
