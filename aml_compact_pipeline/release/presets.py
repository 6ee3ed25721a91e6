"""The named sets of settings."""

from aml_compact_pipeline.boosters import settings as booster_settings
from aml_compact_pipeline.contexts import settings as context_settings
from aml_compact_pipeline.core.settings_files import Layer
from aml_compact_pipeline.features import settings as feature_settings
from aml_compact_pipeline.sampling import settings as coreset_settings
from aml_compact_pipeline.sampling import splits as split_settings

PRESETS: dict[str, Layer] = {
    "default": {},
    "paper": {
        "partitions": {"pool_rows": 0},
        "features": feature_settings.PAPER,
        "boosters": booster_settings.PAPER,
        "coreset": coreset_settings.PAPER,
        "contexts": context_settings.PAPER,
        "splits": split_settings.PAPER,
        "release": {"ledger": False},
    },
}
