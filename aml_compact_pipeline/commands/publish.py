from dataclasses import asdict
from typing import Annotated

import typer

from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument, SetOption, SettingsOption
from aml_compact_pipeline.core.console import print_result
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home


def command(
    reference: ReleaseArgument,
    repo: Annotated[str | None, typer.Option(metavar="OWNER/NAME", help="The Hub dataset repo.")] = None,
    public: Annotated[bool, typer.Option("--public", help="Let anyone read it.")] = False,
    results: Annotated[
        bool, typer.Option("--results", help="Add the saved evaluations' verdicts, for others to score.")
    ] = False,
    file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify a release, push it to the Hugging Face Hub, and tag it."""
    from aml_compact_pipeline.pipeline import load_settings
    from aml_compact_pipeline.release import load_release, publish
    from aml_compact_pipeline.scoring import shareable

    release = load_release(reference)
    settings = load_settings(Home.default(), release.dataset, file=file, overrides=overrides)
    if not (repo := repo or settings.hub.repo):
        raise UserError("No repo is named. Add --repo OWNER/NAME.")
    files = shareable(Home.default(), release) if results else None
    publication = publish(
        release, repo, settings.privacy, public=public or settings.hub.public, results=files
    )
    print_result(as_json, asdict(publication), str(publication))
