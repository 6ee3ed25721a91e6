"""How many threads a stage may use. The number never changes a result."""

import os

from aml_compact_pipeline.core.errors import UserError

VARIABLE = "AML_COMPACT_THREADS"


def threads() -> int:
    """`AML_COMPACT_THREADS`, else `OMP_NUM_THREADS`, else every core that this process may run on."""
    for name in (VARIABLE, "OMP_NUM_THREADS"):
        if value := os.environ.get(name, "").partition(",")[0]:
            if not value.isdecimal() or int(value) < 1:
                raise UserError(f"{name} is {value!r}. Set it to a whole number of 1 or more.")
            return int(value)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
