"""Telling Dagster of a release that a command has made current."""

from collections.abc import Iterator
from contextlib import contextmanager

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.home import LATEST, Home


@contextmanager
def shown_in_dagster() -> Iterator[None]:
    """Dagster is imported only if it has run in this home, and a release has changed."""
    home = Home.default()
    before = _current(home)
    try:
        yield
    finally:
        if changed := [dataset for dataset, _ in _current(home) - before]:
            from aml_compact_pipeline.orchestration import record_releases

            try:
                record_releases(home, changed)
            except Exception as error:
                warn(
                    f"Dagster will show this release after its next run. Its record was not written: {error}"
                )


def _current(home: Home) -> set[tuple[str, bytes]]:
    pointers = home.releases.glob(f"*/{LATEST}") if home.dagster_pointer.is_file() else ()
    return {(path.parent.name, path.read_bytes()) for path in pointers}
