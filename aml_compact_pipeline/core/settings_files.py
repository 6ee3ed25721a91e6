"""Reading settings from files and `--set`, in layers of which the later wins."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import S, Section

Layer = dict[str, Any]


def dataset_settings_file(home: Home, dataset: str) -> Path:
    return home.raw / f"{dataset}_Settings.toml"


def read_layer(path: Path) -> Layer:
    try:
        return _normal(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (FileNotFoundError, IsADirectoryError) as error:
        raise UserError(f"There is no settings file at {path}. Check the path.") from error
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}. Mend it, or save it again.") from error


def override_layer(text: str) -> Layer:
    """The layer that `section.key=value` stands for."""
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
    return named_layer(name, value)


def named_layer(name: str, value: Any) -> Layer:
    """The layer that gives a value to `section.key`, or a dict of values to a section."""
    for key in reversed(str(name).split(".")):
        value = {key: value}
    return _normal(value)


def combine_layers(kind: type[S], layers: Iterable[Layer]) -> S:
    """`kind` has one field for each section."""
    merged: Layer = {}
    for layer in layers:
        merged = merge(merged, layer)
    try:
        return kind.model_validate(merged)
    except ValidationError as error:
        raise UserError(" ".join(_explain(kind(), problem) for problem in error.errors()[:3])) from error


def _normal(layer: Layer, depth: int = 2) -> Layer:
    """Sections and keys may be typed in any letter case. What lies below them is the user's own text."""
    normal: Layer = {}
    for key, value in layer.items():
        inner = _normal(value, depth - 1) if isinstance(value, dict) and depth > 1 else value
        normal = merge(normal, {key.lower().replace("-", "_"): inner})
    return normal


def merge(base: Layer, layer: Layer) -> Layer:
    merged = dict(base)
    for key, value in layer.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


def _explain(defaults: Section, problem: Any) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] != "extra_forbidden":
        given = "" if isinstance(problem["input"], dict) else f" cannot be {problem['input']!r}"
        return f"The setting {name}{given}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
    if isinstance(problem["input"], dict):
        name = ".".join([name, *list(problem["input"])[:1]])
    known = [f"{section}.{key}" for section, group in defaults for key, _ in group]
    close = difflib.get_close_matches(name, known, n=1) or [k for k in known if k.endswith(f".{name}")]
    remedy = f"Did you mean {close[0]}?" if close else "docs/settings.md lists them."
    return f"There is no setting {name}. {remedy}"
