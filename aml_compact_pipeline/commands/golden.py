from pathlib import Path
from typing import Annotated

import typer

from aml_compact_pipeline.commands.diagnose import PredictorsArgument
from aml_compact_pipeline.commands.options import JsonOption, SetOption, SettingsOption
from aml_compact_pipeline.core.console import out, print_json, print_table
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home

_SIZE = 100


def command(
    predictions: PredictorsArgument = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="RELEASE", help="Mine the cases that predictors get wrong there."),
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="NAME", help="The split to mine.", show_default="validation")
    ] = None,
    size: Annotated[
        int | None, typer.Option(min=2, max=5000, help="The most cases to mine.", show_default=str(_SIZE))
    ] = None,
    name: Annotated[str | None, typer.Option(help="The mined set's.", show_default="DATASET-golden")] = None,
    file: SettingsOption = None,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build a small, hard set: generated on a rule baseline's blind spots, or mined from models' errors.

    Choose an earlier version of the generated set with --set golden.version=v1.1.
    """
    if source is not None:
        if file or overrides:
            raise UserError("A mined set keeps its release's prompts. Leave out --set and --settings.")
        _mine(source, predictions or [], split or "validation", size or _SIZE, name, as_json)
    elif predictions or split or size or name:
        raise UserError("Predictions, --split, --size and --name are for mining. Add --from RELEASE.")
    else:
        _generate(file, overrides, as_json)


def _mine(
    source: str, predictions: list[str], split: str, size: int, name: str | None, as_json: bool
) -> None:
    from aml_compact_pipeline.diagnosis import mine
    from aml_compact_pipeline.golden import kinds_of
    from aml_compact_pipeline.release import labelling, load_release

    release = mine(Home.default(), load_release(source), predictions, split, size, name)
    cases, mined, caveats = release.cases, release.manifest.mined, labelling.caveats(release.manifest)
    assert mined is not None
    counts = {"cases": len(cases), "illicit": int(cases["label"].sum())}
    if as_json:
        about = {"release": str(release.folder), "dataset": release.dataset, "version": release.version}
        facts = {"simulated": release.manifest.source.simulated, "mined": mined.model_dump()}
        print_json(about | facts | counts | {"kinds": kinds_of(cases), "caveats": caveats})
        return
    out.print(
        f"Released {release.title}: {counts['cases']:,} cases ({counts['illicit']:,} illicit), "
        f"from {mined.candidates:,} with a wrong answer.\n  {release.folder}\n"
    )
    print_table(["Difficulty", "Kind", "Cases"], [tuple(row.values()) for row in kinds_of(cases)])
    out.print(
        *caveats, f"\nNext:\n  aml-compact eval {release.dataset} --model PROVIDER/MODEL --dry-run", sep="\n"
    )


def _generate(file: Path | None, overrides: list[str] | None, as_json: bool) -> None:
    from aml_compact_pipeline.pipeline import build_golden, load_settings

    home = Home.default()
    release = build_golden(home, load_settings(home, GOLDEN_DATASET, file=file, overrides=overrides))
    cases, measured = (
        release.manifest.facts.as_stored()[stage] for stage in ("golden_cases", "discriminability")
    )
    if as_json:
        facts = {"release": str(release.folder), "version": release.version, "simulated": True}
        print_json(facts | {"golden": cases, "discriminability": measured})
        return
    out.print(
        f"Released the golden set {cases['version']}: {cases['cases']} generated cases "
        f"({cases['illicit']} illicit), which estimate no population.\n  {release.folder}\n"
    )
    print_table(
        ["Tier", "Cases", "Discrim, rules with and without MULE-03"],
        [(tier["tier"], tier["cases"], f"{tier['discrim']:.1%}") for tier in measured["tiers"]],
    )
    out.print(
        "\nNext:\n"
        "  aml-compact eval golden --model PROVIDER/MODEL --dry-run\n"
        "  aml-compact score golden predictions.csv"
    )
