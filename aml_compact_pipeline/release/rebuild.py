"""The command that builds a release again, with its own settings."""

import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aml_compact_pipeline.boosters import BoosterSettings
from aml_compact_pipeline.contexts import ContextSettings, PromptSettings
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.settings_files import Layer, dataset_settings_file, merge, read_layer
from aml_compact_pipeline.features import FeatureSettings
from aml_compact_pipeline.partitions import PartitionSettings
from aml_compact_pipeline.release.format import Manifest
from aml_compact_pipeline.release.limits import LimitSettings
from aml_compact_pipeline.release.presets import PRESETS
from aml_compact_pipeline.release.settings import ReleaseSettings
from aml_compact_pipeline.sampling import CoresetSettings, SplitSettings
from aml_compact_pipeline.sources import CaseSettings, SourceSettings

_SECTIONS: dict[str, type[Section]] = {
    "source": SourceSettings, "cases": CaseSettings, "partitions": PartitionSettings,
    "features": FeatureSettings, "boosters": BoosterSettings, "coreset": CoresetSettings,
    "contexts": ContextSettings, "prompts": PromptSettings, "splits": SplitSettings,
    "release": ReleaseSettings, "limits": LimitSettings,
}  # fmt: skip
# A manifest has only the names of these.
_FILES = ("boosters.scores_file", "prompts.tokenizer")


def rebuild_command(manifest: Manifest, changes: Mapping[str, Any] | None = None) -> str:
    """A command to paste, which keeps every setting but `changes`, given by `section.key`.

    It spells out whatever the defaults and the dataset's settings file would not give, so it needs no
    preset and no other file of settings. For a mined set, it builds the source.
    """
    home, changes = Home.default(), changes or {}
    defaults = {name: kind().model_dump(mode="json") for name, kind in _SECTIONS.items()}
    dataset = (manifest.mined or manifest).dataset
    path = dataset_settings_file(home, dataset)
    own = read_layer(path) if path.exists() else {}
    preset = PRESETS.get(str(own.pop("preset", "")).lower(), {})
    given = _flat(defaults) | _flat(merge(preset, own))
    wanted = _flat(manifest.full_settings)
    for name in filter(wanted.get, _FILES):
        if Path(str(given[name])).name == wanted[name]:
            del wanted[name]
        elif (home.raw / wanted[name]).is_file():
            wanted[name] = str(home.raw / wanted[name])
    kept = {name: value for name, value in wanted.items() if value != given.get(name) and name not in changes}
    options = [
        f"--set {shlex.quote(f'{name}={_word(value)}')}" for name, value in {**kept, **changes}.items()
    ]
    return " ".join(["aml-compact build", shlex.quote(dataset), *options])


def _flat(layer: Layer) -> dict[str, Any]:
    sections = ((name, layer[name]) for name in _SECTIONS if isinstance(layer.get(name), dict))
    return {f"{name}.{key}": value for name, section in sections for key, value in section.items()}


def _word(value: Any) -> str:
    """As `--set` reads it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items()) + "}"
    plain = isinstance(value, str) and value != "null" and re.fullmatch(r"[\w%/.:+-]+", value)
    return value if plain else _toml(value)


def _toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
