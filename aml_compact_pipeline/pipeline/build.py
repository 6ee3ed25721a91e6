"""Running stages, each only if no intact output of the same recipe exists."""

import shutil
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

from aml_compact_pipeline import sources
from aml_compact_pipeline.boosters import families_named
from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.cache import Output
from aml_compact_pipeline.core.console import progress, warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import private_folder, remembered_sha256, stamp
from aml_compact_pipeline.core.forks import map_in_forks
from aml_compact_pipeline.core.home import Home, check_dataset_name
from aml_compact_pipeline.core.ledger import load_info
from aml_compact_pipeline.core.loading import uncollected
from aml_compact_pipeline.core.machine import release_memory
from aml_compact_pipeline.core.openmp import require_openmp
from aml_compact_pipeline.core.settings import Declared
from aml_compact_pipeline.core.stage import NotApplicable, Stage, Step, Summary, Task, forget_shared
from aml_compact_pipeline.core.threads import limited, side_by_side
from aml_compact_pipeline.pipeline.cluster import Cluster
from aml_compact_pipeline.pipeline.flow import FLOW, stage_named, upstream
from aml_compact_pipeline.pipeline.libraries import library_versions
from aml_compact_pipeline.pipeline.needs import NeedsNotice
from aml_compact_pipeline.pipeline.settings import Settings
from aml_compact_pipeline.pipeline.workspace import dataset_lock, scratch_folder

_ALWAYS_USED = ("numpy", "pandas", "pyarrow", "scipy")
_PARTS_WORTH_FORKING = 3

# A file's stamp and its SHA-256, as they entered the key.
_Hashed = Mapping[Path, tuple[tuple[int, ...], str]]


class Build:
    """One dataset under one set of settings. Commands, the Python API and Dagster all drive this."""

    def __init__(
        self,
        home: Home,
        dataset: str,
        settings: Settings,
        cluster: Cluster | None = None,
        files: Mapping[str, Mapping[str, Path]] | None = None,
    ) -> None:
        """`files`, by stage and role, stand in place of those that `raw/` holds now."""
        self.home, self._given = home, files
        self.dataset = check_dataset_name(dataset)
        self.settings = settings
        self._cluster = cluster
        self._recipes: dict[str, dict[str, Any]] = {}
        self._files: dict[str, Mapping[str, Path]] = {}
        self._outputs: dict[str, Output] = {}
        self._glanced: set[str] = set()
        self._notice: NeedsNotice | None = None
        self._findings: dict[str, dict[str, str | NotApplicable | None]] = {}
        self._stamps: dict[Path, tuple[int, ...]] = {}

    def lock(self) -> AbstractContextManager[None]:
        return dataset_lock(self.home, self.dataset)

    def ensure(self, stage: Stage | str, *, to_read: bool = True) -> Output:
        """The stage's output, made now if need be, after whatever it reads.

        Its large files are hashed only if the caller is `to_read` them.
        """
        stage = stage_named(stage) if isinstance(stage, str) else stage
        known = self._outputs.get(stage.name)
        if known and known.folder.exists() and not (to_read and stage.name in self._glanced):
            return known
        with self.lock(), limited():
            start = time.perf_counter()
            if stage is FLOW[0] and not (self.home.work / self.dataset / stage.name).exists():
                # Before the raw files are hashed, which for the largest takes half a minute.
                self._announce(stage)
            found = self._intact(self._folder(stage), at_a_glance=not to_read)
            # Looking for the output may have run earlier stages, whose time is their own.
            output = replace(found, seconds=time.perf_counter() - start) if found else self._run(stage)
        self._outputs[stage.name] = output
        (self._glanced.add if found and not to_read else self._glanced.discard)(stage.name)
        for sentence in () if known else output.warnings:
            warn(sentence)
        return output

    def check(self, stage: Stage) -> dict[str, str | NotApplicable | None]:
        """What each of the stage's checks finds wrong, if anything."""
        if stage.checks and stage.name not in self._findings:
            with self.lock(), limited():
                self._findings[stage.name] = self._run_checks(stage)
        return self._findings.get(stage.name, {})

    def require(self, stage: Stage) -> Output:
        """The stage's output, once it has passed its checks."""
        output = self.ensure(stage, to_read=False)
        for name, problem in self.check(stage).items():
            if _failed(problem):
                raise UserError(f"The check {name} failed, so nothing was released. {problem}")
        return output

    def cached(self, stage: Stage) -> Output | None:
        """The stage's output under these settings, if it is already there. No stage is run for it."""
        ready = all(self.cached(stage_named(name)) for name in stage.inputs)
        return (self._outputs.get(stage.name) or cache.find(self._folder(stage))) if ready else None

    def files_of(self, stage: Stage) -> Mapping[str, Path]:
        """The user's files that the stage reads, by role. Once they are hashed, they stay the same."""
        if self._given is not None:
            return self._given.get(stage.name, {})
        if stage.name in self._files:
            return self._files[stage.name]
        return stage.outside(self.home, self.dataset, self._settings(stage)) if stage.outside else {}

    def _run_checks(self, stage: Stage) -> dict[str, str | NotApplicable | None]:
        """The inputs' large files are hashed only if a check goes wrong, since damage could explain that."""

        def run(*, to_read: bool) -> dict[str, str | NotApplicable | None]:
            task = self._task(stage, self.ensure(stage).folder, to_read=to_read)
            return {name: check(task) for name, check in stage.checks.items()}

        with suppress(OSError, ValueError, LookupError):
            if not any(map(_failed, (findings := run(to_read=False)).values())):
                return findings
        return run(to_read=True)

    def _run(self, stage: Stage) -> Output:
        if stage in FLOW:
            require_openmp()
            self._announce(stage)
        if stage is FLOW[0]:
            sources.close_ledger()
        folder = self._folder(stage)
        task, start = replace(self._task(stage, folder), on_cluster=bool(self._cluster)), time.perf_counter()

        def write(out: Path) -> Summary:
            with uncollected():
                summary = stage.run(replace(task, out=out))
            _refuse_changed_files(self._stamps)
            return summary

        try:
            for step in stage.steps:
                task = replace(task, parts={**task.parts, step.name: self._run_step(stage, step, task)})
            output = cache.store(folder, scratch_folder(self.home, self.dataset), self._recipe(stage), write)
        finally:
            forget_shared()
        shutil.rmtree(folder.with_suffix(".parts"), ignore_errors=True)
        release_memory()
        return replace(output, seconds=time.perf_counter() - start)

    def _announce(self, stage: Stage) -> None:
        """Before a stage that has to run. The first time, a build that cannot finish is refused."""
        settings, first = self.settings, not self._notice
        if stage is FLOW[0]:
            from aml_compact_pipeline.pipeline.ahead import compile_ahead

            compile_ahead()
        if not self._notice:
            for family in families_named(settings.boosters.families):
                family.require()
            size = sources.estimate_size(dict(self.files_of(FLOW[0])), settings.source, settings.cases)
            self._notice = NeedsNotice(
                size, settings, self.home, self._cluster.local_workers if self._cluster else 0
            )
        begun = first and (self.home.work / self.dataset / stage.name).exists()
        parts = self._folder(stage).with_suffix(".parts").rglob("*") if begun else ()
        known = {name: self._recorded(stage_named(name)).summary for name in upstream(stage)}
        self._notice.before(stage.name, known, written=sum(path.stat().st_size for path in parts))

    def _run_step(self, stage: Stage, step: Step, task: Task) -> dict[str, Path]:
        """Make the parts that an earlier build did not finish, and give the folders of all."""
        folders = {name: task.out.with_suffix(".parts") / step.name / name for name in step.parts(task)}
        scratch = scratch_folder(self.home, self.dataset)
        hashes = self._recipe(stage)["files"]
        hashed = {path: (self._stamps[path], hashes[role]) for role, path in task.files.items()}
        jobs = [
            partial(cache.store, folder, scratch, {}, partial(_write_part, step, task, name, hashed))
            for name, folder in folders.items()
            if not self._intact(folder)
        ]
        if self._cluster:
            done = self._cluster.run(jobs, self._recipe(stage), private_folder(scratch.parent))
        else:
            done = _run_here(jobs, step, task)
        with closing(done):
            list(progress(done, f"{stage.name}: {step.name}", len(jobs)))
        if step.in_forks:
            release_memory()
        return folders

    def _intact(self, folder: Path, *, at_a_glance: bool = False) -> Output | None:
        output = cache.find(folder)
        if output and output.intact(at_a_glance=at_a_glance):
            return output
        if folder.exists():
            warn(f"{folder} is damaged, and will be made again.")
        return None

    def _task(self, stage: Stage, out: Path, *, to_read: bool = True) -> Task:
        inputs = {name: self.ensure(name, to_read=to_read).folder for name in stage.inputs}
        return Task(self.home, self.dataset, self._settings(stage), inputs, out, self._files[stage.name])

    def _settings(self, stage: Stage) -> Declared:
        settings = self.settings
        if "transactions" in upstream(stage):
            settings = settings.for_source(load_info(self.ensure("transactions", to_read=False).folder))
        return Declared(settings, stage.settings)

    def _folder(self, stage: Stage) -> Path:
        return self.home.work / self.dataset / stage.name / cache.key_of(self._recipe(stage))

    def _recipe(self, stage: Stage) -> dict[str, Any]:
        if stage.name not in self._recipes:
            inputs = {name: self._recorded(stage_named(name)) for name in stage.inputs}
            settings = self._settings(stage)
            files = self.files_of(stage)
            libraries = {*_ALWAYS_USED, *stage.libraries, *stage.chosen_libraries(settings)}
            libraries |= {"tokenizers"} if "tokenizer" in files else set()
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
                "libraries": library_versions(libraries),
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
        notes = self.home.work / self.dataset / ".hashes"
        return {role: remembered_sha256(path, notes) for role, path in sorted(files.items())}


def _refuse_changed_files(stamps: Mapping[Path, tuple[int, ...]]) -> None:
    """An output must not be saved under the hash of bytes that it was not made from."""
    for path, known in stamps.items():
        if stamp(path) != known:
            raise UserError(f"{path} changed during the build. Run again once it is fully written.")


def _failed(finding: str | NotApplicable | None) -> bool:
    return bool(finding) and not isinstance(finding, NotApplicable)


def _run_here(jobs: Sequence[Callable[[], Output]], step: Step, task: Task) -> Generator[Output, None, None]:
    """Parts that run one after another each use all the cores themselves."""
    if step.in_forks and len(jobs) >= _PARTS_WORTH_FORKING:
        step.before_forks(task)
        return map_in_forks(call, jobs)
    return side_by_side(jobs) if jobs and step.small(task) else (job() for job in jobs)


def _stamps_here(hashed: _Hashed) -> dict[Path, tuple[int, ...]]:
    """A worker need not see a file, and may have its own copy of the same bytes, as of a Hub's tokenizer."""
    stamps = {}
    for path in filter(Path.exists, hashed):
        found, (known, content) = stamp(path), hashed[path]
        stamps[path] = found if found == known or remembered_sha256(path) == content else known
    return stamps


def _write_part(step: Step, task: Task, name: str, hashed: _Hashed, out: Path) -> Summary:
    stamps = _stamps_here(hashed)
    with uncollected():
        summary = step.run(replace(task, out=out), name)
    _refuse_changed_files(stamps)
    # Small parts read the same pages of the ledger, one after another.
    if not step.in_forks:
        release_memory()
    return summary
