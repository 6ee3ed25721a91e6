"""Whether the settings that a user stored still mean what they say."""

import tomllib

from aml_compact_pipeline import load_release
from aml_compact_pipeline.pipeline.settings import combine, load_settings


def as_read_and_as_stored(home, file, datasets):
    """The stored keys of a settings file, and of each dataset's manifest."""
    pairs = [(load_settings(home, datasets[0], file=file), tomllib.loads(file.read_text()))]
    for name in datasets:
        in_manifest = load_release(name).manifest.settings
        pairs.append((combine([in_manifest]), in_manifest))
    for settings, stored in pairs:
        read = settings.model_dump(mode="json")
        yield {section: {key: read[section][key] for key in keys} for section, keys in stored.items()}, stored
