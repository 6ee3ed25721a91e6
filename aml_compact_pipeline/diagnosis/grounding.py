"""Whether what an answer cites is in its case's graph."""

import re
from collections import Counter
from functools import cached_property, lru_cache
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from aml_compact_pipeline.diagnosis.amounts import Amount
from aml_compact_pipeline.diagnosis.claims import Claim, ClaimReader, cited_name
from aml_compact_pipeline.diagnosis.outcomes import share
from aml_compact_pipeline.diagnosis.shapes import accounts_in
from aml_compact_pipeline.release.read import Release

KINDS = ("account", "amount", "transfer", "shape")
FINDINGS = SUPPORTED, CONTRADICTED, UNCHECKABLE = ("supported", "contradicted", "uncheckable")
GRADES = GROUNDED, _, UNSPECIFIC = ("grounded", CONTRADICTED, "unspecific")

RARE = 0.05
"""Transfers cited without amounts ground a trace if at most this share of other cases has them all."""

Checked = list[tuple[Claim, str]]

_HUB = re.compile(r"^Hub: (\w+) sent \d+ to (\d+) accounts, received \d+ from (\d+)", re.MULTILINE)


class CaseGraph:
    """What one prompt showed: the listed transfers, and the totals and hubs that its text sums up."""

    def __init__(self, transfers: dict[str, np.ndarray], text: str) -> None:
        self.text = text
        self.sources, self.targets = transfers["source"], transfers["target"]
        # A row for the side that pays, and one for the side that receives.
        self.amounts = np.stack([transfers["amount"], transfers["amount_received"]])
        self.currencies = np.stack([transfers["currency"], transfers["receiving_currency"]])
        self.graph = nx.DiGraph(list(zip(self.sources, self.targets, strict=True)))
        marked = transfers["is_target"].astype(bool)
        target_pairs = set(zip(self.sources[marked], self.targets[marked], strict=True))
        # Where a case is an account, no transfer is marked, and the account is A1.
        self.subjects = {end for pair in target_pairs for end in pair} or {"A1"}
        if np.isnan(self.amounts).all():  # where it is a node, the marked row is the node and no link
            self.graph.remove_edges_from(target_pairs)

    def check(self, claim: Claim) -> str:
        if claim.kind == "account":
            named = claim.text in self.graph or re.search(rf"\b{re.escape(claim.text)}\b", self.text)
            return SUPPORTED if named else CONTRADICTED
        if not claim.asserted:
            return UNCHECKABLE
        if claim.kind == "transfer":
            return self._transfer(claim)
        return (
            self._amount(claim.amount, np.ones(len(self.sources), bool))
            if claim.amount
            else self._shape(claim)
        )

    def _transfer(self, claim: Claim) -> str:
        sender, receiver = claim.accounts
        if self.graph.has_edge(sender, receiver):
            between = (self.sources == sender) & (self.targets == receiver)
            return self._amount(claim.amount, between, f"{sender}>{receiver} ") if claim.amount else SUPPORTED
        known = sender in self.graph and receiver in self.graph
        routed = claim.indirect and known and nx.has_path(self.graph, sender, receiver)
        return UNCHECKABLE if routed else CONTRADICTED

    def _amount(self, amount: Amount, among: np.ndarray, line_mark: str = "") -> str:
        """Test an amount against some of the transfers, and against the text's lines that hold the mark."""
        if amount.bound or np.isnan(self.amounts).all():
            return UNCHECKABLE
        candidates = self._candidates(amount, among, line_mark)
        if amount.fits(candidates):
            return SUPPORTED
        is_count = amount.text.replace(",", "") in self._counts
        is_open = amount.derived or is_count or amount.fits_coarsely(candidates) or amount.begins(candidates)
        return UNCHECKABLE if is_open else CONTRADICTED

    def _candidates(self, amount: Amount, among: np.ndarray, line_mark: str) -> np.ndarray:
        usable = among & (self.currencies == amount.currency if amount.currency else np.ones((2, 1), bool))
        printed = [
            float(figure)
            for line in self._summary_lines
            if line_mark in line
            for figure, rest in re.findall(r"(\d+\.\d+)([^,;]*)", line)
            if (amount.currency or "") in rest
        ]
        sums: Counter[tuple[str, ...]] = Counter()
        # "A1 sent 900 to A2" may mean all that it sent there. Any other sum must be called one.
        if line_mark or amount.derived:
            for side, i in zip(*np.nonzero(usable), strict=True):
                source, target, currency = self.sources[i], self.targets[i], self.currencies[side, i]
                for ends in ((source, target), (source, ""), ("", target), ("", "")):
                    sums[str(side), currency, *ends] += self.amounts[side, i]
        return np.concatenate([self.amounts[usable], printed, list(sums.values())])

    def _shape(self, claim: Claim) -> str:
        members = accounts_in(claim.text, self.graph)
        if members is None:
            return UNCHECKABLE
        if claim.text in ("fan-out", "fan-in"):
            side = 1 if claim.text == "fan-out" else 2
            members |= {hub[0] for hub in _HUB.findall(self.text) if int(hub[side]) > 1}
        if members & (set(claim.accounts) or self.subjects):
            return SUPPORTED
        # The shape is somewhere else in the graph, and the answer may or may not mean that one.
        return UNCHECKABLE if members else CONTRADICTED

    @cached_property
    def _summary_lines(self) -> list[str]:
        return re.findall(r"^(?:Total|Repeated).*", self.text, re.MULTILINE)

    @cached_property
    def _counts(self) -> set[str]:
        return set(re.findall(r"\b(?:sent|received) (\d+)\b(?!\.\d)", self.text))


class Grounder:
    """Checks traces against the cases of one release."""

    def __init__(self, release: Release) -> None:
        cases, transfers = release.cases, release.transfers
        accounts = set(transfers["source"].unique()) | set(transfers["target"].unique())
        currencies = {*transfers["currency"].dropna(), *transfers["receiving_currency"].dropna()}
        self.reader = ClaimReader(accounts, currencies)
        self._columns = {name: transfers[name].to_numpy() for name in transfers.columns}
        names = {name: cited_name(name) for name in accounts}
        self._columns |= {end: transfers[end].map(names).to_numpy(object) for end in ("source", "target")}
        self._positions = transfers.groupby("case_id").indices
        self._texts = cases.set_index("case_id")["graph_text"]
        # Cases are stored in a seeded shuffle, so the next one is a random other case.
        self._next = dict(zip(cases["case_id"], np.roll(cases["case_id"].to_numpy(), -1), strict=True))
        self._case_of = self._texts.index.get_indexer(transfers["case_id"])
        self._sent_by = transfers.groupby(self._columns["source"]).indices
        self._cases_with = lru_cache(maxsize=2048)(self._find_cases_with)
        self._graph = lru_cache(maxsize=2)(self._build_graph)

    def check(self, case_id: str, trace: str) -> tuple[str, Checked]:
        """The trace's grade, and each of its claims with its finding."""
        return self._check(case_id, self.reader.read(trace))

    def summarise(self, traces: pd.DataFrame) -> list[dict[str, Any]]:
        """For right and for wrong verdicts: shares of traces by grade, and counts of claims by finding.

        `grounded_by_chance` is the share that would also pass against another case's graph.
        """
        tallies: dict[bool, Counter[Any]] = {True: Counter(), False: Counter()}
        for case_id, right, trace in traces[["case_id", "right", "trace"]].itertuples(index=False):
            claims = self.reader.read(trace)
            grade, checked = self._check(case_id, claims)
            tallies[right].update(["traces", grade, *((claim.kind, found) for claim, found in checked)])
            tallies[right]["chance"] += self._check(self._next[case_id], claims)[0] == GROUNDED
        return [
            {
                "verdict": "right" if right else "wrong",
                "traces": tally["traces"],
                **{grade: share(tally[grade], tally["traces"]) for grade in GRADES},
                "grounded_by_chance": share(tally["chance"], tally["traces"]),
                "claims": {kind: {found: tally[kind, found] for found in FINDINGS} for kind in KINDS},
            }
            for right, tally in tallies.items()
            if tally["traces"]
        ]

    def _check(self, case_id: str, claims: list[Claim]) -> tuple[str, Checked]:
        graph = self._graph(case_id)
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
        rare = holders and np.all(holders, axis=0).sum() - 1 <= RARE * (len(self._texts) - 1)
        return GROUNDED if rare else UNSPECIFIC

    def _find_cases_with(self, sender: str, receiver: str) -> np.ndarray:
        """Whether each case has a transfer between accounts of those names."""
        rows = self._sent_by[sender]
        found = np.zeros(len(self._texts), bool)
        found[self._case_of[rows[self._columns["target"][rows] == receiver]]] = True
        return found

    def _build_graph(self, case_id: str) -> CaseGraph:
        rows = self._positions.get(case_id, np.empty(0, int))
        return CaseGraph({name: column[rows] for name, column in self._columns.items()}, self._texts[case_id])
