"""A random walk over accounts, which samples the transfers that it crosses."""

import numpy as np
import pandas as pd

TELEPORT = 0.15


class AccountGraph:
    """Transfers as undirected edges."""

    def __init__(self, source: np.ndarray, target: np.ndarray) -> None:
        self._transfers = len(source)
        ends = pd.factorize(np.concatenate([source, target]))[0]
        by_account = np.argsort(ends, kind="stable")
        self._degree = np.bincount(ends)
        self._first = np.cumsum(self._degree) - self._degree
        self._transfer = by_account % self._transfers
        self._other_end = ends[(by_account + self._transfers) % len(ends)]

    def walk(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """The first `size` distinct transfers crossed. After each, the walk may jump to any account."""
        if size >= self._transfers:
            return np.arange(self._transfers)
        crossed = np.empty(0, np.int64)
        while len(crossed) < size:
            crossed = pd.unique(np.concatenate([crossed, self.stretches(size // 2 + 100, rng)]))
        return crossed[:size]

    def stretches(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The stretches between jumps are independent, so they are walked together and laid end to end."""
        steps = rng.geometric(TELEPORT, count)
        crossed = np.empty(steps.sum(), np.int64)
        at, account = np.cumsum(steps) - steps, rng.integers(len(self._degree), size=count)
        while len(at):
            edge = self._first[account] + rng.integers(self._degree[account])
            crossed[at] = self._transfer[edge]
            going = steps > 1
            at, account, steps = at[going] + 1, self._other_end[edge[going]], steps[going] - 1
        return crossed
