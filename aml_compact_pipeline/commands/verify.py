from aml_compact_pipeline.commands.options import JsonOption, ReleaseArgument
from aml_compact_pipeline.core.console import print_result


def command(reference: ReleaseArgument, as_json: JsonOption = False) -> None:
    """Check a release's hashes, weights, targets and prompts."""
    from aml_compact_pipeline.release import broken_invariants, load_release, refuse

    release = load_release(reference)
    refuse(release, broken_invariants(release))
    cases = len(release.cases)
    print_result(
        as_json,
        {"release": str(release.folder), "version": release.version, "cases": cases, "verified": True},
        f"{release.title} verifies. Its files match their hashes, the weights of its {cases:,} cases "
        "sum to the population, each target is marked once, and no prompt holds a label.",
    )
