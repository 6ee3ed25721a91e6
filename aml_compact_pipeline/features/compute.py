"""Every graph feature of a stretch of the timeline, the families side by side on a thread pool."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from aml_compact_pipeline.core.threads import threads
from aml_compact_pipeline.features.counts import fans
from aml_compact_pipeline.features.cycles import OVER_BUDGET, cycles
from aml_compact_pipeline.features.extended import flows, recent_history
from aml_compact_pipeline.features.scatter_gather import scatter_gather
from aml_compact_pipeline.features.settings import FeatureSettings
from aml_compact_pipeline.features.statistics import vertex_counts, vertex_moments
from aml_compact_pipeline.features.timeline import IN, OUT, Columns, Timeline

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
    timeline: Timeline, at: np.ndarray, settings: FeatureSettings
) -> tuple[Columns, list[int]]:
    """The float32 columns for the ascending positions `at`, and the source rows there over the cycle budget."""
    workers = min(threads(), _MOST_THREADS)
    fan = timeline.window(at, settings.fan_hours)
    gather = timeline.window(at, settings.scatter_gather_hours)
    vertex = timeline.window(at, settings.statistics_hours)
    with ThreadPoolExecutor(workers) as pool:
        # Cycles can cost more than all the rest, so they start first and every thread takes a part.
        cycle_parts = [
            pool.submit(
                cycles, timeline, timeline.window(part, settings.cycle_hours),
                settings.temporal_cycle_bins, settings.cycle_length, settings.cycle_budget,
            )
            for part in np.array_split(at, workers)
        ]  # fmt: skip
        families = [[pool.submit(fans, timeline, fan, side, settings.fan_bins)] for side in (IN, OUT)]
        families += [
            [pool.submit(scatter_gather, timeline, gather, settings.scatter_gather_bins)],
            cycle_parts,
        ]
        for side in (OUT, IN):
            families += [[pool.submit(vertex_counts, timeline, vertex, side)]]
            families += [
                [pool.submit(vertex_moments, timeline, vertex, side, of)] for of in ("amount", "age")
            ]
        if settings.feature_set == "extended":
            windows = {f"{hours:.12g}h": timeline.window(at, hours) for hours in settings.extended_hours}
            families += [[pool.submit(flows, timeline, window, name)] for name, window in windows.items()]
            longest = timeline.window(at, settings.extended_hours[-1])
            families += [[pool.submit(recent_history, timeline, longest)]]
        columns = {name: column for parts in families for name, column in _joined(parts).items()}
    return columns, np.sort(timeline.row[at[columns.pop(OVER_BUDGET)]]).tolist()


def _joined(futures: list[Future[Columns]]) -> Columns:
    first, *rest = (future.result() for future in futures)
    return (
        {name: np.concatenate([first[name], *(part[name] for part in rest)]) for name in first}
        if rest
        else first
    )
