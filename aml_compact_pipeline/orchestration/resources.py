"""The resource through which a run's settings reach the stages."""

from pathlib import Path

import dagster as dg
from pydantic import Field, PrivateAttr

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.pipeline.build import Build
from aml_compact_pipeline.pipeline.settings import load_settings


class Pipeline(dg.ConfigurableResource):
    """The options of `aml-compact build`. The home and any token come from the environment."""

    preset: str | None = Field(default=None, description="'paper' follows the paper's method.")
    settings_file: str | None = Field(default=None, description="The path of a TOML file of settings.")
    overrides: list[str] = Field(default=[], description="Settings as section.key=value.")

    _builds: dict[tuple[str, str], Build] = PrivateAttr(default_factory=dict)

    def build(self, run_id: str, dataset: str) -> Build:
        """One `Build` a run, so that its steps hash each file once."""
        if (run_id, dataset) not in self._builds:
            home = Home.default()
            file = Path(self.settings_file) if self.settings_file else None
            settings = load_settings(home, dataset, preset=self.preset, file=file, overrides=self.overrides)
            self._builds[run_id, dataset] = Build(home, dataset, settings)
        return self._builds[run_id, dataset]
