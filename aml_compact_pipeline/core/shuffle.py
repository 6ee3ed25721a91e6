"""A seeded shuffle that no library's version can change."""

import numpy as np

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
# Beyond the seeds that a draw accepts, so that no draw follows the order of equal scores.
TIE_SEED = 2**63


def shuffle_keys(rows: np.ndarray, seed: int) -> np.ndarray:
    """A distinct pseudo-random key for each row, from the row and the seed alone.

    NumPy does not promise that its generators' methods keep their streams, so this is SplitMix64 (Steele, Lea
    and Flood, 2014) in plain integer arithmetic.
    """
    start = mix(np.array([seed], np.uint64))
    return mix(start + (rows.astype(np.uint64) + np.uint64(1)) * _GOLDEN_GAMMA)


def mix(state: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def by_rank(score: np.ndarray, sizes: np.ndarray, ties: np.ndarray | None = None) -> np.ndarray:
    """Each row's place among strata of these sizes, from the highest scores down.

    Equal scores go by a shuffle of the numbers in `ties`, or else of their positions.
    """
    count = len(score)
    order = np.argsort(-score)
    ranked = -score[order]
    for cut in np.unique(ranked[[end for end in np.cumsum(sizes) if end < count]]):
        # Ties are broken by a fixed shuffle, so that a band of tied scores is no particular part of the file.
        tied = order[ranked.searchsorted(cut) : ranked.searchsorted(cut, "right")]
        tied[:] = tied[np.argsort(shuffle_keys(tied if ties is None else ties[tied], TIE_SEED))]
    codes = np.empty(count, np.int8)
    codes[order] = np.repeat(np.arange(len(sizes), dtype=np.int8), sizes)
    return codes
