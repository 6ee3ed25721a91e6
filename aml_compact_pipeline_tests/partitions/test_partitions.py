import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline import UserError
from aml_compact_pipeline.partitions.assignment import assign_partitions, count_partitions


def table(times, labels=None):
    return pa.table(
        {
            "timestamp": pa.array(times, pa.timestamp("us")),
            "label": pa.array(labels or [0] * len(times), pa.int8()),
            "typology": pa.nulls(len(times), pa.string()),
        }
    )


@given(st.lists(st.integers(0, 9), min_size=1, max_size=60))
def test_the_cuts_fall_at_60_and_80_percent_of_the_chosen_order(times):
    count = len(times)
    expected = [(rank >= count * 3 // 5) + (rank >= count * 4 // 5) for rank in range(count)]
    assert list(assign_partitions(table(times), "file")) == expected
    by_time = sorted(range(count), key=lambda row: (times[row], row))
    assert list(assign_partitions(table(times), "time")[by_time]) == expected


def test_elliptic_s_test_steps_are_35_to_49():
    partition = assign_partitions(table([step * 86_400_000_000 for step in range(1, 50)]), "steps")
    assert list(partition) == [0] * 28 + [1] * 6 + [2] * 15


def test_unlabelled_rows_are_not_counted_and_a_test_partition_needs_both_classes():
    rows = table(range(15), [1] * 12 + [None, 1, 0])
    assert count_partitions(rows, assign_partitions(rows, "file"))["test"] == {
        "rows": 2,
        "illicit": 1,
        "typed": 0,
    }
    for label, absent in ((0, "illicit"), (1, "benign")):
        rows = table(range(10), [1] * 8 + [None, label])
        with pytest.raises(UserError, match=f"test partition has no {absent} row"):
            count_partitions(rows, assign_partitions(rows, "file"))
