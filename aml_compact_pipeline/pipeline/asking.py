"""`evaluate` as users get it: able to build the further cases that a goal needs."""

from functools import partial, update_wrapper

from aml_compact_pipeline import evaluation
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.release import Release


def more_cases(release: Release, home: Home | None = None) -> Release:
    from aml_compact_pipeline.pipeline import growth  # It loads every stage.

    return growth.more_cases(release, home)


evaluate = partial(evaluation.evaluate, more_cases=more_cases)
update_wrapper(evaluate, evaluation.evaluate)
