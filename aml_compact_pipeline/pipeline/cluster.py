"""Making a stage's parts on a Dask cluster. The workers share the home, and hand back only its files."""

import logging
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, Self

from aml_compact_pipeline.core.cache import Output
from aml_compact_pipeline.core.errors import UserError, require_extra
from aml_compact_pipeline.core.machine import release_memory
from aml_compact_pipeline.core.stage import forget_shared
from aml_compact_pipeline.core.threads import limited, process_environment, threads
from aml_compact_pipeline.pipeline.flow import stage_named
from aml_compact_pipeline.pipeline.libraries import library_versions


class Cluster:
    """A scheduler's address, or `local` for processes on this machine. `workers` parts run at once.

    It is reached only once there is a part to make, and let go at the end of a `with` block.
    """

    def __init__(self, address: str, workers: int) -> None:
        if workers < 1:
            raise UserError(f"A cluster cannot have {workers} workers. Give 1 or more.")
        self._dask = require_extra("distributed", "dask")
        self._address, self._workers = address, workers
        self.local_workers = workers if address == "local" else 0
        self._open = ExitStack()
        self._client: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client = None
        self._open.close()

    def run(
        self, jobs: Sequence[Callable[[], Output]], recipe: Mapping[str, Any], shared: Path
    ) -> Generator[Output, None, None]:
        """The jobs' results as they come. `shared` is a folder that a worker must be able to see."""
        if not jobs:
            return
        client = self._client = self._client or self._connect()
        futures = (client.submit(_work, job, recipe, shared, pure=False) for job in jobs)
        running = self._dask.as_completed(list(islice(futures, self._workers)), loop=client.loop)
        try:
            for future in running:
                yield future.result()
                running.update(list(islice(futures, 1)))
            client.run(_tidy, on_error="ignore")
        except ModuleNotFoundError as error:
            raise UserError(f"A worker lacks a module ({error}). Install this package there.") from error
        except (self._dask.KilledWorker, self._dask.CancelledError) as error:
            raise UserError(
                f"The cluster {self._address} lost its scheduler or kept losing workers, perhaps for want of "
                "memory. Run again to carry on from the finished parts."
            ) from error

    def _connect(self) -> Any:
        address = self._start_local() if self._address == "local" else self._address
        try:
            return self._open.enter_context(self._dask.Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at {address}. Give one such as tcp://HOST:8786, or 'local'."
            ) from error

    def _start_local(self) -> str:
        config = require_extra("dask", "dask").config
        # Dask would give up a worker that is down 15 seconds after a death, and with none left wait for ever.
        self._open.enter_context(config.set({"distributed.deploy.lost-worker-timeout": "1000d"}))
        # Dask would otherwise set OMP_NUM_THREADS=1 in this process too, and for good.
        with config.set({"distributed.nanny.pre-spawn-environ": {}}):
            local = self._dask.LocalCluster(
                n_workers=self._workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                # Dask would restart a worker that passes its even share, in which it counts mapped pages.
                memory_limit=0,
                # A heartbeat in flight as the cluster closes is logged as an error, with a traceback.
                silence_logs=logging.CRITICAL,
                env=process_environment(max(1, threads() // self._workers)),
            )
        return self._open.enter_context(local).scheduler_address


def _tidy() -> None:
    forget_shared()
    release_memory()


def _work(job: Callable[[], Output], recipe: Mapping[str, Any], shared: Path) -> Output:
    """A part is saved under the client's key, so the worker must be what that key describes."""
    if not shared.is_dir():
        raise UserError(f"A worker cannot see {shared}. Put the home at the same path on shared storage.")
    stage = f"the stage {recipe['stage']}"
    wanted = {stage: recipe["version"], **recipe["libraries"]}
    found = {stage: stage_named(recipe["stage"]).version, **library_versions(recipe["libraries"])}
    for name, version in wanted.items():
        if found[name] != version:
            raise UserError(
                f"A worker has version {found[name]} of {name}, and this machine has {version}. "
                "Install the same versions on both."
            )
    with limited():
        return job()
