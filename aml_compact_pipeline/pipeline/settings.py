"""Every setting, and how presets, settings files and `--set` combine."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import Field

from aml_compact_pipeline.boosters import settings as booster_settings
from aml_compact_pipeline.contexts import settings as context_settings
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.home import Home, user_path
from aml_compact_pipeline.core.ledger import SourceInfo
from aml_compact_pipeline.core.settings import Section
from aml_compact_pipeline.core.settings_files import (
    Layer,
    combine_layers,
    dataset_settings_file,
    merge,
    override_layer,
    read_layer,
)
from aml_compact_pipeline.features import settings as feature_settings
from aml_compact_pipeline.golden import GoldenSettings
from aml_compact_pipeline.partitions import PartitionSettings
from aml_compact_pipeline.release import PRESETS, HubSettings, LimitSettings, PrivacySettings, ReleaseSettings
from aml_compact_pipeline.review import ReviewRecord, record_path
from aml_compact_pipeline.sampling import CoresetSettings
from aml_compact_pipeline.sampling import splits as split_settings
from aml_compact_pipeline.sources import CaseSettings, SourceSettings
from aml_compact_pipeline.studies import StudySettings


class Settings(Section):
    source: SourceSettings = Field(default_factory=SourceSettings)
    cases: CaseSettings = Field(default_factory=CaseSettings)
    partitions: PartitionSettings = Field(default_factory=PartitionSettings)
    features: feature_settings.FeatureSettings = Field(default_factory=feature_settings.FeatureSettings)
    boosters: booster_settings.BoosterSettings = Field(default_factory=booster_settings.BoosterSettings)
    coreset: CoresetSettings = Field(default_factory=CoresetSettings)
    contexts: context_settings.ContextSettings = Field(default_factory=context_settings.ContextSettings)
    prompts: context_settings.PromptSettings = Field(default_factory=context_settings.PromptSettings)
    release: ReleaseSettings = Field(default_factory=ReleaseSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    splits: split_settings.SplitSettings = Field(default_factory=split_settings.SplitSettings)
    studies: StudySettings = Field(default_factory=StudySettings)
    golden: GoldenSettings = Field(default_factory=GoldenSettings)
    privacy: PrivacySettings = Field(default_factory=PrivacySettings)
    hub: HubSettings = Field(default_factory=HubSettings)

    @property
    def pool_rows(self) -> int:
        """`partitions.pool_rows`, raised to hold every row that the models were told to read."""
        boosters, given = self.boosters, self.partitions.pool_rows
        if not given or not boosters.subsample or boosters.networks:
            return 0
        return max(given, boosters.min_benign_rows, boosters.max_benign_rows)

    def for_source(self, info: SourceInfo) -> "Settings":
        """Fill in the settings whose default depends on the source."""
        if self.release.ledger and not info.unit.has_payments:
            raise UserError(
                f"release.ledger needs transfers between accounts, and the {info.layout} data has "
                f"{info.unit}s in their place. Build it without that setting."
            )
        values = self.model_dump()
        if self.partitions.method == "auto":
            usual = info.unit.partition_method or ("time" if info.mapped or info.out_of_order else "file")
            values["partitions"]["method"] = "time" if self.partitions.test_from else usual
        if (networks := self.boosters.networks) and not info.unit.is_payment:
            raise UserError(
                f"{networks[0]} scores transfers between accounts, and the cases here are {info.unit}s. "
                "Leave it out of boosters.families."
            )
        values["partitions"]["pool_rows"] = self.pool_rows
        if self.contexts.past_only is None:
            values["contexts"]["past_only"] = info.mapped or info.unit.by_period
        return Settings.model_validate(values)


def load_settings(
    home: Home,
    dataset: str,
    *,
    preset: str | None = None,
    file: Path | None = None,
    overrides: Iterable[str | Layer] | None = (),
) -> Settings:
    """Later layers win: the dataset's own settings file, the preset, `file`, then `section.key=value`s."""
    own = dataset_settings_file(home, dataset)
    # Otherwise a new delivery would move the test on, and leave the reviews behind.
    start = ReviewRecord.read(record_path(home, dataset)).test_from
    layers: list[Layer] = [{"partitions": {"test_from": start}}] if start else []
    layers += _read(own) if own.exists() else []
    layers.append(_preset(preset or "default"))
    if file is not None:
        layers += _read(file)
    return combine([*layers, *map(parse_override, overrides or ())])


def combine(layers: Iterable[Layer]) -> Settings:
    return combine_layers(Settings, layers)


def parse_override(given: str | Layer) -> Layer:
    return with_files_in(Path(), override_layer(given) if isinstance(given, str) else given)


def with_files_in(folder: Path, layer: Layer) -> Layer:
    """Point each setting that names a file at the one in `folder`, or else in the working folder."""
    for section, key in (("boosters", "scores_file"), ("prompts", "tokenizer")):
        name = layer[section].get(key) if isinstance(layer.get(section), dict) else None
        if isinstance(name, str | Path):
            places = (user_path(folder / name), user_path(name))
            if found := next((path for path in places if path.is_file()), None):
                layer = merge(layer, {section: {key: str(found)}})
    return layer


def _read(path: Path) -> list[Layer]:
    layer = read_layer(path)
    layers = [_preset(str(layer.pop("preset", "default"))), with_files_in(path.parent, layer)]
    try:
        combine(layers)
    except UserError as error:
        raise UserError(f"In {path}: {error}") from error
    return layers


def _preset(name: str) -> Layer:
    if name.lower() not in PRESETS:
        raise UserError(f"There is no preset {name!r}. Choose from {some(PRESETS)}.")
    return PRESETS[name.lower()]
