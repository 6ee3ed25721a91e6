"""Every graph feature of a stretch of the timeline, the families side by side on a thread pool."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from aml_compact_pipeline.core.threads import threads
from aml_compact_pipeline.features.counts import fans
from aml_compact_pipeline.features.cycles import OVER_BUDGET, Cycles
from aml_compact_pipeline.features.extended import flows, recent_history
from aml_compact_pipeline.features.scatter_gather import scatter_gather
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.statistics import vertex_counts, vertex_moments
from aml_compact_pipeline.features.timeline import IN, OUT, Columns, Timeline, Wanted

# Each thread holds its own state for every account, so more would cost memory for little speed.
_MOST_THREADS = 16


def longest_hours(settings: FeatureSettings) -> float:
    extended = settings.extended_hours if settings.feature_set == "extended" else ()
    return max(
        settings.fan_hours,
        settings.scatter_gather_hours,
        settings.cycle_hours,
        settings.statistics_hours,
        *extended,
    )


def compute_features(
    timeline: Timeline, wanted: Wanted, settings: FeatureSettings
) -> tuple[Columns, list[int]]:
    """The float32 columns of the wanted positions, and the source rows among them over the cycle budget."""
    workers = min(threads(), _MOST_THREADS)
    fan = timeline.window(wanted, settings.fan_hours)
    gather = timeline.window(wanted, settings.scatter_gather_hours)
    vertex = timeline.window(wanted, settings.statistics_hours)
    cycles = Cycles(fan.rows, settings.temporal_cycle_bins, settings.cycle_length, settings.cycle_budget)
    with ThreadPoolExecutor(workers) as pool:
        # Cycles can cost more than all the rest, so they start first and every thread takes a part.
        counting = [
            pool.submit(cycles.count, timeline, timeline.window(part, settings.cycle_hours))
            for part in wanted.parts(workers)
        ]
        # The long sweeps come next, so that the threads end together.
        extended = []
        if settings.feature_set == "extended":
            windows = {f"{hours:.12g}h": timeline.window(wanted, hours) for hours in settings.extended_hours}
            extended = [pool.submit(flows, timeline, window, name) for name, window in windows.items()]
            extended += [pool.submit(recent_history, timeline, [*windows.values()][-1])]
        before = [pool.submit(fans, timeline, fan, side, settings.fan_bins) for side in (IN, OUT)]
        before += [pool.submit(scatter_gather, timeline, gather, settings.scatter_gather_bins)]
        after = []
        for side in (OUT, IN):
            after += [pool.submit(vertex_counts, timeline, vertex, side)]
            after += [pool.submit(vertex_moments, timeline, vertex, side, of) for of in ("amount", "age")]
    for part in counting:
        part.result()
    families = [*map(Future.result, before), cycles.columns, *map(Future.result, after + extended)]
    columns = {name: column for family in families for name, column in family.items()}
    return columns, np.sort(timeline.row[wanted.given[columns.pop(OVER_BUDGET)]]).tolist()


def rehearse() -> None:
    """Compile every family but the cycles, which a build comes to first."""
    rows = np.arange(2, dtype=np.int32)
    timeline = Timeline.of(rows, rows, rows.astype(np.int64), 1, rows.astype(np.float64))
    window = timeline.window(Wanted.in_order(rows), 1)
    flows(timeline, window, "")
    recent_history(timeline, window)
    scatter_gather(timeline, window, [2])
    vertex_moments(timeline, window, OUT, "age")
