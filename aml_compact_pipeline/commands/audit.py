from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.diagnose import PredictorsArgument
from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument, SetOption
from aml_compact_pipeline.core.console import err, print_json
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import Home


def command(
    release: ReleaseArgument,
    predictions: PredictorsArgument = None,
    size: Annotated[int, typer.Option(min=1, help="Traces to sample, shared equally by outcome.")] = 1000,
    seed: Annotated[int, typer.Option(help="The sample's seed.")] = 0,
    judge: Annotated[
        list[str] | None,
        typer.Option(metavar="MODEL", help="A model to rate the sample. Repeat for several."),
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="The judges' server.")] = None,
    export: Annotated[Path | None, typer.Option(help="Write the sample as a CSV for people to rate.")] = None,
    ratings: Annotated[
        list[Path] | None, typer.Option(help="One rater's filled-in sheet. Repeat for several.")
    ] = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit a sample of answers by regular expressions, model judges and people, and give their agreement.

    With no files, it takes the release's saved evaluations.
    """
    from aml_compact_pipeline import diagnosis
    from aml_compact_pipeline.core.display import print_blocks
    from aml_compact_pipeline.diagnosis.diagnose import heading, title
    from aml_compact_pipeline.evaluation import ask, remote_allowed
    from aml_compact_pipeline.release import load_release

    home, opened = Home.default(), load_release(release)
    typologies = opened.manifest.typologies
    sample = diagnosis.audit_sample(
        opened.cases, diagnosis.given_or_saved(home, opened, predictions), size, seed
    )
    if sample.empty:
        raise UserError("No verdict in these predictions comes with text. Put it in a column named 'answer'.")
    # Sheets come first, so that a mistake in one is found before any judge is paid.
    raters = [
        diagnosis.lexical_rater(sample, typologies),
        *(diagnosis.import_sheet(sample, path) for path in ratings or []),
    ]
    if export:
        diagnosis.export_sheet(sample, export)
        err.print(f"Wrote {len(sample):,} traces to {export}. Raters write yes or no in each column:")
        err.print("\n".join(f"  {name}: {question}" for name, question in diagnosis.QUESTIONS.items()))
    for model in dict.fromkeys(judge or []):
        private, allowed = opened.manifest.source.private, remote_allowed(home, opened, overrides or [])
        asking = partial(ask, model, base_url=base_url, private=private, allow_remote=allowed)
        log = home.evaluations / opened.dataset / "judges.jsonl"
        raters.append(diagnosis.judge_rater(model, asking, sample, typologies, log))
    result = diagnosis.Audit.of(sample, raters)
    if as_json:
        print_json({**heading(opened), "seed": seed, **result.to_dict()})
    else:
        print_blocks([title(**heading(opened)), *result.blocks()])
