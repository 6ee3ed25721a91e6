"""Running stages, each only if no intact output of the same recipe exists."""

import shutil
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.cache import Output
from aml_compact_pipeline.core.console import progress, warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import sha256, stamp
from aml_compact_pipeline.core.home import Home, check_dataset_name
from aml_compact_pipeline.core.ledger import load_info
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import Stage, Step, Summary, Task
from aml_compact_pipeline.pipeline.flow import STAGES, upstream
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.pipeline.workspace import dataset_lock, scratch_folder

_ALWAYS_USED = ("numpy", "pandas", "pyarrow", "scipy")


class Build:
    """One dataset under one set of settings.

    `locking=False` is for cluster workers, whose client holds the dataset's lock for them.
    """

    def __init__(self, home: Home, dataset: str, settings: Settings, *, locking: bool = True) -> None:
        self.home = home
        self.dataset = check_dataset_name(dataset)
        self.settings = settings
        self._locking = locking
        self._recipes: dict[str, dict[str, Any]] = {}
        self._files: dict[str, Mapping[str, Path]] = {}
        self._outputs: dict[str, Output] = {}
        self._problems: dict[str, dict[str, str | None]] = {}
        self._stamps: dict[Path, tuple[int, ...]] = {}

    def lock(self) -> AbstractContextManager[None]:
        return dataset_lock(self.home, self.dataset) if self._locking else nullcontext()

    def ensure(self, stage: Stage | str) -> Output:
        """The stage's output, made now if need be, after whatever it reads."""
        stage = STAGES[stage] if isinstance(stage, str) else stage
        known = self._outputs.get(stage.name)
        if known is None or not known.folder.exists():
            with self.lock():
                start = time.perf_counter()
                output = self._intact(self._folder(stage))
                # Looking for the output may have run earlier stages, whose time is their own.
                known = replace(output, seconds=time.perf_counter() - start) if output else self._run(stage)
                self._outputs[stage.name] = known
        return known

    def check(self, stage: Stage) -> dict[str, str | None]:
        """What each of the stage's checks finds wrong, or None."""
        if stage.name not in self._problems:
            with self.lock():
                task = self._task(stage, self.ensure(stage).folder)
                self._problems[stage.name] = {name: check(task) for name, check in stage.checks.items()}
        return self._problems[stage.name]

    def require(self, stage: Stage) -> Output:
        """The stage's output, once it has passed its checks."""
        output = self.ensure(stage)
        for name, problem in self.check(stage).items():
            if problem:
                raise UserError(f"The check {name} failed, so nothing was released. {problem}")
        return output

    def run_share(self, stage: Stage, step: Step, share: int, shares: int) -> None:
        """Make every `shares`-th part of a step, for `ensure` to find later."""
        if cache.find(self._folder(stage)) is None:
            task = self._task(stage, self._folder(stage))
            task, _ = self._run_steps(stage, task, stage.steps[: stage.steps.index(step)])
            for part in step.parts(task)[share::shares]:
                self._part(stage, step, task, part)

    def _run(self, stage: Stage) -> Output:
        folder = self._folder(stage)
        task, seconds = self._run_steps(stage, self._task(stage, folder), stage.steps)

        def write(out: Path) -> Summary:
            summary = stage.run(replace(task, out=out))
            self._refuse_changed_files()
            return summary

        output = cache.store(folder, scratch_folder(self.home, self.dataset), self._recipe(stage), write)
        shutil.rmtree(folder.with_suffix(".parts"), ignore_errors=True)
        return replace(output, seconds=output.seconds + seconds)

    def _run_steps(self, stage: Stage, task: Task, steps: tuple[Step, ...]) -> tuple[Task, float]:
        seconds = 0.0
        for step in steps:
            names = progress(step.parts(task), f"{stage.name}: {step.name}")
            parts = {name: self._part(stage, step, task, name) for name in names}
            seconds += sum(part.seconds for part in parts.values())
            folders = {name: part.folder for name, part in parts.items()}
            task = replace(task, parts={**task.parts, step.name: folders})
        return task, seconds

    def _part(self, stage: Stage, step: Step, task: Task, name: str) -> Output:
        folder = self._folder(stage).with_suffix(".parts") / step.name / name
        write = partial(_write_part, step, task, name)
        return self._intact(folder) or cache.store(folder, scratch_folder(self.home, self.dataset), {}, write)

    def _intact(self, folder: Path) -> Output | None:
        output = cache.find(folder)
        if output and output.intact():
            return output
        if folder.exists():
            warn(f"{folder} is damaged, and will be made again.")
        return None

    def _task(self, stage: Stage, out: Path) -> Task:
        inputs = {name: self.ensure(name).folder for name in stage.inputs}
        return Task(self.home, self.dataset, self._settings(stage), inputs, out, self._files[stage.name])

    def _settings(self, stage: Stage) -> Declared:
        settings = self.settings
        if "transactions" in upstream(stage):
            settings = settings.for_source(load_info(self.ensure("transactions").folder))
        return Declared(settings, stage.settings)

    def _folder(self, stage: Stage) -> Path:
        return self.home.work / self.dataset / stage.name / cache.key_of(self._recipe(stage))

    def _recipe(self, stage: Stage) -> dict[str, Any]:
        if stage.name not in self._recipes:
            inputs = {name: self._recorded(STAGES[name]) for name in stage.inputs}
            settings = self._settings(stage)
            files = stage.outside(self.home, self.dataset, settings) if stage.outside else {}
            libraries = {*_ALWAYS_USED, *stage.libraries, *(["tokenizers"] if "tokenizer" in files else [])}
            self._files[stage.name] = files
            self._recipes[stage.name] = {
                "stage": stage.name,
                "version": stage.version,
                "inputs": {
                    name: [output.content, output.key] if stage.records_provenance else output.content
                    for name, output in inputs.items()
                },
                "files": self._hash(files),
                "settings": settings.as_json(),
                "libraries": {name: _version(name) for name in sorted(libraries)},
            }
        return self._recipes[stage.name]

    def _recorded(self, stage: Stage) -> Output:
        """A key needs only its inputs' recorded hashes. Their files are checked when they are read."""
        return self._outputs.get(stage.name) or cache.find(self._folder(stage)) or self.ensure(stage)

    def _hash(self, files: Mapping[str, Path]) -> dict[str, str]:
        for role, path in files.items():
            if not path.is_file():
                raise UserError(f"There is no {role} file at {path}. Check the path.")
            self._stamps[path] = stamp(path)
        return {role: sha256(path) for role, path in sorted(files.items())}

    def _refuse_changed_files(self) -> None:
        """An output must not be saved under the hash of bytes that it was not made from."""
        for path, known in self._stamps.items():
            if stamp(path) != known:
                raise UserError(f"{path} changed during the build. Run again once it is fully written.")


def _write_part(step: Step, task: Task, name: str, out: Path) -> Summary:
    return step.run(replace(task, out=out), name)


def _version(library: str) -> str:
    """XGBoost is one library under two distribution names."""
    try:
        return version(library)
    except ModuleNotFoundError:
        return version("xgboost-cpu") if library == "xgboost" else "absent"
