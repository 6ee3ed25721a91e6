"""Reading a long file of transfers in parts, each a span of its bytes.

A part cannot tell the line of a fault, nor a fault from a cut within quotes. So if any part fails, the stage
reads the file from its start, as it does a short one.
"""

import shutil
import threading
from pathlib import Path

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.stage import Summary, Task
from aml_compact_pipeline.core.threads import threads
from aml_compact_pipeline.sources.layouts import Source, open_source
from aml_compact_pipeline.sources.patterns import read_patterns
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.transfers import TransferReader

# Each part lists its own accounts, and joining those lists takes longer the more parts there are.
_FEWEST_BYTES, _MOST_BYTES, _ENOUGH_PARTS = 12 << 20, 128 << 20, 8
# A reading from the start keeps this many busy, and has nothing to join.
_CORES_WITHOUT_PARTS = 3


def _source(task: Task) -> Source:
    return open_source(task.files["transactions"], task.files.get("mapping"), task.settings[SourceSettings])


def parts(task: Task) -> list[str]:
    size = task.files["transactions"].stat().st_size if "transactions" in task.files else 0
    if size <= _FEWEST_BYTES or not (task.on_cluster or threads() > _CORES_WITHOUT_PARTS):
        return []
    spans = task.once(_source).sheet.spans(min(max(size // _ENOUGH_PARTS, _FEWEST_BYTES), _MOST_BYTES))
    return [f"{span.start}-{span.stop}" for span in spans]


def _reader(task: Task) -> TransferReader:
    return TransferReader(task.once(_source))


def _failure(task: Task) -> threading.Event:
    return threading.Event()


def read(task: Task, name: str) -> Summary:
    span, failure = range(*map(int, name.split("-"))), task.once(_failure)
    try:
        # A fault in the small file should be found before the long read.
        if not span.start and "patterns" in task.files:
            read_patterns(task.files["patterns"], task.once(_source).sheet.settings)
        if not failure.is_set():
            task.once(_reader).save_span(span, task.out)
            return {"read": True}
    except (UserError, FileNotFoundError):
        failure.set()
    return {"read": False}


def folders(task: Task) -> list[Path]:
    """Those of all the parts, or none."""
    found = list(task.parts["spans"].values())
    if all(cache.load(folder).summary["read"] for folder in found):
        return found
    for folder in found:
        shutil.rmtree(folder)
    return []
