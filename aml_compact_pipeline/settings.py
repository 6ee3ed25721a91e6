"""Every setting, and how presets, settings files and `--set` combine."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field, ValidationError

from aml_compact_pipeline.boosters import settings as booster_settings
from aml_compact_pipeline.errors import UserError, some
from aml_compact_pipeline.features import settings as feature_settings
from aml_compact_pipeline.golden.settings import GoldenSettings
from aml_compact_pipeline.home import Home, user_path
from aml_compact_pipeline.prompts import settings as prompt_settings
from aml_compact_pipeline.release.settings import HubSettings, PrivacySettings
from aml_compact_pipeline.sampling import settings as coreset_settings
from aml_compact_pipeline.sampling.partitions import PartitionSettings
from aml_compact_pipeline.sampling.settings import CoresetSettings
from aml_compact_pipeline.section import Section
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.studies.settings import StudySettings

if TYPE_CHECKING:
    from aml_compact_pipeline.sources.schema import SourceInfo

Layer = dict[str, Any]

PRESETS: dict[str, Layer] = {
    "default": {},
    "paper": {
        "features": feature_settings.PAPER,
        "boosters": booster_settings.PAPER,
        "coreset": coreset_settings.PAPER,
        "contexts": prompt_settings.PAPER,
    },
}


class Settings(Section):
    source: SourceSettings = Field(default_factory=SourceSettings)
    partitions: PartitionSettings = Field(default_factory=PartitionSettings)
    features: feature_settings.FeatureSettings = Field(default_factory=feature_settings.FeatureSettings)
    boosters: booster_settings.BoosterSettings = Field(default_factory=booster_settings.BoosterSettings)
    coreset: CoresetSettings = Field(default_factory=CoresetSettings)
    contexts: prompt_settings.ContextSettings = Field(default_factory=prompt_settings.ContextSettings)
    prompts: prompt_settings.PromptSettings = Field(default_factory=prompt_settings.PromptSettings)
    studies: StudySettings = Field(default_factory=StudySettings)
    golden: GoldenSettings = Field(default_factory=GoldenSettings)
    privacy: PrivacySettings = Field(default_factory=PrivacySettings)
    hub: HubSettings = Field(default_factory=HubSettings)

    def for_source(self, info: "SourceInfo") -> "Settings":
        """Fill in the settings whose default depends on the source."""
        values = self.model_dump()
        if self.partitions.method == "auto":
            by_default = "steps" if info.unit == "node" else "time" if info.private else "file"
            values["partitions"]["method"] = by_default
        if self.contexts.past_only is None:
            values["contexts"]["past_only"] = info.private
        return Settings.model_validate(values)

    def select(self, names: Iterable[str]) -> Layer:
        """The named sections and `section.key`s as JSON. A file is given by its name, never its path."""
        values = self.model_dump(mode="json")
        for section, group in self:
            values[section].update({key: value.name for key, value in group if isinstance(value, Path)})
        chosen: Layer = {}
        for name in names:
            section, _, key = name.partition(".")
            chosen.setdefault(section, {}).update({key: values[section][key]} if key else values[section])
        return chosen


def dataset_settings_file(home: Home, dataset: str) -> Path:
    return home.raw / f"{dataset}_Settings.toml"


def load_settings(
    home: Home,
    dataset: str,
    *,
    preset: str | None = None,
    file: Path | None = None,
    overrides: Iterable[str] | None = (),
) -> Settings:
    """Later layers win: the dataset's own settings file, the preset, `file`, then `section.key=value`s."""
    own = dataset_settings_file(home, dataset)
    layers = _read(own) if own.exists() else []
    layers.append(_preset(preset or "default"))
    if file is not None:
        layers += _read(file)
    return combine([*layers, *map(parse_override, overrides or ())])


def combine(layers: Iterable[Layer]) -> Settings:
    merged: Layer = {}
    for layer in layers:
        merged = _merge(merged, layer)
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        raise UserError(" ".join(_explain(problem) for problem in error.errors()[:3])) from error


def parse_override(text: str) -> Layer:
    name, equals, word = (part.strip(" ") for part in text.partition("="))
    if not equals or "." not in name:
        raise UserError(f"Cannot read the setting {text!r}. Write section.key=value, such as coreset.seed=5.")
    # Plain words stay text, which each setting converts to its own type.
    value: Any = None if word == "null" else word
    if len(word) > 1 and word[0] in "[{\"'":
        try:
            value = tomllib.loads(f"value = {word}")["value"]
        except tomllib.TOMLDecodeError as error:
            raise UserError(f"Cannot read the value of {name}: {word}. Write a list as [1, 2].") from error
    for key in reversed(name.split(".")):
        value = {key: value}
    return with_files_in(Path(), _normal(value))


def with_files_in(folder: Path, layer: Layer) -> Layer:
    """Point each setting that names a file at the one in `folder`, or else in the working folder."""
    for section, key in (("boosters", "scores_file"), ("prompts", "tokenizer")):
        name = layer[section].get(key) if isinstance(layer.get(section), dict) else None
        if isinstance(name, str):
            places = (user_path(folder / name), user_path(name))
            if found := next((path for path in places if path.is_file()), None):
                layer = _merge(layer, {section: {key: str(found)}})
    return layer


def _read(path: Path) -> list[Layer]:
    try:
        layer = _normal(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, IsADirectoryError) as error:
        raise UserError(f"There is no settings file at {path}. Check the path.") from error
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}. Mend it, or save it again.") from error
    layers = [_preset(str(layer.pop("preset", "default"))), with_files_in(path.parent, layer)]
    try:
        combine(layers)
    except UserError as error:
        raise UserError(f"In {path}: {error}") from error
    return layers


def _preset(name: str) -> Layer:
    if name.lower() not in PRESETS:
        raise UserError(f"There is no preset {name!r}. Choose from {some(PRESETS)}.")
    return PRESETS[name.lower()]


def _normal(layer: Layer, depth: int = 2) -> Layer:
    """Sections and keys may be typed in any letter case. What lies below them is the user's own text."""
    normal: Layer = {}
    for key, value in layer.items():
        inner = _normal(value, depth - 1) if isinstance(value, dict) and depth > 1 else value
        normal = _merge(normal, {key.lower().replace("-", "_"): inner})
    return normal


def _merge(base: Layer, layer: Layer) -> Layer:
    merged = dict(base)
    for key, value in layer.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both else value
    return merged


def _explain(problem: Any) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        given = "" if isinstance(problem["input"], dict) else f" cannot be {problem['input']!r}"
        return f"The setting {name}{given}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
    if isinstance(problem["input"], dict):
        name = ".".join([name, *list(problem["input"])[:1]])
    known = [f"{section}.{key}" for section, group in Settings() for key, _ in group]
    close = difflib.get_close_matches(name, known, n=1) or [k for k in known if k.endswith(f".{name}")]
    remedy = f"Did you mean {close[0]}?" if close else "docs/settings.md lists them."
    return f"There is no setting {name}. {remedy}"
