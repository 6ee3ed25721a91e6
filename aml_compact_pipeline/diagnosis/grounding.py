"""Whether what an answer cites is in its case's graph."""

import math
import re
from collections import Counter, defaultdict
from functools import cached_property, lru_cache
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from aml_compact_pipeline.core.currencies import value_unit
from aml_compact_pipeline.diagnosis.amounts import Amount
from aml_compact_pipeline.diagnosis.claims import Claim, ClaimReader, cited_name
from aml_compact_pipeline.diagnosis.shapes import accounts_in
from aml_compact_pipeline.diagnosis.shown import Columns, Shown
from aml_compact_pipeline.release import Release

KINDS = ("account", "amount", "transfer", "shape")
FINDINGS = SUPPORTED, CONTRADICTED, UNCHECKABLE = ("supported", "contradicted", "uncheckable")
GRADES = GROUNDED, _, UNSPECIFIC = ("grounded", CONTRADICTED, "unspecific")

RARE = 0.05
"""Transfers cited without amounts ground a trace if at most this share of other cases has them all."""

Checked = list[tuple[Claim, str]]

_HUB = re.compile(r"^(?:Hub: )?(\w+) sent \d+ to (\d+) accounts?, received \d+ from (\d+)", re.MULTILINE)


class CaseGraph:
    """What one prompt showed: the listed transfers, and the totals and hubs that its text sums up."""

    def __init__(self, transfers: Columns, text: str, unit: str = "US Dollar") -> None:
        self.text = text
        sources, targets = (map(cited_name, transfers[end].tolist()) for end in ("source", "target"))
        self.pairs = list(zip(sources, targets, strict=True))
        # For the side that pays, then for the side that receives.
        self.amounts = [transfers[side].tolist() for side in ("amount", "amount_received")]
        self.currencies = [transfers[side].tolist() for side in ("currency", "receiving_currency")]
        if "value" in transfers:
            # The figure on the line, in `unit`. A ledger of one currency keeps its own.
            self.amounts.append(transfers["value"].tolist())
            converted = np.abs(transfers["value"] - transfers["amount"]) > 0.5
            self.currencies.append(np.where(converted, unit, transfers["currency"]).tolist())
        self.has_amounts = not all(map(math.isnan, self.amounts[0]))
        marked = {self.pairs[row] for row in np.flatnonzero(transfers["is_target"])}
        self.accounts = {end for pair in self.pairs for end in pair}
        # Where a case is an account, no transfer is marked, and the account is A1.
        self.subjects = {end for pair in marked for end in pair} or {"A1"}
        # Where it is a node, the marked row is the node and no link.
        self.links = set(self.pairs) if self.has_amounts else set(self.pairs) - marked
        if "Most frequent" in text:  # a tool names pairs without listing their transfers
            self.links.update(re.findall(r"(\w+)>(\w+) \d+ time", text))
        self._members: dict[str, set[str] | None] = {}

    def check(self, claim: Claim) -> str:
        if claim.kind == "account":
            named = claim.text in self.accounts or (claim.text in self.text and claim.text in self._words)
            return SUPPORTED if named else CONTRADICTED
        if not claim.asserted:
            return UNCHECKABLE
        if claim.kind == "transfer":
            return self._transfer(claim)
        return self._amount(claim.amount) if claim.amount else self._shape(claim)

    def _transfer(self, claim: Claim) -> str:
        sender, receiver = claim.accounts
        if (sender, receiver) in self.links:
            if claim.amount and (sender, receiver) not in self.pairs:
                return UNCHECKABLE
            return self._amount(claim.amount, (sender, receiver)) if claim.amount else SUPPORTED
        routed = claim.indirect and sender in self._graph and receiver in self._graph
        return UNCHECKABLE if routed and nx.has_path(self._graph, sender, receiver) else CONTRADICTED

    def _amount(self, amount: Amount, pair: tuple[str, str] | None = None) -> str:
        """Test an amount against the transfers and the summary lines of a pair, or against all."""
        if amount.bound or not self.has_amounts:
            return UNCHECKABLE
        usable = [
            (side, row)
            for row, each in enumerate(self.pairs)
            if pair is None or each == pair
            for side, amounts in enumerate(self.amounts)
            if amount.currency in (None, self.currencies[side][row]) and not math.isnan(amounts[row])
        ]
        candidates = [self.amounts[side][row] for side, row in usable]
        if amount.fits(candidates) or amount.fits(totals := self._totals(amount, usable, pair)):
            return SUPPORTED
        candidates += totals
        is_count = amount.text.replace(",", "") in self._counts
        is_open = amount.derived or is_count or amount.fits_coarsely(candidates) or amount.begins(candidates)
        return UNCHECKABLE if is_open else CONTRADICTED

    def _totals(
        self, amount: Amount, usable: list[tuple[int, int]], pair: tuple[str, str] | None
    ) -> list[float]:
        printed = [
            float(figure)
            for line in self._summary_lines
            if pair is None or f"{pair[0]}>{pair[1]} " in line
            for figure, rest in re.findall(r"(\d+\.\d+)([^,;]*)", line)
            if (amount.currency or "") in rest
        ]
        if pair is None:
            # A period's text sums up transfers that it does not list, as in "sent 7 for 29541".
            printed += map(float, re.findall(r"\d for (\d+(?:\.\d+)?)", self.text))
        sums: dict[tuple[int, str, str, str], float] = defaultdict(float)
        # "A1 sent 900 to A2" may mean all that it sent there. Any other sum must be called one.
        for side, row in usable if pair or amount.derived else []:
            source, target = self.pairs[row]
            for ends in ((source, target), (source, ""), ("", target), ("", "")):
                sums[side, self.currencies[side][row] if side < 2 else "", *ends] += self.amounts[side][row]
        return [*printed, *sums.values()]

    def _shape(self, claim: Claim) -> str:
        if claim.text not in self._members:
            self._members[claim.text] = accounts_in(claim.text, self._graph)
        if (members := self._members[claim.text]) is None:
            return UNCHECKABLE
        if claim.text in ("fan-out", "fan-in"):
            side = 1 if claim.text == "fan-out" else 2
            members = members | {hub[0] for hub in _HUB.findall(self.text) if int(hub[side]) > 1}
        if members & (set(claim.accounts) or self.subjects):
            return SUPPORTED
        # The shape is somewhere else in the graph, and the answer may or may not mean that one.
        return UNCHECKABLE if members else CONTRADICTED

    @cached_property
    def _graph(self) -> nx.DiGraph:
        graph = nx.DiGraph()
        graph.add_edges_from(self.links)
        return graph

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text))

    @cached_property
    def _summary_lines(self) -> list[str]:
        return [line for line in self.text.split("\n") if line.startswith(("Total", "Repeated"))]

    @cached_property
    def _counts(self) -> set[str]:
        return set(re.findall(r"(?:sent|received) (\d+)\b(?!\.\d)", self.text))


class Grounder:
    """Checks traces against the cases of one release."""

    def __init__(self, release: Release, most_traces: int | None = None) -> None:
        """`summarise` takes a seeded sample of `most_traces` right verdicts, and of as many wrong ones."""
        self._release, self.shown, self._most = release, Shown(release), most_traces
        names = self.shown.names
        self.reader = ClaimReader(
            filter(None, [*names["source"], *names["target"]]),
            [*names["currency"], *names["receiving_currency"]],
        )
        self._cases_with = lru_cache(maxsize=2048)(self._find_cases_with)
        self._graph = lru_cache(maxsize=2)(self._build_graph)

    def check(self, case_id: str, trace: str, transcript: str | None = None) -> tuple[str, Checked]:
        """The trace's grade, and each of its claims with its finding.

        With an agent's `transcript`, claims are tested against what its tools returned.
        """
        return self._check(self._graph(case_id, transcript or ""), self.reader.read(trace))

    def summarise(self, traces: pd.DataFrame) -> list[dict[str, Any]]:
        """For right and for wrong verdicts: shares of traces by grade, and counts of claims by finding.

        `grounded_by_chance` is the share that would also pass against another case's graph.
        """
        tallies: dict[bool, Counter[object]] = {True: Counter(), False: Counter()}
        if self._most is not None:
            traces = traces.sample(frac=1, random_state=0).groupby("right").head(self._most)
        rows = traces.reindex(columns=["case_id", "right", "trace", "transcript"], fill_value="")
        for case_id, right, trace, transcript in rows.itertuples(index=False):
            claims = self.reader.read(trace)
            grade, checked = self._check(self._graph(case_id, transcript), claims)
            tallies[right].update(["traces", grade, *((claim.kind, found) for claim, found in checked)])
            other = self._graph(self.shown.after(case_id), "")
            if all(other.check(claim) != CONTRADICTED for claim in claims):
                tallies[right]["chance"] += self._check(other, claims)[0] == GROUNDED
        return [
            {
                "verdict": "right" if right else "wrong",
                "traces": tally["traces"],
                "grounded": tally[GROUNDED] / tally["traces"],
                "contradicted": tally[CONTRADICTED] / tally["traces"],
                "unspecific": tally[UNSPECIFIC] / tally["traces"],
                "grounded_by_chance": tally["chance"] / tally["traces"],
                "claims": {kind: {found: tally[kind, found] for found in FINDINGS} for kind in KINDS},
            }
            for right, tally in tallies.items()
            if tally["traces"]
        ]

    def _check(self, graph: CaseGraph, claims: list[Claim]) -> tuple[str, Checked]:
        checked = [(claim, graph.check(claim)) for claim in claims]
        return self._grade(checked), checked

    def _grade(self, checked: Checked) -> str:
        """Aliases, shapes and links such as A1 → A2 recur in many cases, so alone they ground nothing."""
        if any(finding == CONTRADICTED for _, finding in checked):
            return CONTRADICTED
        true = [claim for claim, finding in checked if finding == SUPPORTED]
        if any(claim.amount for claim in true):
            return GROUNDED
        holders = [self._cases_with(*claim.accounts) for claim in true if claim.kind == "transfer"]
        rare = holders and np.all(holders, axis=0).sum() - 1 <= RARE * (len(self.shown.case_ids) - 1)
        return GROUNDED if rare else UNSPECIFIC

    def _find_cases_with(self, sender: str, receiver: str) -> np.ndarray:
        """Whether each case has a transfer between accounts of those names."""
        rows = self._sent_by.get(sender, np.empty(0, int))
        found = np.zeros(len(self.shown.case_ids), bool)
        found[
            self.shown.case_of[rows[self._cited["target"][self.shown.codes["target"][rows]] == receiver]]
        ] = True
        return found

    @cached_property
    def _cited(self) -> Columns:
        return {
            end: np.array([*map(cited_name, self.shown.names[end])], object) for end in ("source", "target")
        }

    @cached_property
    def _sent_by(self) -> Columns:
        senders = self._cited["source"][self.shown.codes["source"]]
        return pd.Series(senders, dtype=object).groupby(senders).indices

    def _build_graph(self, case_id: str, transcript: str) -> CaseGraph:
        rates = self._release.setting("features.units_per_dollar") or {}
        unit = value_unit(self._release.manifest.source.currency, rates)[0]
        if not transcript:
            return CaseGraph(self.shown.transfers(case_id), self.shown.text(case_id), unit)
        transfers, text = self._release.ledger.what_was_shown(transcript)
        return CaseGraph({column: transfers[column].to_numpy() for column in transfers}, text, unit)
