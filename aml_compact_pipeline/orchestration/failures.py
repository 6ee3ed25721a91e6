"""How a user's mistake appears in a run."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from aml_compact_pipeline.core.errors import UserError


@contextmanager
def explained() -> Iterator[None]:
    """Show the mistake as its message. Trying again would not mend it."""
    try:
        yield
    except UserError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
