from aml_compact_pipeline.commands.options import JsonOption, SetOption, SettingsOption
from aml_compact_pipeline.core.console import out, print_json, print_table
from aml_compact_pipeline.core.home import GOLDEN_DATASET, Home


def command(file: SettingsOption = None, overrides: SetOption = None, as_json: JsonOption = False) -> None:
    """Build the golden set: generated cases on a rule baseline's boundaries and blind spots.

    Choose an earlier version with --set golden.version=v1.1.
    """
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
