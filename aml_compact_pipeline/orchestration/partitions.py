"""One partition per dataset."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.sources.datasets import dataset_names


class DatasetPartitions(dg.StaticPartitionsDefinition):
    """The datasets in `raw/`, looked up on each call so that a sensor can build one added since loading.

    Dynamic partitions would have to be registered before `dagster asset materialize` could name one.
    """

    def __init__(self) -> None:
        super().__init__(dataset_names(Home.default()))

    def get_partition_keys(self, *args: Any, **kwargs: Any) -> Sequence[str]:
        return dataset_names(Home.default())
