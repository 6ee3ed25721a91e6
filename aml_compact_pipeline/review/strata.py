"""What the recorded reviews are worth to a build, whose rows may differ from those that were drawn from."""

import shlex
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import Ledger, labels, microseconds
from aml_compact_pipeline.core.shuffle import shuffle_keys
from aml_compact_pipeline.core.tables import some_ids
from aml_compact_pipeline.partitions import TEST, UNLABELLED
from aml_compact_pipeline.review.agreement import Agreement
from aml_compact_pipeline.review.record import ReviewRecord
from aml_compact_pipeline.review.upgrade import upgraded
from aml_compact_pipeline.sources import Identities

REVIEW_COUNTS = "reviews.json"
# Why a build cannot use a review, and the remedy that keeps it.
_UNUSABLE = {
    "lost": "are of a party or a payment that the files do not hold, as after a change of id",
    "contradicted": "found laundering in a row that the ledger gives as benign",
    "copied": "found laundering that the ledger has since labelled, so that its 0 on every row that was not "
    "drawn would pass for a finding too",
    "unplaced": "were drawn by version 0.1 under other scores, and so fit no other test period than theirs",
}
_REMEDIES = {
    "lost": "Restore those ids, and the source and cases settings of the draw",
    "contradicted": "Correct the ledger's outcome, or import a sheet that corrects the review",
    "copied": "Leave the label blank on rows at which nobody has looked",
    "unplaced": "Restore partitions.test_from",
}


class RoundSize(BaseModel):
    seed: int
    size: int


class ReviewCounts(BaseModel):
    """What a release says of the reviews."""

    rounds: list[RoundSize]
    reviewed: int
    """Those that are cases of a stratum under review."""
    found: int
    """Of those, the illicit ones."""
    blank: int
    rows: int
    """The rows that the reviewed cases stand for."""
    corrected: int
    """Labels that a later sheet changed."""
    agreement: Agreement | None = None
    conflicts: int = 0
    """Of the `blank`, those whose reviewers differ."""
    outside: int = 0
    overtaken: int = 0
    overruled: int = 0
    """Of the `overtaken`, those that found nothing in a row that a report makes illicit."""
    set_aside: int = 0
    other_rounds: int = 0
    """In a release of version 0.1: draws from other rows than its own."""

    def unused(self) -> list[str]:
        """Sentences that account for every review on record that is not among `reviewed`."""
        notes = {
            "Reviews of rows outside the test partition, which count again when it holds them": self.outside,
            "Reviewed rows that have since got an alert or a label, and count with that": self.overtaken,
            "Of those, reviews that found nothing, and that a report overruled": self.overruled,
            "Reviews that were set aside, with bounds that allow for what they found": self.set_aside,
            "Draws for review from other rows than these, which are not used": self.other_rounds,
        }
        return [f"{note}: {count:,}." for note, count in notes.items() if count]


class Reviews:
    """Rows that lay in the same band in every round had the same chance in each, and make one stratum.

    Its drawn rows are then a simple random sample, and stay one when rows leave regardless of the draw.
    """

    def __init__(
        self, record: ReviewRecord, dataset: str, ledger: Ledger, partition: np.ndarray, scored: Path
    ) -> None:
        """`scored` is the folder of the stage `booster_scores`."""
        path, columns = scored / UNLABELLED, ["row", "score"]
        scores = pd.read_parquet(path, columns=columns) if path.exists() else pd.DataFrame(0, [], columns)
        self.score = scores["score"].to_numpy()
        """By row below the line, as `rows` lists them."""
        self.record, self.dataset, self.partition = record, dataset, partition
        self.identities, self.rows = Identities(ledger, record.key), scores["row"].to_numpy(np.int64)
        self.upgraded = upgraded(record, dataset, self.identities, partition, scores)
        self.rounds = [*self.upgraded, *record.rounds]

    @property
    def test_from(self) -> date | None:
        """None unless the cases are periods, and the test is the latest of them."""
        ledger, tested = self.identities.ledger, self.partition == TEST
        times = microseconds(ledger.transactions)
        start = times[tested].min()
        if not ledger.info.unit.by_period or ledger.info.period == "all" or (times[~tested] >= start).any():
            return None
        return pd.Timestamp(int(start), unit="us", tz=ledger.info.time_zone or "UTC").date()

    @cached_property
    def cases(self) -> pd.DataFrame:
        """Each drawn case's `case_id`, `round`, `band`, `row` or -1, `label` or NaN, and `fate`."""
        transactions = self.identities.ledger.transactions
        listed = [case for each in self.rounds for case in each.cases]
        known = np.array([case.identity or 0 for case in listed], np.uint64)
        row = pd.Index(self.identities.of_rows).get_indexer(known)
        cases = pd.DataFrame(
            {
                "case_id": pd.Series([case.case_id for case in listed], dtype="str"),
                "round": np.repeat(np.arange(len(self.rounds)), [len(each.cases) for each in self.rounds]),
                "band": np.array([case.band for case in listed], int),
                "row": row,
            }
        )
        cases["label"] = cases["case_id"].map(self.record.labels).astype(float)
        times = microseconds(transactions)[self.partition == TEST]
        span = range(times.min(), times.max() + 1)
        in_time = np.array([case.time is None or case.time in span for case in listed], bool)
        outside = pd.Series(np.where(row < 0, ~in_time, self.partition[row] != TEST))
        # A party's period stops being a case when its only payment is reversed, or its only flag goes.
        for at in np.flatnonzero((row < 0) & (cases["label"] == 0)):
            outside[at] |= known[at] in self.identities.in_period(listed[at].period)
        guessed = np.array([each.guessed for each in self.rounds], bool)[cases["round"]]
        sampled = any(len(each.cases) < sum(map(len, each.members())) for each in self.rounds)
        fates = {
            "outside": outside,
            "unplaced": guessed & outside.groupby(cases["round"]).transform("any"),
            "lost": row < 0,
            "counts": np.isin(row, self.rows),
            "contradicted": (cases["label"] == 1) & (labels(transactions)[row] == 0),
            "copied": (cases["label"] == 1) & (sampled and not len(self.rows)),
        }
        return cases.assign(fate=np.select(list(fates.values()), list(fates), "overtaken"))

    @cached_property
    def bands(self) -> list[np.ndarray]:
        """For each round, the band of each row below the line, or -1."""
        index, found = pd.Index(self.identities.of_rows[self.rows]), []
        unplaced = set(self.cases["round"][self.cases["fate"] == "unplaced"])
        for number, each in enumerate(self.rounds):
            band = np.full(len(index) + 1, -1, np.int16)
            for at, members in enumerate([] if number in unplaced else each.members()):
                band[index.get_indexer(members)] = at
            found.append(band[:-1])
        return found

    @cached_property
    def stratum(self) -> np.ndarray:
        """By row below the line, from 0, or -1 if no round could have drawn it."""
        code, framed = np.zeros(len(self.rows), np.int64), np.zeros(len(self.rows), bool)
        for band in self.bands:
            code = np.unique(code << 16 | band.view(np.uint16), return_inverse=True)[1]
            framed |= band >= 0
        return np.where(framed, code, -1)

    @property
    def counting(self) -> pd.DataFrame:
        """The cases of `stratum`. Version 0.1 could draw a row twice, and its later answer holds."""
        cases = self.cases[self.cases["fate"] == "counts"]
        answered_last = cases.sort_values("label", key=pd.notna, kind="stable")
        return answered_last.drop_duplicates("row", keep="last").sort_index()

    @property
    def unusable(self) -> pd.DataFrame:
        """Answered cases of the test partition that can take no part, and have not been set aside."""
        cases = self.cases[self.cases["fate"].isin(list(_UNUSABLE)) & self.cases["label"].notna()]
        return cases[~cases["case_id"].isin(self.record.set_aside)]

    def refuse_unusable(self) -> None:
        for fate, ids in self.unusable.groupby("fate")["case_id"]:
            raise UserError(
                f"{len(ids):,} of the reviews {_UNUSABLE[fate]}: {some_ids(ids)}. The sheets in "
                f"{self.record.copies} name them. {_REMEDIES[fate]}. Or go on without them, by running "
                f"`aml-compact review set-aside {shlex.quote(self.dataset)}` with this command's settings."
            )

    def strata(self) -> tuple[pd.DataFrame, ReviewCounts]:
        """Each row of a stratum under review: `row`, `stratum`, `drawn`, and the review's `label` or NaN."""
        self.refuse_unusable()
        cases, counting = self.cases, self.counting
        drawn = np.isin(self.rows, counting["row"])
        # A drawn row may have got its alert, or been removed, because of what its review found. Its band
        # would then look cleaner than it is, so a row that was not drawn takes its place as a blank review.
        left = cases[cases["fate"].isin(["lost", "contradicted", "overtaken"]) & (cases["label"] != 0)]
        for (number, band), count in left.groupby(["round", "band"]).size().items():
            free = np.flatnonzero((self.bands[number] == band) & ~drawn)
            drawn[free[np.argsort(shuffle_keys(self.identities.of_rows[self.rows[free]], 0))[:count]]] = True
        names = np.array([f"review_{each + 1:02}" for each in range(self.stratum.max(initial=0) + 1)], object)
        table = pd.DataFrame({"row": self.rows, "stratum": names[self.stratum], "drawn": drawn})
        table = (
            table[self.stratum >= 0].merge(counting[["row", "label"]], how="left").astype({"stratum": str})
        )
        fates = cases["fate"][cases["label"].notna()]
        rounds = np.unique(cases["round"][~cases["fate"].isin(["outside", "unplaced"])])
        return table, ReviewCounts(
            rounds=[RoundSize(seed=self.rounds[at].seed, size=len(self.rounds[at].cases)) for at in rounds],
            reviewed=counting["label"].count(),
            found=counting["label"].sum(),
            blank=counting["label"].isna().sum(),
            rows=(table.groupby("stratum")["label"].transform("count") > 0).sum(),
            corrected=self.record.corrected,
            agreement=Agreement.of(self.record),
            conflicts=counting["case_id"].isin(self.record.conflicts).sum(),
            outside=(fates == "outside").sum(),
            overtaken=(fates == "overtaken").sum(),
            overruled=self.identities.ledger.is_reported(
                cases["row"][(cases["fate"] == "overtaken") & (cases["label"] == 0)]
            ).sum(),
            set_aside=fates.isin(list(_UNUSABLE)).sum(),
        )
