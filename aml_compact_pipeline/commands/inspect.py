import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, SetOption, SettingsOption
from aml_compact_pipeline.core.console import err, out, print_json, warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home, is_dataset_name
from aml_compact_pipeline.sources import dataset_names, files_around, name_and_role, refuse_reserved_name


def command(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="A file of transactions, a mapping, an export's folder or a dataset."
        ),
    ],
    mapping: Annotated[Path | None, typer.Option(help="A mapping other than NAME_Mapping.toml.")] = None,
    patterns: Annotated[Path | None, typer.Option(help="Patterns other than NAME_Patterns.txt.")] = None,
    write_mapping: Annotated[bool, typer.Option("--write-mapping", help="Save a mapping to edit.")] = False,
    settings_file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how a file would be read, before anything is built. An unknown layout gets a mapping to edit."""
    from aml_compact_pipeline.inspection import inspect_files, report_lines
    from aml_compact_pipeline.pipeline import load_settings, rehearse

    home = Home.default()
    if file.is_dir() and not (file == Path(file.name) and file.name in dataset_names(home)):
        _draft_folder(home, file, write_mapping, as_json, settings_file, overrides or [])
        return
    chosen = {role: path for role, path in (("mapping", mapping), ("patterns", patterns)) if path}
    name, files = files_around(home, file, chosen)
    if name_and_role(file) or not file.exists():
        refuse_reserved_name(name)
    main = files.get("transactions") or files.get("mapping", file)
    settings = load_settings(home, name, file=settings_file, overrides=overrides or ())
    report = inspect_files(
        files, settings.source, settings.cases, partial(rehearse, settings), draft=write_mapping
    )

    saved = main.with_name(f"{name}_Mapping.toml")
    if write_mapping and "mapping" in report:
        saved.write_text(report["mapping"], encoding="utf-8")
    elif write_mapping and not report["problems"]:
        raise UserError(
            f"{main.name} is read as it is, so no mapping was written. Leave out --write-mapping."
        )

    if as_json:
        print_json(report)
    elif "mapping" in report:
        out.print(report["mapping"], end="")
    elif lines := report_lines(report):
        out.print("\n".join(lines))
    for warning in report["warnings"]:
        warn(warning)

    if "mapping" in report:
        where = (
            f"It is saved as {saved}." if write_mapping else f"Save it as {saved}, or add --write-mapping."
        )
        cause = report["problems"][0] if report["problems"] else f"{main.name} is in a known layout."
        err.print(f"{cause} Edit this mapping, then inspect the file again. {where}")
    elif report["problems"]:
        read = "The file was read, but a build would stop here. " * ("rows" in report)
        raise UserError(read + report["problems"][0])
    elif not as_json and not chosen:
        out.print(f"\nNext: {_next_step(home, name, main, overrides or [], settings_file)}")


def _draft_folder(
    home: Home, folder: Path, write: bool, as_json: bool, settings_file: Path | None, overrides: list[str]
) -> None:
    from aml_compact_pipeline.inspection import draft_export
    from aml_compact_pipeline.pipeline import load_settings

    folder = folder.resolve()
    name = folder.name if folder != home.raw and is_dataset_name(folder.name) else "bank"
    saved = home.raw / f"{name}_Mapping.toml"
    settings = load_settings(home, name, file=settings_file, overrides=overrides).source
    # A shell has already made the file, empty, when the draft is being saved with `>`.
    if write and saved.exists() and saved.stat().st_size:
        raise UserError(f"{saved} is there already. Inspect that file, or move it away for a new draft.")
    home.raw.mkdir(parents=True, exist_ok=True)
    draft = draft_export(folder, home.raw, settings)
    if write:
        saved.write_text(draft, encoding="utf-8")
    if as_json:
        print_json({"files": {}, "layout": None, "mapping": draft, "warnings": [], "problems": []})
    else:
        out.print(draft, end="")
    where = f"It is saved as {saved}." if write else f"Save it as {saved}, or add --write-mapping."
    err.print(f"{where} Edit it, then run: {shlex.join(['aml-compact', 'inspect', name])}")


def _next_step(home: Home, name: str, file: Path, overrides: list[str], settings_file: Path | None) -> str:
    options = [word for override in overrides for word in ("--set", override)]
    options += ["--settings", str(settings_file)] if settings_file else []
    if file.parent.resolve() == home.raw and name_and_role(file) and is_dataset_name(name):
        return shlex.join(["aml-compact", "build", name, *options])
    if file.suffix == ".toml":
        return f"put it in {home.raw} as NAME_Mapping.toml, with paths from there, and build NAME"
    return (
        f"put it in {home.raw} as NAME_Trans{''.join(file.suffixes[-2:])}, with any NAME_Mapping.toml or "
        f"NAME_Patterns.txt, and run: {shlex.join(['aml-compact', 'build', 'NAME', *options])}"
    )
