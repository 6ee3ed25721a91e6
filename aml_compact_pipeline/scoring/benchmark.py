"""Scores and comparisons on a release, or on a plain table of cases."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.tables import flags, numbers, read_table
from aml_compact_pipeline.estimation.ids import positions_of
from aml_compact_pipeline.estimation.intervals import check_interval
from aml_compact_pipeline.estimation.sample import require_columns
from aml_compact_pipeline.release.format import Baseline
from aml_compact_pipeline.release.locate import load_release
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.predictions import flags_of
from aml_compact_pipeline.scoring.scores import METRICS, score_runs

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl")


@dataclass(frozen=True)
class Benchmark:
    """The cases that predictions are scored on, and their release if they come from one."""

    cases: pd.DataFrame
    release: Release | None = None

    @classmethod
    def of(cls, release: Release) -> "Benchmark":
        return cls(release.cases, release)

    @classmethod
    def open(cls, reference: str) -> "Benchmark":
        path = Path(reference).expanduser()
        if not path.is_file() and path.suffix.lower() not in _TABLE_SUFFIXES:
            return cls.of(load_release(reference))
        cases = read_table(path)
        require_columns(cases, ("case_id", "label", "stratum", "ht_weight"))
        numeric = [column for column in ("ht_weight", "stratum_population", "score") if column in cases]
        converted = {column: numbers(cases, column) for column in numeric}
        ids = cases["case_id"].astype(str).str.strip()
        return cls(cases.assign(case_id=ids, label=flags(cases, "label"), **converted).reset_index(drop=True))

    @property
    def design(self) -> str | None:
        return self.release.manifest.design if self.release else None

    @property
    def typologies(self) -> list[str] | None:
        return self.release.manifest.typologies if self.release else None

    @property
    def baselines(self) -> dict[str, Baseline]:
        return {each.name: each for each in self.release.manifest.baselines} if self.release else {}

    @property
    def origin(self) -> dict[str, Any]:
        """All null for a plain table, which does not say where it came from."""
        if self.release is None:
            return dict.fromkeys(("dataset", "version", "simulated"))
        manifest = self.release.manifest
        return {
            "dataset": manifest.dataset,
            "version": manifest.version,
            "simulated": manifest.source.simulated,
        }

    def interval(self, asked: str | None) -> str:
        """The one asked for. Failing that, a release of the paper's design keeps the paper's envelope."""
        return "envelope" if asked is None and self.design == "paper" else check_interval(asked)

    def baseline(self, name: str) -> list[pd.DataFrame]:
        """One of the release's own predictors, as a single run."""
        if self.release is None or name not in self.baselines:
            raise UserError(
                f"There is no baseline {name!r}. These cases come with {some(self.baselines, 20) or 'none'}."
            )
        table = self.release.baselines
        table = table.iloc[positions_of(self.cases["case_id"], table["case_id"], "The table of baselines")]
        run = {"case_id": table["case_id"], "prediction": table[name].astype("Int8"), "predictor": name}
        return [pd.DataFrame(run).assign(status=None, typology=None).reset_index(drop=True)]

    def score(self, runs: list[pd.DataFrame], interval: str | None = None) -> dict[str, Any]:
        """What `score --json` prints."""
        interval = self.interval(interval)
        result = score_runs(
            self.cases, runs, interval=interval, design=self.design, typologies=self.typologies
        )
        result |= self.origin | {"alerts": self._alerts(interval)}
        if self.release and self.release.manifest.kind == "golden":
            from aml_compact_pipeline.scoring.golden import golden_results

            result["golden"] = golden_results(self.release, runs)
        return result

    def score_baseline(self, name: str, interval: str | None = None) -> dict[str, Any]:
        """Its score, and beside it the figures from the whole test partition where the release has them."""
        result, baseline = self.score(self.baseline(name), interval), self.baselines[name]
        return result | {"description": baseline.description, "exact": baseline.exact}

    def compare(
        self, predictors: dict[str, list[pd.DataFrame]], interval: str | None = None
    ) -> dict[str, Any]:
        """What `compare --json` prints."""
        from aml_compact_pipeline.golden.discriminability import discriminability
        from aml_compact_pipeline.scoring.comparison import compare_runs

        result = compare_runs(
            self.cases,
            predictors,
            interval=self.interval(interval),
            design=self.design,
            typologies=self.typologies,
        )
        systems = {name: flags_of(self.cases, runs) for name, runs in predictors.items()}
        return result | self.origin | {"discriminability": discriminability(self.cases, systems)}

    def _alerts(self, interval: str) -> list[dict[str, Any]]:
        """The institution's own alerts, which any new predictor has to beat."""
        alerts = []
        for baseline in self.baselines.values():
            if baseline.kind == "alert":
                score = score_runs(self.cases, self.baseline(baseline.name), interval=interval)
                metrics = {name: score[name] for name in METRICS}
                alerts.append({"name": baseline.name, **metrics, "exact": baseline.exact})
        return alerts
