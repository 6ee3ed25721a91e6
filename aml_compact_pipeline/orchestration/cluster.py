"""A build on a cluster."""

from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.cluster import Cluster
from aml_compact_pipeline.pipeline.run import StageRun, build_release
from aml_compact_pipeline.release.read import Release


def build_on_cluster(build: Build, address: str, workers: int) -> tuple[Release, list[StageRun]]:
    with Cluster(address, workers) as cluster:
        return build_release(Build(build.home, build.dataset, build.settings, cluster))
