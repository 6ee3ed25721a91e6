"""Writing a release, and putting it in its place in one step."""

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.files import atomic, private_folder, sha256
from aml_compact_pipeline.core.home import LATEST, Home
from aml_compact_pipeline.core.schemas import CASES
from aml_compact_pipeline.core.threads import side_by_side
from aml_compact_pipeline.release.card import render_card
from aml_compact_pipeline.release.format import CARD, MANIFEST, SPLITS, Manifest
from aml_compact_pipeline.release.identity import release_version, sealed
from aml_compact_pipeline.release.read import Release, open_release
from aml_compact_pipeline.release.verify import broken_invariants, changed_files, refuse


def assemble(folder: Path, manifest: Manifest, tables: Mapping[str, pa.Table], method: str) -> Release:
    """Write the files of a release into `folder`. `method` is the card's account of how they were made."""
    (folder / "data").mkdir(parents=True)
    files = dict(side_by_side([partial(_write_table, folder, *each) for each in sorted(tables.items())]))
    manifest = manifest.model_copy(update={"files": files})
    manifest.version = release_version(manifest.model_dump(mode="json"))
    (folder / CARD).write_bytes(render_card(manifest, method).encode())
    manifest.files[CARD] = sha256(folder / CARD)
    (folder / MANIFEST).write_bytes(sealed(manifest.model_dump(mode="json")))
    release = open_release(folder)
    if found := broken_invariants(release):
        raise UserError(f"The cases failed their checks, so nothing was released. {' '.join(found)}")
    return release


def _write_table(folder: Path, name: str, table: pa.Table) -> tuple[str, str]:
    """The file's place in the release, and its checksum."""
    path = folder / "data" / f"{name}.parquet"
    if name in SPLITS:
        extra = [field for field in table.schema if field.name not in CASES.names]
        schema = pa.schema([*CASES, *extra])
        table = table.select(schema.names).cast(schema)
    # Without pandas' metadata and chunk boundaries, the bytes depend on the values alone.
    plain = table.replace_schema_metadata().combine_chunks()
    pq.write_table(plain, path, compression="zstd", row_group_size=1000 if name in SPLITS else None)
    content = sha256(path)
    if name in SPLITS:
        # `datasets` caches by file name, and would serve an earlier release's rows.
        path = path.rename(path.with_name(f"{name}-{content[:12]}.parquet"))
    return f"data/{path.name}", content


def install(home: Home, release: Release) -> Release:
    """Copy a release to `releases/` and make it its dataset's latest. A sound copy there is left alone."""
    folder = home.releases / release.dataset / release.version
    # Inside `releases/`, since a rename is atomic only within one file system.
    staging = home.releases / ".staging" / release.dataset
    staging.parent.mkdir(parents=True, exist_ok=True)
    if release.shows_real_ids:
        for place in (staging.parent, folder.parent, home.evaluations / release.dataset):
            private_folder(place)
    with FileLock(staging.with_name(f".{release.dataset}.lock")):
        shutil.rmtree(staging, ignore_errors=True)
        if not folder.exists():
            try:
                # Without the cache's modes, which shut out all but the owner.
                (staging / "draft" / "data").mkdir(parents=True)
                for name in [*release.manifest.files, MANIFEST]:
                    shutil.copyfile(release.folder / name, staging / "draft" / name)
                folder.parent.mkdir(exist_ok=True)
                (staging / "draft").rename(folder)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        elif not _unchanged(folder):
            warn(f"The release at {folder} had been changed. Its own files are restored.")
            for name in [*release.manifest.files, MANIFEST]:
                with atomic(folder / name) as draft:
                    shutil.copyfile(release.folder / name, draft)
            refuse(open_release(folder), changed_files(open_release(folder)))
        with atomic(folder.parent / LATEST) as draft:
            draft.write_text(release.version, encoding="utf-8")
    return open_release(folder)


def _unchanged(folder: Path) -> bool:
    try:
        return not changed_files(open_release(folder))
    except UserError:
        return False
