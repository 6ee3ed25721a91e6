"""`raw/NAME_Models.toml`: the predictors of a dataset's leaderboard."""

import difflib
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import PositiveInt, TypeAdapter, ValidationError

from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import Home, is_dataset_name
from aml_compact_pipeline.core.settings_files import read_toml
from aml_compact_pipeline.evaluation.options import Options
from aml_compact_pipeline.prompts import AGENT_VARIANTS, VARIANTS

MOST_PREDICTORS = 100
SHAPING = (
    "model", "variant", "reasoning_effort", "confidence", "temperature", "top_p", "max_tokens", "seed",
    "max_calls", "max_case_tokens",
)  # fmt: skip
"""The keys that make another predictor, and so may be lists. A name gives their values in this order."""
EXAMPLE = '[models.rules]\nmodel = "stand-in/rules"'

_FOR_ALL = {"gate": float | str, "split": str, "places": PositiveInt}
_TYPES: dict[str, Any] = get_type_hints(Options) | _FOR_ALL | {"alone": bool, "not_worse": str}
_GOALS = ("until_width", "until_decided")
_OF_ONE_MODEL = ("name", "base_url", "input_price", "output_price")
_OF_AGENTS = ("max_calls", "max_case_tokens")
_SECRET_KEY = re.compile(r"(?:^|_)(?:(?:api)?key|token|secret|password|authorization|headers)$")
_SECRET_IN_URL = re.compile(r"//[^/]*@|[?&][^=&]*(?:key|token|secret|sig)[^=&]*=", re.IGNORECASE)
_KEYS_GO = (
    "Keys do not belong in a file that is shared. Put it in .env or the environment, under the provider's "
    "variable, such as OPENAI_API_KEY, or LOCAL_API_KEY for openai-api/local/MODEL."
)


@dataclass(frozen=True)
class Declaration:
    name: str
    options: Options
    alone: bool = False
    """Whether it is asked every case, and so scored alone too."""
    not_worse: str | None = None
    """The saved run that it must not fall behind."""

    @property
    def goes_its_own_way(self) -> bool:
        """Whether something other than its place decides how much it is asked."""
        options = self.options
        return self.alone or bool(self.not_worse) or options.trial or options.has_goal or options.stress


@dataclass(frozen=True)
class ModelsFile:
    path: Path
    entries: list[Declaration]
    gate: float | str | None = None
    split: str | None = None
    places: int | None = None


def models_path(home: Home, dataset: str) -> Path:
    """Where the file lies, in whatever letter case its ending has, or else where it should."""
    wanted = home.raw / f"{dataset}_Models.toml"
    found = (path for path in home.raw.glob(f"{dataset}_*") if path.name.lower() == wanted.name.lower())
    return wanted if wanted.exists() else next(found, wanted)


def read_models(path: Path, given: Mapping[str, Any] | None = None) -> ModelsFile:
    """Options that are `given` to the command hold for every model, whatever the file says."""
    given = dict(given or {})
    if own_keys := [key for key in given if key in (*SHAPING, *_OF_ONE_MODEL)]:
        raise UserError(f"--{own_keys[0].replace('_', '-')} is for one model. With --all, put it in {path}.")
    if not path.is_file():
        raise UserError(f"There is no file of models. Write {path}, with a table for each model:\n{EXAMPLE}")
    shared = read_toml(path)
    with about(path.name):
        tables = shared.pop("models", None)
        if not (isinstance(tables, dict) and tables and all(isinstance(x, dict) for x in tables.values())):
            raise UserError(f"Each model needs a table of its own, whose name begins with models:\n{EXAMPLE}")
        shared = _checked(shared)
        if "name" in shared:
            raise UserError("name cannot hold for all models. Each takes the name of its table.")
    for_all = {key: given.pop(key, shared.pop(key, None)) for key in _FOR_ALL}
    entries: dict[str, Declaration] = {}
    for table, own in tables.items():
        with about(f"{path.name}, [models.{table:.80}]"):
            for entry in _entries(table, shared, own, given, path.parent, MOST_PREDICTORS - len(entries)):
                # Some file systems ignore letter case, and a name is a folder.
                if entries.setdefault(entry.name.lower(), entry) is not entry:
                    raise UserError(
                        f"Two predictors would be named {entry.name}. Rename a table, or remove a value "
                        "that a list repeats."
                    )
    return ModelsFile(path, list(entries.values()), **for_all)


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Say whose mistake it is."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{subject}: {in_keys(str(error))}") from error


def in_keys(message: str) -> str:
    """Advice on `eval`'s options, put as the file's keys. `--retry` is for one command, and so stays."""
    message = message.replace("another --name", "its table another name")
    message = message.replace("a new --name", "its table a new name")

    def key(found: re.Match[str]) -> str:
        name = found[1].replace("-", "_")
        if name not in _TYPES or name == "retry":
            return found[0]
        return f"{name} = true" if _TYPES[name] is bool else name

    return re.sub(r"--([a-z][a-z-]+)", key, message)


def _entries(
    table: str, shared: dict[str, Any], own: dict[str, Any], given: dict[str, Any], folder: Path, room: int
) -> Iterator[Declaration]:
    if inner := [key for key, value in own.items() if isinstance(value, dict) and key[:1].isdigit()]:
        raise UserError(f'A name with a dot needs quotes. Write [models."{table}.{inner[0]}"].')
    own = _checked(own)
    if common := sorted(own.keys() & _FOR_ALL.keys()):
        raise UserError(f"{common[0]} is the same for all models. Move it above the first table.")
    keys = shared | own | given
    if "limit" in given or "probe" in given:
        keys = {key: value for key, value in keys.items() if key not in ("max_cases", *_GOALS)}
    for key in ("until_decided", "not_worse"):
        if key in keys and key not in given and (folder / keys[key]).is_file():
            keys[key] = str(folder / keys[key])
    if "model" not in keys:
        raise UserError('It needs a model, such as model = "openai/NAME".')
    stem, alone, not_worse = keys.pop("name", table), keys.pop("alone", False), keys.pop("not_worse", None)
    grid = {key: keys[key] for key in SHAPING if isinstance(keys.get(key), list)}
    if (size := math.prod(map(len, grid.values()))) > room:
        raise UserError(
            f"Its lists make {size:,} predictors, and a file may hold {MOST_PREDICTORS} in all. Shorten them."
        )
    for values in product(*grid.values()):
        chosen = dict(zip(grid, values, strict=True))
        name = "-".join([stem, *(_word(key, value) for key, value in chosen.items())])
        if not is_dataset_name(name):
            raise UserError(f"{name!r:.100} cannot name a predictor. Use up to 80 letters, digits, - _ and .")
        options: dict[str, Any] = keys | chosen | {"name": name}
        variant = options.get("variant", Options.variant)
        known = variant.lower().replace("_", "-")
        if known not in VARIANTS + AGENT_VARIANTS and (folder / variant).is_file():
            options["variant"] = str(folder / variant)
        # A limit that was meant for several predictors holds for those that have tools.
        for key in _OF_AGENTS if known not in AGENT_VARIANTS else ():
            if key not in grid and (key not in own or "variant" in grid):
                options.pop(key, None)
        yield Declaration(name, Options(**options), alone, not_worse)


def _word(key: str, value: object) -> str:
    """A value as part of a name. A number says what it counts."""
    if not isinstance(value, str):
        return f"{key.replace('_', '-')}-{value}"
    short = Path(value).stem if key == "variant" else value.rpartition("/")[2]
    return re.sub(r"[^A-Za-z0-9.]+", "-", short).strip("-")


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    """Keys may be typed as options are, with hyphens. No message quotes what may be a secret."""
    keys: dict[str, Any] = {}
    for typed, value in given.items():
        key = typed.lower().lstrip("-").replace("-", "_")
        if _SECRET_KEY.search(key) and key not in ("max_token", "max_case_token"):
            raise UserError(f"Remove {typed:.80}. {_KEYS_GO}")
        if key == "base_url" and _SECRET_IN_URL.search(str(value)):
            raise UserError(f"Remove the key or password from base_url. {_KEYS_GO}")
        if key not in _TYPES:
            raise UserError(f"There is no key {typed!r:.80}. {_remedy(key)}")
        if key in keys:
            raise UserError(f"{key} is given twice. Remove one.")
        is_grid = isinstance(value, list) and key != "retry"
        if is_grid and key not in SHAPING:
            raise UserError(f"{key} takes one value. A list is for {', '.join(SHAPING)}.")
        if is_grid and not value:
            raise UserError(f"The list of {key} is empty. Give it a value, or remove it.")
        for each in value[: MOST_PREDICTORS + 1] if is_grid else [value]:
            try:
                TypeAdapter(_TYPES[key]).validate_python(each, strict=True)
            except ValidationError as error:
                raise UserError(f"{key} cannot be {each!r:.80}: {error.errors()[0]['msg']}.") from None
        keys[key] = value
    return keys


def _remedy(key: str) -> str:
    if key in ("dry_run", "json", "all", "set"):
        return f"Give --{key.replace('_', '-')} to the command."
    if key == "allow_remote_models":
        return "That is the setting privacy.allow_remote_models, in the dataset's settings file."
    if close := difflib.get_close_matches(key, _TYPES, n=1):
        return f"Did you mean {close[0]}?"
    return f"The keys are {some(_TYPES, len(_TYPES))}."
