import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.passages import Follower, Hop, Tolerance

STRICT = Tolerance(kept=0.03, hours=6, strays=0)


def trail(story, target=0, tolerance=STRICT):
    """A story is payments such as `0 a>b 100`, joined by commas."""
    parts = (each.replace(">", " ").split() for each in story.split(","))
    lines = [Hop(float(hours), float(value), sender, receiver) for hours, sender, receiver, value in parts]
    return Follower(lines).trail(lines[target], tolerance)


@pytest.mark.parametrize(
    ("story", "target", "found"),
    [
        ("0 a>b 100, 1 b>c 99, 5 c>d 97", 0, (0, 2, 0)),
        ("0 a>b 100, 1 b>c 99, 5 c>d 97", 1, (1, 1, 0)),
        ("0 a>b 100, 1 b>c 99, 8 c>d 97", 0, (0, 1, 0)),
        ("0 a>b 100, 1 b>c 96", 0, (0, 0, 0)),
        ("0 a>b 100, 1 b>c 101", 0, (0, 0, 0)),
        ("0 a>b 100, -1 b>c 99", 0, (0, 0, 0)),
        ("0 a>b 100, 1 b>b 100, 2 b>c 0", 0, (0, 0, 0)),
        # Of a split sum, the part that goes further counts by its value.
        ("0 a>b 100, 1 b>c 60, 2 b>d 40, 3 c>e 59", 0, (0, 1.6, 0)),
        ("0 a>c 50, 1 b>c 70, 2 c>d 119", 2, (1, 0, 0)),
        # A small payment is no part of a large sum, although it would fit.
        ("0 a>c 1, 1 b>c 100, 2 c>d 99", 0, (0, 0, 0)),
        ("0 a>b 50, 0 a>c 70, 0 a>d 90, 1 b>z 49, 1 c>z 69, 1 d>y 89", 0, (0, 1, 1)),
    ],
)
def test_it_counts_the_accounts_that_a_sum_passes_through(story, target, found):
    assert tuple(trail(story, target)) == pytest.approx(found)


def test_a_sum_that_adds_up_only_without_a_like_payment_needs_the_tolerance():
    story = "0 a>b 100, 1 b>c 60, 2 b>d 39, 3 b>e 55"
    assert trail(story).after == 0 and trail(story, tolerance=Tolerance(0.03, 6, 1)).after == 1


accounts = st.integers(0, 4)
payments = st.builds(Hop, st.integers(-4, 4), st.sampled_from([49.0, 50.0, 98.0, 99.0]), accounts, accounts)


@given(
    st.lists(payments, min_size=8, max_size=20, unique_by=lambda each: each[:2]),
    st.randoms(),
    st.permutations(range(5)),
)
def test_names_order_and_scale_change_nothing(lines, random, names):
    twins = [Hop(each.hours, 8 * each.value, names[each.sender], names[each.receiver]) for each in lines]
    first, second, loose = Follower(lines), Follower(random.sample(twins, len(twins))), Tolerance(0.03, 6, 2)
    for line, twin in zip(lines, twins, strict=True):
        assert first.trail(line, loose) == second.trail(twin, loose)
