"""The resource through which a run's settings reach the stages."""

from contextlib import ExitStack
from pathlib import Path

import dagster as dg
from pydantic import Field, PrivateAttr

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline.orchestration.checks import skip_unreached
from aml_compact_pipeline.pipeline import Build, Cluster, load_settings, with_growth


class Pipeline(dg.ConfigurableResource):
    """The options of `aml-compact build`. The home and any token come from the environment."""

    preset: str | None = Field(default=None, description="'paper' follows the paper's method.")
    settings_file: str | None = Field(default=None, description="The path of a TOML file of settings.")
    overrides: list[str] = Field(default=[], description="Settings as section.key=value.")
    cluster: str | None = Field(default=None, description="A Dask scheduler's address, or 'local'.")
    workers: int = Field(default=2, description="With a cluster, the parts made at once.")

    _builds: dict[tuple[str, str], Build] = PrivateAttr(default_factory=dict)
    _open: ExitStack = PrivateAttr(default_factory=ExitStack)

    @property
    def gives_settings(self) -> bool:
        return bool(self.preset or self.settings_file or self.overrides)

    def build(self, run_id: str, dataset: str) -> Build:
        """One `Build` a run, so that its steps hash each file once."""
        if (run_id, dataset) not in self._builds:
            home = Home.default()
            file = Path(self.settings_file) if self.settings_file else None
            settings = load_settings(home, dataset, preset=self.preset, file=file, overrides=self.overrides)
            settings = with_growth(home, dataset, settings)
            cluster = self._open.enter_context(Cluster(self.cluster, self.workers)) if self.cluster else None
            self._builds[run_id, dataset] = Build(home, dataset, settings, cluster)
        return self._builds[run_id, dataset]

    def teardown_after_execution(self, context: dg.InitResourceContext) -> None:
        self._open.close()
        if context.instance and context.run:
            skip_unreached(context.instance, context.run.run_id)
