"""The small dataset, released with its ledger."""

import functools
import shutil

from filelock import FileLock

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline_tests.small import build


@functools.cache
def released_with_ledger(built):
    """Built once for all parallel workers, in a home of its own. Tests must not change it."""
    home = Home(built.root.with_name("with_ledger"))
    with FileLock(home.root.with_suffix(".lock")):
        if not home.root.exists():
            shutil.copytree(built.root, home.root)
        return build(home, "release.ledger=true")[0]
