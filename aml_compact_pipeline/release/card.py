"""The card, a release's README.md."""

import json
import re
from typing import Any

from aml_compact_pipeline.release.format import SPLITS, Manifest
from aml_compact_pipeline.release.labelling import caveats, labelling_of


def as_text(value: object) -> str:
    """Escape users' text so that Markdown shows it as typed, on one line."""
    return re.sub(r"([\\`*_\[\]<>|&$~!#])", r"\\\1", " ".join(str(value).split()))


def render(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("aml_compact_pipeline.release"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        text=as_text,
        quoted=json.dumps,
        number="{:,.0f}".format,
        percent=lambda share: f"{share:.1%}" if share >= 0.1 or not share else f"{100 * share:#.3g}%",
    )
    return environment.get_template(template).render(**values)


def render_card(manifest: Manifest, method: str) -> str:
    return render(
        "card.md.jinja",
        manifest=manifest,
        source=manifest.source,
        method=method.strip(),
        caveats=caveats(manifest),
        unknown=labelling_of(manifest).any_unknown,
        warnings=manifest.facts.warnings,
        # Test first: `datasets` takes the columns from the first split, and only test may have `order`.
        split_files={
            split: name
            for split in SPLITS[::-1]
            for name in manifest.files
            if name.startswith(f"data/{split}-")
        },
        illicit_sampled=any(
            each.label is None or (each.label and each.sampled < each.population) for each in manifest.strata
        ),
        cases=sum(stratum.sampled for stratum in manifest.strata),
        population=sum(stratum.population for stratum in manifest.strata),
        illicit=sum(stratum.population for stratum in manifest.strata if stratum.label == 1),
    )
