"""The context of a node, as in Elliptic: its own features and the links around it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from aml_compact_pipeline.contexts.budget import fit
from aml_compact_pipeline.contexts.graph import Adjacency
from aml_compact_pipeline.contexts.listing import Context
from aml_compact_pipeline.contexts.settings import ContextSettings
from aml_compact_pipeline.contexts.two_hop import draw_neighbours
from aml_compact_pipeline.contexts.wording import TARGET_MARK
from aml_compact_pipeline.contexts.writers import Writer
from aml_compact_pipeline.core.ledger import microseconds
from aml_compact_pipeline.sources import account_draws

# A budget is shared in steps of one link and this many features.
_FEATURES_PER_LINK = 4


@dataclass
class NodeWriter(Writer):
    """Links carry no time or amount to rank by, so both selectors take them breadth first."""

    hops: int = 2
    visible: np.ndarray | None = None

    def __post_init__(self) -> None:
        links, attributes = self.ledger.links, self.ledger.attributes
        assert links is not None and attributes is not None
        sender, receiver = links["source"].to_numpy(), links["target"].to_numpy()
        if self.visible is not None:
            keep = self.visible[sender] & self.visible[receiver]
            sender, receiver = sender[keep], receiver[keep]
        self._sender, self._receiver = sender, receiver
        self._time = microseconds(self.ledger.transactions)
        self._draw = account_draws(self.ledger.accounts, self.settings.seed)
        self._sent, self._received = (Adjacency.of(end, len(self._draw)) for end in (sender, receiver))
        self._features = [column.to_numpy() for column in attributes.columns]

    def draws(self, rows: np.ndarray) -> np.ndarray:
        return self._draw[rows]

    def for_demonstrations(self, training: np.ndarray, settings: ContextSettings) -> Self:
        return replace(self, settings=settings, hops=1, visible=training)

    def among(self, visible: np.ndarray) -> Self:
        return replace(self, visible=visible)

    def write(self, target: int) -> Context:
        features = [f"{round(float(column[target]), 2) + 0.0:.10g}" for column in self._features]
        links = self._links(target)
        steps = 1 + max(len(links), -(-len(features) // _FEATURES_PER_LINK))
        write = partial(self._write, target, features, links)
        return fit(write, steps, self.settings.token_budget, self.count)

    def _ends(self, node: int, target: int) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that pay `node`, and those that it pays, as far as the target's case may see."""
        everything = len(self._sender)
        paying = np.unique(self._sender[self._received.before(node, everything)])
        paid = np.unique(self._receiver[self._sent.before(node, everything)])
        if self.settings.past_only:
            paying, paid = (near[self._time[near] <= self._time[target]] for near in (paying, paid))
        return paying, paid

    def _links(self, target: int) -> list[tuple[int, int]]:
        links: dict[tuple[int, int], None] = {}
        seen, level = {target}, [target]
        for _ in range(self.hops):
            reached = []
            for node in level:
                paying, paid = self._ends(node, target)
                near = draw_neighbours(self._draw, node, np.union1d(paying, paid), self.settings.neighbours)
                for other in near.tolist():
                    if other in paying:
                        links[other, node] = None
                    if other in paid:
                        links[node, other] = None
                    if other not in seen:
                        seen.add(other)
                        reached.append(other)
            level = reached
        return list(links)

    def _write(self, target: int, features: list[str], links: list[tuple[int, int]], steps: int) -> Context:
        shown, values = links[: steps - 1], features[: (steps - 1) * _FEATURES_PER_LINK]
        nodes = dict.fromkeys([target, *(node for link in shown for node in link)])
        alias = {node: f"N{number}" for number, node in enumerate(nodes, 1)}
        paying, paid = self._ends(target, target)
        lines = [
            f"Transaction N1 {TARGET_MARK}, links in: {len(paying)}, links out: {len(paid)}",
            f"Its anonymous features, the first {len(values)} of {len(features)}:",
            " ".join(values),
            "Links (money flows from>to):",
            *(f"{alias[sender]}>{alias[to]}" for sender, to in shown),
            f"Nearby links not listed: {len(links) - len(shown)}",
        ]
        blank = (None,) * 6  # a link has no time, amounts, currencies or format
        transfers: list[tuple] = [(target, "N1", "N1", *blank, True)]
        transfers += [(None, alias[sender], alias[to], *blank, False) for sender, to in shown]
        return Context("\n".join(filter(None, lines)), list(nodes), transfers)
