"""Every name that a user's program can rely on. Run as a script in a released checkout, it prints the list.

It imports only what was public in the first release, so that it runs in any of them.
"""

import contextlib
import dataclasses
import importlib.util
import inspect
import io
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import typer

import aml_compact_pipeline as package
from aml_compact_pipeline import cli

STORED = Path(__file__).with_name("format_1")
IMPORTS = {
    "": ["UserError", "draw_coreset", "estimate", "graph_features", "load_release"],
    ".diagnosis.diagnose": ["diagnose"],
    ".estimation.predictions": ["read_predictors"],
}
ANSWERS = "{home}/evaluations/tiny/v786d173635c0/stand-in/run-1.jsonl"
JSON_COMMANDS = [
    "verify tiny",
    f"score tiny {ANSWERS}",
    "score tiny --baseline ensemble",
    f"compare tiny a={ANSWERS} --baseline ensemble",
    f"plan tiny {ANSWERS} --width 0.5",
    f"diagnose tiny a={ANSWERS}",
    "prompts tiny --out {home}/prompts.jsonl",
    "eval tiny --model openai-api/local/m --dry-run",
    "diff tiny tiny",
    "inspect {home}/raw/made_Trans.csv",
    "build made --set boosters.seeds=[1] --set boosters.trees=5",
]


def commands():
    for name, command in typer.main.get_command(cli.make_app()).commands.items():
        yield name
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        yield from (f"{name} argument {place}" for place in range(len(arguments)))
        options = [each for each in command.params if each not in arguments]
        yield from (f"{name} {flag}" for each in options for flag in [*each.opts, *each.secondary_opts])


def settings():
    holder = importlib.util.find_spec("aml_compact_pipeline.settings")
    module = importlib.import_module(holder.name if holder else "aml_compact_pipeline.pipeline.settings")
    return (f"{section}.{key}" for section, group in module.Settings() for key, _ in group)


def dagster():
    from aml_compact_pipeline import definitions

    defs = definitions.defs() if callable(definitions.defs) else definitions.defs
    graph = defs.resolve_asset_graph()
    yield from (f"asset {key.to_user_string()}" for key in graph.get_all_asset_keys())
    yield from (f"check {key.to_user_string()}" for key in graph.asset_check_keys)
    for kind in ("jobs", "schedules", "sensors"):
        yield from (f"{kind} {each.name}" for each in getattr(defs, kind))


def signature(name, function):
    yield name
    for place, (argument, parameter) in enumerate(inspect.signature(function).parameters.items()):
        yield f"{name}({argument})"
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name}({argument} at {place})"


def members(name, value):
    fields = [field.name for field in dataclasses.fields(value)]
    return (f"{name}.{member}" for member in {*dir(type(value)), *fields} if not member.startswith("_"))


def python():
    from aml_compact_pipeline.evaluation import inspect_task

    yield from (f"__all__ {name}" for name in package.__all__)
    for module, names in IMPORTS.items():
        opened = importlib.import_module(f"aml_compact_pipeline{module}")
        for name in names:
            yield from [name] if name == "UserError" else signature(f"{module}.{name}", getattr(opened, name))
    yield from signature("task cases", inspect_task.cases)
    release = package.load_release(STORED / "releases" / "tiny")
    result = package.estimate(release.cases, release.cases["label"].to_numpy())
    for name, value in {"Release": release, "Estimate": result, "Metric": result.f1}.items():
        yield from members(name, value)


def keys(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from keys(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys(inner, f"{path}[]")


def run(line, home):
    with (
        mock.patch.object(sys, "argv", ["aml-compact", *(word.format(home=home) for word in line.split())]),
        mock.patch.dict(os.environ, AML_COMPACT_HOME=home),
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.suppress(SystemExit),
    ):
        cli.main()
    return out.getvalue()


def json_keys():
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(STORED, home, dirs_exist_ok=True)
        run("simulate made --rows 1500", home)
        for line in JSON_COMMANDS:
            name = line.split()[0] + (" --baseline" if "tiny --baseline" in line else "")
            yield from keys(json.loads(run(f"{line} --json", home)), name)


PARTS = {part.__name__: part for part in (commands, settings, dagster, python, json_keys)}

if __name__ == "__main__":
    print(json.dumps({name: sorted(set(part())) for name, part in PARTS.items()}, indent=0))
