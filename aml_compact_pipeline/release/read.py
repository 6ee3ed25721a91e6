"""An opened release."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.core.display import html_table
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import read_json
from aml_compact_pipeline.release.facts import Gate
from aml_compact_pipeline.release.format import FORMAT_VERSION, MANIFEST, SPLITS, Manifest
from aml_compact_pipeline.release.rebuild import rebuild_command
from aml_compact_pipeline.sampling import ALERTS, DRAWN_FROM, USUAL_GATE, Design, fitting_gate
from aml_compact_pipeline.sources import PUBLIC

if TYPE_CHECKING:
    from aml_compact_pipeline.contexts import Investigation
    from aml_compact_pipeline.release.ledger import ReleasedLedger


@dataclass(frozen=True)
class Release:
    folder: Path
    manifest: Manifest
    split_name: str = "test"
    """The split that `cases` and `transfers` hold."""

    @property
    def dataset(self) -> str:
        return self.manifest.dataset

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def design(self) -> Design:
        return self.manifest.drawn_by

    @property
    def gate(self) -> Gate | None:
        """Its own, or 1% where that fits. Another split has the same share of its own rows, by score."""
        if self.manifest.kind != "coreset":
            return None
        if (own := self.manifest.gate) and self.split_name == "test":
            return own
        if own and own.chosen_by != ALERTS:
            return Gate(share=own.share, chosen_by=own.chosen_by)
        share = fitting_gate({each["partition"]: each for each in self.manifest.facts.partitions.partitions})
        return Gate(share=share, chosen_by="default" if share == USUAL_GATE else "validation")

    @property
    def typologies(self) -> list[str]:
        return self.manifest.typologies

    @property
    def private(self) -> bool:
        return self.manifest.source.private

    @property
    def is_validated(self) -> bool:
        """Whether these are the test cases of a release with alerts, periods or limits."""
        manifest = self.manifest
        alerts = any(each.kind == "alert" for each in manifest.baselines)
        stands_for_rows = self.split_name == "test" and not manifest.mined
        return stands_for_rows and bool(alerts or manifest.unit.by_period or manifest.limits)

    def setting(self, key: str) -> Any:
        section, _, name = key.partition(".")
        return self.manifest.settings.get(section, {}).get(name)

    def rebuilt_with(self, changes: Mapping[str, Any]) -> str | None:
        return rebuild_command(self.manifest, changes) if self.manifest.kind == "coreset" else None

    @property
    def title(self) -> str:
        split = "" if self.split_name == "test" else f", {self.split_name} split"
        simulated = " (simulated data)" if self.manifest.source.simulated else ""
        return f"{self.dataset}@{self.version}{split}{simulated}"

    @property
    def shows_real_ids(self) -> bool:
        """The `typed` format prints the account numbers of a file that is read without a mapping."""
        source, typed = self.manifest.source, self.setting("contexts.format") == "typed"
        return typed and source.private and source.unit.is_payment and not source.mapped

    @property
    def splits(self) -> list[str]:
        return [name for name in SPLITS if name == "test" or name in self.manifest.splits]

    def split(self, name: str) -> "Release":
        """With another split's cases, transfers and strata. Only `test` has baselines and features."""
        name = name.strip().lower()
        if name == self.split_name:
            return self
        if name not in SPLITS:
            raise UserError(f"There is no split {name!r}. Choose from {some(SPLITS)}.")
        if name not in self.splits:
            raise UserError(f"{self.title} has no {name} split. {self._why_no_split()}")
        whole = self if self.split_name == "test" else open_release(self.folder)
        return whole if name == "test" else Release(self.folder, whole.manifest.of_split(name), name)

    def _why_no_split(self) -> str:
        if self.manifest.kind != "coreset":
            return "A golden set has only test cases."
        if self.manifest.format_version == 1:
            return (
                f"A format 1 release holds only test cases. Build it again: {rebuild_command(self.manifest)}"
            )
        if self.setting("splits.illicit"):
            return "That partition lacks illicit or benign rows."
        return "Build it with splits.illicit above 0: " + rebuild_command(
            self.manifest, {"splits.illicit": 1000}
        )

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The split's cases, in their stored order."""
        cases = self.table(self.split_name).to_pandas()
        cases.attrs[DRAWN_FROM] = sum(each.population for each in self.manifest.strata)
        return cases

    @cached_property
    def features(self) -> pd.DataFrame:
        return self._of_test("features")

    @cached_property
    def demonstrations(self) -> pd.DataFrame:
        return self.table("demonstrations").to_pandas()

    @cached_property
    def transfers(self) -> pd.DataFrame:
        """Each case's graph, a row per transfer shown."""
        name = "transfers" if self.split_name == "test" else f"{self.split_name}_transfers"
        return self.table(name).to_pandas()

    @cached_property
    def baselines(self) -> pd.DataFrame:
        """`case_id`, and a 0/1 column for each of `manifest.baselines`."""
        return self._of_test("baselines")

    def _of_test(self, name: str) -> pd.DataFrame:
        if self.split_name != "test":
            raise UserError(f"Only the test split has {name}, and this is the {self.split_name} split.")
        return self.table(name).to_pandas()

    @cached_property
    def ledger(self) -> "ReleasedLedger":
        """The transfers up to this split's partition, without labels. It needs `release.ledger=true`."""
        from aml_compact_pipeline.release.ledger import ReleasedLedger  # Both load numba.
        from aml_compact_pipeline.release.period_ledger import PeriodLedger

        kind = PeriodLedger if self.manifest.unit.by_period else ReleasedLedger
        return kind(self.folder, self.manifest, self.split_name)

    def investigate(self, case_id: str, *, from_graph: bool = False) -> "Investigation":
        """A case's tools. It opens with the target alone, or with the case's graph text."""
        texts = self.cases["graph_text"][self.cases["case_id"] == case_id]
        if texts.empty:
            raise UserError(f"{self.title} has no such case. Its ids are in `cases['case_id']`.")
        return self.ledger.open(case_id, texts.item() if from_graph else None)

    def prompts(self, variant: str = "zero-shot", split: str | None = None) -> pd.DataFrame:
        """`case_id`, `prompt` and the `prompt_hash` that `score` checks. `variant` is a name or a path."""
        from aml_compact_pipeline.release.variants import render_variant  # It loads Jinja and networkx.

        chosen = self.split(split or self.split_name)
        return render_variant(chosen, str(variant)).merge(
            chosen.cases[["case_id", "prompt_hash"]], on="case_id"
        )

    def _repr_html_(self) -> str:
        rows = (
            {"Stratum": each.stratum, "Rows": f"{each.population:,}", "Cases": f"{each.sampled:,}"}
            for each in self.manifest.strata
        )
        return html_table(self.title, rows, [f"The design is {self.manifest.design}."])

    def __repr__(self) -> str:
        return f"<Release {self.title}>"

    def table(self, name: str) -> pa.Table:
        paths = sorted(path for path in self.manifest.files if re.match(rf"data/{name}[.-]", path))
        return pa.concat_tables(pq.read_table(self.folder / path) for path in paths)


def open_release(folder: Path) -> Release:
    """Open a release folder without checking its files."""
    try:
        stored = read_json(folder / MANIFEST)
        newer = stored["format_version"] > FORMAT_VERSION
        manifest = None if newer else Manifest.model_validate(stored)
    except FileNotFoundError as error:
        raise UserError(
            f"{folder} has no {MANIFEST}, so it is no release. Name a folder releases/DATASET/VERSION."
        ) from error
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / MANIFEST} is damaged. Build or download the release again.") from error
    if manifest is None:
        raise UserError(
            f"{folder} has format version {stored['format_version']}, and this AML Compact reads up to "
            f"{FORMAT_VERSION}. Upgrade it."
        )
    _fill_in(manifest)
    return Release(folder, manifest)


def _fill_in(manifest: Manifest) -> None:
    """What an earlier version did not record."""
    if "public" not in manifest.settings.get("source", {"public": None}):
        # Before that setting existed, a known header was enough to make a ledger public.
        source = manifest.source
        source.private |= not source.simulated and manifest.inputs.get("transactions") not in PUBLIC
    for each in manifest.baselines:
        if "fitted" not in each.model_fields_set:
            boosted = each.kind == "booster" and not manifest.facts.booster_scores.own_scores
            each.fitted = boosted or each.kind == "reader" or "Fitted on" in each.description
