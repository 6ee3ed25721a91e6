from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption
from aml_compact_pipeline.core.console import out, print_json
from aml_compact_pipeline.core.home import Home, check_dataset_name


def command(
    dataset: Annotated[str | None, typer.Argument(help="Only this dataset's share.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be freed.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Free work/. Raw files, releases, evaluations and files of your own are never touched."""
    from aml_compact_pipeline.pipeline import cached_bytes, cached_datasets, free

    home = Home.default()
    wanted = dataset and check_dataset_name(dataset)
    sizes = {name: cached_bytes(home, name) for name in cached_datasets(home) if wanted in (None, name)}
    if not dry_run:
        for name in sizes:
            free(home, name)
    if as_json:
        print_json({"bytes": sum(sizes.values()), "datasets": sizes, "dry_run": dry_run})
    elif sizes:
        verb = "Would free" if dry_run else "Freed"
        out.print(f"{verb} {sum(sizes.values()) / 1e6:,.1f} MB in {home.work} ({', '.join(sizes)}).")
    else:
        out.print(f"{home.work} holds nothing{f' of {dataset}' if dataset else ''}.")
