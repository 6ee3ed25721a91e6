"""Reading settings from files and `--set`, in layers of which the later wins."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.core.settings import S, Section

Layer = dict[str, Any]

_MOST_BYTES, _DEEPEST = 256 * 1024, 32
# The parser takes time and memory by the square of the parts of a dotted key.
_LONG_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+)""" + f"{{{_DEEPEST}}}"
)


def dataset_settings_file(home: Home, dataset: str) -> Path:
    return home.raw / f"{dataset}_Settings.toml"


def read_toml(path: Path) -> dict[str, Any]:
    """Any TOML file of a user's: settings or a mapping."""
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise UserError(f"{path} is over the limit of {_MOST_BYTES // 1024} KiB for a TOML file. Shorten it.")
    try:
        return _parse(data.decode("utf-8-sig"))
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise UserError(
            f'{path} is not valid TOML: {error!s:.200}. Write each line as name = "text", in straight quotes.'
        ) from None


def _parse(text: str) -> dict[str, Any]:
    with suppress(RecursionError):
        if not _LONG_KEY.search(text) and _within(parsed := tomllib.loads(text), _DEEPEST):
            return parsed
    raise ValueError(f"its keys or brackets go over {_DEEPEST} levels deep")


def _within(value: Any, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth >= 0 and all(_within(each, depth - 1) for each in inner)


def read_layer(path: Path) -> Layer:
    try:
        return _normal(read_toml(path))
    except (FileNotFoundError, IsADirectoryError) as error:
        raise UserError(f"There is no settings file at {path}. Check the path.") from error


def override_layer(text: str) -> Layer:
    """The layer that `section.key=value` stands for."""
    name, equals, word = (part.strip(" ") for part in text.partition("="))
    if not equals or "." not in name:
        raise UserError(f"Cannot read the setting {text!r}. Write section.key=value, such as coreset.seed=5.")
    # Plain words stay text, which each setting converts to its own type.
    value: Any = None if word == "null" else word
    if len(word) > 1 and word[0] in "[{\"'":
        try:
            value = _parse(f"value = {word}")["value"]
        except ValueError as error:
            raise UserError(
                f"Cannot read the value of {name}: {word:.200}. Write a list as [1, 2]."
            ) from error
    return named_layer(name, value)


def named_layer(name: str, value: Any) -> Layer:
    """The layer that gives a value to `section.key`, or a dict of values to a section."""
    for key in reversed(str(name).split(".", _DEEPEST)):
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
    name = ".".join(map(str, problem["loc"]))[:200]
    if problem["type"] != "extra_forbidden":
        given = "" if isinstance(problem["input"], dict) else f" cannot be {problem['input']!r:.200}"
        return f"The setting {name}{given}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."
    if isinstance(problem["input"], dict):
        name = ".".join([name, *list(problem["input"])[:1]])
    known = [f"{section}.{key}" for section, group in defaults for key, _ in group]
    close = difflib.get_close_matches(name, known, n=1) or [k for k in known if k.endswith(f".{name}")]
    remedy = f"Did you mean {close[0]}?" if close else "docs/settings.md lists them."
    return f"There is no setting {name}. {remedy}"
