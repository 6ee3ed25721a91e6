"""Noticing raw files that have changed and then stopped growing."""

import json
from pathlib import Path

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import digest, stamp
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings_files import dataset_settings_file
from aml_compact_pipeline.review import record_path
from aml_compact_pipeline.sources import READY_MADE, dataset_names, name_and_role, raw_files


def datasets_in_raw(home: Home) -> list[str]:
    """No file is opened or judged here, so one dataset's fault cannot hold up the others."""
    owners = {found[0] for path in home.raw.glob("*") if (found := name_and_role(path))}
    return [name for name in dataset_names(home) if name not in READY_MADE or name in owners]


def settled_changes(
    home: Home, cursor: str | None, now: float, quiet_seconds: float
) -> tuple[dict[str, str], str]:
    """The datasets to build, each with a stamp of its files, and the cursor for the next look.

    A dataset is given once for each state of its files, when two looks `quiet_seconds` apart agree on it.
    """
    before, after, ready = json.loads(cursor or "{}"), {}, {}
    for name in datasets_in_raw(home):
        try:
            files = [
                *raw_files(home, name).values(),
                *filter(Path.exists, [dataset_settings_file(home, name), record_path(home, name)]),
            ]
            state = digest([[path.name, *stamp(path)] for path in files])[:16]
        except (UserError, OSError) as error:
            # A fault that lasts gets one run, which shows its cause.
            state = digest(str(error))[:16]
        seen = before.get(name)
        if seen is None or seen["state"] != state:
            seen = {"state": state, "since": now, "given": False}
        elif not seen["given"] and now - seen["since"] >= quiet_seconds:
            seen["given"], ready[name] = True, state
        after[name] = seen
    return ready, json.dumps(after)
