"""The ledger that a release may hold, and its cases opened for investigation."""

import re
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from aml_compact_pipeline.contexts import Investigation, LedgerIndex, ShownTransfer, Transcript, View
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import digest
from aml_compact_pipeline.release.format import LEDGER_FILE, SPLITS, Manifest
from aml_compact_pipeline.release.rebuild import rebuild_command

# Each position's partition, by which the tools of an earlier split hide the later rows.
_PARTITIONS_FILE = "data/ledger_partitions.parquet"

# `data/targets.parquet`: where each case of every split stands in the ledger.
TARGETS = pa.schema(
    [
        ("case_id", pa.string()),
        ("position", pa.int32()),
        ("context", pa.list_(pa.int32())),  # the transfers of its graph text, in the text's order
        ("same_attempt", pa.list_(pa.int32())),  # the rest of its laundering attempt; only scores read it
    ]
)

_OPENING_FIGURE = re.compile(r"^(T\d+) \S+ A\d+>A\d+ (\d+(?:\.\d+)?)(?!\S)", re.MULTILINE)


class ReleasedLedger:
    def __init__(self, folder: Path, manifest: Manifest, split: str = "test") -> None:
        if LEDGER_FILE not in manifest.files:
            if mined := manifest.mined:
                remedy = f"A mined set has only prompts. Use its source, {mined.dataset}@{mined.version}."
            elif manifest.unit.has_payments:
                remedy = f"Build one that does: {rebuild_command(manifest, {'release.ledger': True})}"
            else:
                remedy = f"Its cases are {manifest.unit}s, and the tools investigate transfers."
            raise UserError(f"{manifest.dataset} {manifest.version} holds no ledger to investigate. {remedy}")
        self._folder, self._manifest, self._split = folder, manifest, split
        self.hash = manifest.files[LEDGER_FILE][:12]
        if split != "test" and _PARTITIONS_FILE in manifest.files:
            self.hash = digest([self.hash, manifest.files[_PARTITIONS_FILE], split])[:12]

    @property
    def past_only(self) -> bool:
        return bool(self._manifest.settings["contexts"]["past_only"])

    @cached_property
    def _later(self) -> np.ndarray | None:
        """By position, the rows of later partitions, where there are any and the release knows them."""
        if self._split == "test" or _PARTITIONS_FILE not in self._manifest.files:
            return None
        return pq.read_table(self._folder / _PARTITIONS_FILE)[0].to_numpy() > SPLITS.index(self._split)

    @cached_property
    def index(self) -> LedgerIndex:
        with pq.ParquetFile(self._folder / LEDGER_FILE) as file:
            return LedgerIndex.of(lambda name: file.read([name])[name], self._later)

    @cached_property
    def targets(self) -> pd.DataFrame:
        """By `case_id`, the split's own."""
        path = next(name for name in self._manifest.files if re.match(rf"data/{self._split}[.-]", name))
        ids = pd.read_parquet(self._folder / path, columns=["case_id"])["case_id"]
        targets = pd.read_parquet(self._folder / "data" / "targets.parquet").set_index("case_id").loc[ids]
        if (later := self._later) is not None:
            targets["same_attempt"] = targets["same_attempt"].map(lambda others: others[~later[others]])
        return targets

    def scripted(self, name: str) -> pd.Series:
        """A scripted investigator's transcripts, in the order of the cases."""
        if self._split != "test":
            raise UserError("The scripted investigators ran on the test split only.")
        if not self._manifest.unit.is_payment:
            raise UserError(f"The scripted investigators judge transfers, and not {self._manifest.unit}s.")
        if "data/investigations.parquet" not in self._manifest.files:
            command = rebuild_command(self._manifest, {"release.ledger": True})
            raise UserError(f"The scripted investigators have not run on this release. Run them: {command}")
        return pd.read_parquet(self._folder / "data" / "investigations.parquet", columns=[name])[name]

    def open(self, case_id: str, graph_text: str | None = None) -> Investigation:
        if case_id not in self.targets.index:
            raise UserError(f"The {self._split} split has no such case. Give one of its own `case_id`s.")
        case = self._investigation(target := self.targets.loc[case_id])
        if graph_text is not None:
            case.open_with(target["context"].tolist(), graph_text)
        return case

    def _investigation(self, target: pd.Series) -> Investigation:
        if self._split != "test" and self._later is None:
            raise UserError(
                f"This release does not say which rows are the test's, so the tools of its {self._split} "
                f"split would show them. Build it again: {rebuild_command(self._manifest)}"
            )
        position = int(target["position"])
        return Investigation(self.index, position, past_only=self.past_only, ledger_hash=self.hash)

    def hash_at(self, position: int) -> str | None:
        """Of all that the tools can show to the case at this position."""
        return self.hash

    def _view(self, position: int) -> View:
        return View(self.index, position, self.past_only)

    def transcript(self, text: str, case_id: str | None = None) -> Transcript:
        transcript = Transcript.read(text)
        misplaced = case_id is not None and transcript.positions[0] != self.targets.at[case_id, "position"]
        if misplaced or transcript.ledger not in ("", self.hash_at(transcript.positions[0])):
            raise UserError(
                "A transcript in the predictions was made on another ledger, or for another case. Use the "
                "release that the answers were made from, or leave the transcript column out."
            )
        return transcript

    def what_was_shown(self, text: str) -> tuple[pd.DataFrame, str]:
        """The transfers that an investigator saw, as a release lists a case's, and all the text it read."""
        transcript = self.transcript(text)
        table = self.transfers(transcript, transcript.transfers)
        # A graph text may have given a transfer's value in dollars, where the tools give its amount.
        values = table["id"].map(dict(_OPENING_FIGURE.findall(transcript.opening))).astype(float)
        return table.assign(value=values.fillna(table["amount"])), transcript.shown

    def transfers(self, transcript: Transcript, positions: list[int]) -> pd.DataFrame:
        """Under the transcript's aliases. An account that it never met is X1, X2 and so on."""
        view = self._view(transcript.positions[0])
        ids = {position: id for id, position in transcript.ids.items()}
        aliases = {account: f"A{number}" for number, account in enumerate(transcript.accounts, 1)}

        def alias(account: int) -> str:
            return aliases.setdefault(account, f"X{len(aliases) - len(transcript.accounts) + 1}")

        ends = (self.index.sender, self.index.receiver)
        table = pd.DataFrame(
            [
                ShownTransfer.at(view, at, ids.get(at, ""), *(alias(end.item(at)) for end in ends))
                for at in positions
            ],
            columns=ShownTransfer._fields,
        ).astype(ShownTransfer.__annotations__)
        seconds = (self.index.time[positions] - view.now) / 1e6
        table = table.assign(seconds=seconds, is_target=table["id"] == "T1")
        return table.drop(columns="hours").rename(columns={"sender": "source", "receiver": "target"})
