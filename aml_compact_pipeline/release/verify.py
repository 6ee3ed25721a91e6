"""Checking that a release is whole, unchanged and sound."""

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import read_json, sha256
from aml_compact_pipeline.prompts import invariants
from aml_compact_pipeline.release.format import MANIFEST
from aml_compact_pipeline.release.identity import release_version, sealed
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.sampling import every_illicit_row_present, weights_sum_to_population


def changed_files(release: Release) -> list[str]:
    """A sentence for each file that is not as it was released."""
    folder, files = release.folder, release.manifest.files
    stored = read_json(folder / MANIFEST)
    if (folder / MANIFEST).read_bytes() != sealed(stored) or release_version(stored) != release.version:
        return [f"{MANIFEST} was changed."]
    problems = []
    for name, expected in files.items():
        if not (folder / name).is_file():
            problems.append(f"{name} is missing.")
        elif sha256(folder / name) != expected:
            problems.append(f"{name} was changed.")
    added = {path.relative_to(folder).as_posix() for path in folder.glob("data/[!.]*")} - set(files)
    return problems + [f"{name} is not part of the release: move it out." for name in sorted(added)]


def broken_invariants(release: Release) -> list[str]:
    return [problem for name in release.splits for problem in _broken_in(release.split(name))]


def _broken_in(release: Release) -> list[str]:
    cases, strata = release.cases, release.manifest.strata
    illicit = sum(s.population for s in strata if s.label == 1)
    found = [
        invariants.ids_unique(cases),
        weights_sum_to_population(cases, sum(s.population for s in strata)),
        every_illicit_row_present(
            cases, release.design, illicit, sum(s.sampled for s in strata if s.label == 1)
        ),
        invariants.target_marked_once(cases),
        invariants.no_label_in_prompts(cases, release.manifest.typologies),
        invariants.prompt_hashes_match(cases),
    ]
    return [problem for problem in found if problem]


def problems(release: Release) -> list[str]:
    return changed_files(release) or broken_invariants(release)


def refuse(release: Release, found: list[str]) -> Release:
    """The release, if nothing was found wrong with it."""
    if found:
        raise UserError(
            f"The release at {release.folder} does not verify. {' '.join(found)} "
            "Building it again restores the files of a release of your own."
        )
    return release
