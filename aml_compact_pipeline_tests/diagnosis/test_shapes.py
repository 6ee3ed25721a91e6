from itertools import permutations

import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.diagnosis.shapes import accounts_in

NODES = "abcde"
graphs = st.sets(st.tuples(st.sampled_from(NODES), st.sampled_from(NODES)), max_size=10)


def members(edges, size, links):
    """Every account in any placing of the links on distinct accounts."""
    placings = (p for p in permutations(NODES, size) if all((p[a], p[b]) in edges for a, b in links))
    return {account for placing in placings for account in placing}


@pytest.mark.parametrize(
    ("shape", "links"),
    [("fan-out", [(0, 1), (0, 2)]), ("fan-in", [(1, 0), (2, 0)]), ("chain", [(0, 1), (1, 2)])],
)
@given(graphs)
def test_small_shapes_match_enumeration(shape, links, edges):
    assert accounts_in(shape, nx.DiGraph(sorted(edges))) == members(edges, 3, links)


@given(graphs)
def test_cycles_match_enumeration(edges):
    rings = (members(edges, n, [(i, (i + 1) % n) for i in range(n)]) for n in range(2, 6))
    assert accounts_in("cycle", nx.DiGraph(sorted(edges))) == set().union(*rings)


def test_scatter_gather_is_not_gather_scatter():
    diamond, bow_tie = (nx.DiGraph(map(tuple, text.split())) for text in ("ab ac bd cd", "ac bc cd ce"))
    assert accounts_in("scatter-gather", diamond) == set("abcd")
    assert accounts_in("gather-scatter", bow_tie) == set("abcde")
    assert accounts_in("scatter-gather", bow_tie) == accounts_in("gather-scatter", diamond) == set()
    assert accounts_in("stack", diamond) is None
