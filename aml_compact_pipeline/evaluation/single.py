"""Asking one model, on as many releases as its goal takes."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

from aml_compact_pipeline.core.console import err
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.evaluation.asking import Asking
from aml_compact_pipeline.evaluation.goal import Pursuit
from aml_compact_pipeline.evaluation.models import open_model
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.evaluation.results import Evaluation
from aml_compact_pipeline.evaluation.store import Record
from aml_compact_pipeline.evaluation.stress.asking import StressTest
from aml_compact_pipeline.release import CaseSet, Release

MoreCases = Callable[[Release], Release]
"""It builds the next larger release, or raises the reason why it cannot."""


def rehearse_one(home: Home, release: CaseSet, options: Options) -> Evaluation:
    asking = Asking(home, release, options)
    return (StressTest(home, asking) if options.stress else asking).dry_run()


def ask_one(
    home: Home, release: CaseSet, options: Options, local_only: bool, more_cases: MoreCases | None = None
) -> Evaluation:
    # Each asking closes its client.
    opened = partial(open_model, options.model, options.base_url, local_only=local_only)
    earlier: list[Record] = []
    while True:
        asking = Asking(home, release, options)
        twins = StressTest(home, asking) if options.stress else None
        runner = asking.runner(opened())
        with twins.set_aside() if twins else nullcontext():
            runner.ask()
            larger = asking.pursuit and not runner.halted and _larger(asking.pursuit, more_cases)
            if not larger:
                asking.conclude(runner)
                result = asking.result(runner, earlier)
                break
        release, earlier = larger, [*earlier, *runner.asked]
    return twins.ask(opened(), runner, result) if twins else result


def _larger(pursuit: Pursuit, more_cases: MoreCases | None) -> Release | None:
    release = pursuit.runs.release
    if not (wanted := pursuit.cases_wanted()):
        return None
    if not (more_cases and isinstance(release, Release)):
        pursuit.no_more = f"There are {pursuit.total:,}, and no more are made here."
        return None
    err.print(f"The goal may take about {wanted:,} cases, and the release has {pursuit.total:,}.")
    try:
        larger = more_cases(release)
    except UserError as refusal:
        pursuit.no_more = str(refusal)
        return None
    err.print(f"Made {larger.title}, with {len(larger.cases):,} cases. Every answer so far still counts.")
    return larger
