"""Publishing a release to the Hugging Face Hub, and fetching it back.

A repo holds one folder per dataset, with its last published release. The tag `DATASET-VERSION` names the
commit of each release. Answers to it lie in `DATASET/results/VERSION/NAME/`, and may be added later.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from textwrap import shorten
from typing import TypeVar

import httpx2
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, DatasetInfo, HfApi, constants
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, RevisionNotFoundError
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status, parse_ratelimit_headers
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from aml_compact_pipeline.core.console import warn
from aml_compact_pipeline.core.errors import UserError, some
from aml_compact_pipeline.core.files import sha256
from aml_compact_pipeline.core.home import is_dataset_name
from aml_compact_pipeline.release.format import CARD, MANIFEST
from aml_compact_pipeline.release.publication import Publication
from aml_compact_pipeline.release.read import Release, open_release
from aml_compact_pipeline.release.rebuild import rebuild_command
from aml_compact_pipeline.release.repo_card import with_release
from aml_compact_pipeline.release.settings import PrivacySettings
from aml_compact_pipeline.release.verify import changed_files, problems, refuse

T = TypeVar("T")

ATTEMPTS = 6
FIRST_WAIT = 1.0
LONGEST_WAIT = 300.0

_REMEDIES = {
    401: "Log in with 'hf auth login', or set HF_TOKEN, and check the repo's name.",
    403: "Use a token that has access to this repo.",
    404: "Check the repo's name, and that your token can see it.",
    409: "Someone else wrote to the repo meanwhile. Run the same command again.",
    412: "Someone else committed meanwhile, so nothing was pushed. Run the same command again.",
}
# hf_xet raises plain errors, whose text alone tells a refusal from a lost connection.
_XET_STATUS = re.compile(r"HTTP status (?:client|server) error \((\d{3})")
_XET_LOST = re.compile(r"^(?:Network error|Timeout)|Request (?:middleware )?error")


def publish(
    release: Release,
    repo: str,
    privacy: PrivacySettings,
    *,
    public: bool = False,
    results: Mapping[str, bytes] | None = None,
) -> Publication:
    """Verify the release, push it in one commit, and tag that commit.

    `results` are files of answers, each named EVALUATION/FILE. They follow in a commit of their own.
    """
    source = release.manifest.source
    if not source.publishable:
        raise UserError(
            f"The licence of the {source.layout} data forbids publishing anything derived from it. "
            "Others can build the same release from their own copy."
        )
    if source.private and not privacy.allow_publishing:
        whole = " It also holds every transfer of the ledger, with amounts and relative times."
        raise UserError(
            f"{release.dataset} is a private ledger. Its release shows real amounts and labels, "
            f"{'and' if release.shows_real_ids else 'but no'} account numbers."
            f"{whole if 'data/ledger.parquet' in release.manifest.files else ''} "
            "To publish it all the same, add --set privacy.allow_publishing=true. If the data is public, "
            f"declare it so: {rebuild_command(release.manifest, {'source.public': True})}"
        )
    refuse(release, problems(release))
    if repo.count("/") != 1:
        raise UserError(f"{repo!r} is not a repo. Write it as OWNER/NAME.")
    if constants.is_offline_mode():
        raise UserError("Nothing can be published while HF_HUB_OFFLINE is set. Unset it.")
    _persist(repo, lambda: _check_card(release))
    published = _persist(repo, lambda: _push(HfApi(), release, repo, public))
    if not results:
        return published
    _persist(repo, lambda: _push_results(HfApi(), release, repo, public, results))
    return replace(published, results=sorted({name.partition("/")[0] for name in results}))


def repo_of(release: Release) -> str | None:
    """The repo that `download` fetched the release from, if it did."""
    with suppress(ValueError):
        cached = release.folder.relative_to(constants.HF_HUB_CACHE).parts[0]
        return cached.removeprefix("datasets--").replace("--", "/")
    return None


def download_results(repo: str, release: Release) -> list[Path]:
    """Fetch the answers that lie beside the release today, and give each evaluation's folder."""
    if constants.is_offline_mode():
        raise UserError(f"HF_HUB_OFFLINE is set, so the results in {repo} cannot be known. Unset it.")

    def fetch() -> list[Path]:
        api = HfApi()
        head = api.dataset_info(repo)
        return sorted({_fetch(api, repo, head, name).parent for name in _results_at(head, release)})

    return _persist(repo, fetch)


def download(repo: str, dataset: str, version: str | None) -> Path:
    """Fetch a release into the Hub client's cache, and give its folder there."""
    # A version never changes, so a whole copy of it needs no request.
    for cached in _cached(repo, dataset):
        if cached.version == version and not changed_files(cached):
            return cached.folder
    if constants.is_offline_mode():
        whole = sorted({cached.version for cached in _cached(repo, dataset) if not changed_files(cached)})
        pin = f", or write {repo}:{dataset}@VERSION with one of {some(whole)}" if whole else ""
        lacks = f"version {version} is not in the cache" if version else "the latest version cannot be known"
        raise UserError(f"HF_HUB_OFFLINE is set, and {lacks}. Unset it to fetch {repo}:{dataset}{pin}.")

    def fetch() -> Path:
        api = HfApi()
        info = _tagged(api, repo, f"{dataset}-{version}") if version else api.dataset_info(repo)
        if info is None:
            raise UserError(f"{repo} has no version {version} of {dataset}. Its tags list the versions.")
        if (release := _release_at(api, repo, info, dataset)) is None:
            held = [name.split("/")[0] for name in _files(info) if name.endswith(f"/{MANIFEST}")]
            raise UserError(f"{repo} has no dataset {dataset!r}. It holds {some(held) or 'none'}.")
        if version and release.version != version:
            raise UserError(f"The tag {dataset}-{version} of {repo} was moved to {release.version}.")
        for name, expected in release.manifest.files.items():
            if sha256(_fetch(api, repo, info, f"{dataset}/{name}")) != expected:
                _fetch(api, repo, info, f"{dataset}/{name}", again=True)
        return release.folder

    return _persist(repo, fetch)


def _cached(repo: str, dataset: str) -> Iterator[Release]:
    snapshots = Path(constants.HF_HUB_CACHE, f"datasets--{repo.replace('/', '--')}", "snapshots")
    for manifest in sorted(snapshots.glob(f"*/{dataset}/{MANIFEST}")):
        with suppress(UserError):
            yield open_release(manifest.parent)


def _check_card(release: Release) -> None:
    """Ask the Hub about the card before a repo is made for it. The Hub alone knows its list of licences."""
    card = {"content": (release.folder / CARD).read_text(encoding="utf-8"), "repoType": "dataset"}
    url = f"{constants.ENDPOINT}/api/validate-yaml"
    response = get_session().post(url, json=card, headers=build_hf_headers(), timeout=60)
    if response.status_code == 400 and "license" in response.text:
        raise UserError(
            f"The licence {release.manifest.source.licence!r} is not on the Hub's list, so nothing was "
            "published. Set `licence` in the mapping to the Hub's name for it, such as 'cc-by-4.0', or to "
            f"'other', and build again: {rebuild_command(release.manifest)}"
        )
    hf_raise_for_status(response)


def _push(api: HfApi, release: Release, repo: str, public: bool) -> Publication:
    """One attempt. It starts from what the repo holds now, since the last may have landed unanswered."""
    tag = f"{release.dataset}-{release.version}"
    reference = f"{repo}:{release.dataset}@{release.version}"

    def holds_release(info: DatasetInfo) -> bool:
        held = _release_at(api, repo, info, release.dataset)
        return held is not None and held.version == release.version

    api.create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
    head = api.dataset_info(repo)
    if tagged := _tagged(api, repo, tag):
        if not holds_release(tagged):
            raise UserError(
                f"The tag {tag} of {repo} points to other content, and a tag is never moved. "
                "Delete that tag yourself, or publish to another repo."
            )
        if not holds_release(head):
            warn(f"{repo}:{release.dataset} still means another release, which was published later.")
        return Publication(reference, tag, str(tagged.sha), changed=False)
    _refuse_if_public(repo, head, public)
    if head.private and public:
        warn(f"{repo} already exists as a private repo, and stays so. Its settings page can make it public.")
    commit = str(head.sha) if holds_release(head) else _commit(api, release, repo, head)
    api.create_tag(repo, repo_type="dataset", tag=tag, revision=commit)
    return Publication(reference, tag, commit, changed=True)


def _commit(api: HfApi, release: Release, repo: str, head: DatasetInfo) -> str:
    dataset, held = release.dataset, _files(head)
    new = {f"{dataset}/{name}": release.folder / name for name in [*release.manifest.files, MANIFEST]}
    earlier = _release_at(api, repo, head, dataset)
    stale = {f"{dataset}/{name}" for name in earlier.manifest.files} if earlier else set()
    if taken := sorted(set(new) & set(held) - stale - {f"{dataset}/{MANIFEST}"}):
        raise UserError(f"{repo} already has {some(taken)}, which no release put there. Move or delete that.")
    front = _fetch(api, repo, head, CARD).read_bytes() if CARD in held else b""
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *(CommitOperationDelete(name) for name in sorted(stale & set(held) - set(new))),
        *(CommitOperationAdd(name, path) for name, path in new.items()),
        CommitOperationAdd(CARD, with_release(front, release).encode()),
    ]
    message = f"Release {dataset} {release.version}"
    return api.create_commit(
        repo, operations, repo_type="dataset", commit_message=message, parent_commit=head.sha
    ).oid


def _refuse_if_public(repo: str, head: DatasetInfo, public: bool) -> None:
    if head.private is False and not public:
        raise UserError(f"{repo} is public. To publish there, add --public (the setting hub.public).")


def _push_results(
    api: HfApi, release: Release, repo: str, public: bool, results: Mapping[str, bytes]
) -> None:
    """Each of these evaluations replaces the one of its name, and the others stay."""
    head = api.dataset_info(repo)
    _refuse_if_public(repo, head, public)
    new = {f"{_results_folder(release)}/{name}": body for name, body in results.items()}
    folders = {name.rpartition("/")[0] for name in new}
    held = [name for name in _results_at(head, release) if name.rpartition("/")[0] in folders]
    same = {name for name in held if new.get(name) == _fetch(api, repo, head, name).read_bytes()}
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *(CommitOperationDelete(name) for name in held if name not in new),
        *(CommitOperationAdd(name, body) for name, body in new.items() if name not in same),
    ]
    if operations:
        message = f"Results on {release.dataset} {release.version}"
        api.create_commit(
            repo, operations, repo_type="dataset", commit_message=message, parent_commit=head.sha
        )


def _results_folder(release: Release) -> str:
    return f"{release.dataset}/results/{release.version}"


def _results_at(info: DatasetInfo, release: Release) -> list[str]:
    pattern = re.compile(rf"{re.escape(_results_folder(release))}/([^/]+)/(run-\d+\.jsonl|predictor\.json)")
    return [name for name in _files(info) if (found := pattern.fullmatch(name)) and is_dataset_name(found[1])]


def _tagged(api: HfApi, repo: str, tag: str) -> DatasetInfo | None:
    try:
        return api.dataset_info(repo, revision=tag)
    except RevisionNotFoundError:
        return None


def _files(info: DatasetInfo) -> list[str]:
    return [file.rfilename for file in info.siblings or []]


def _fetch(api: HfApi, repo: str, info: DatasetInfo, name: str, *, again: bool = False) -> Path:
    return Path(api.hf_hub_download(repo, name, repo_type="dataset", revision=info.sha, force_download=again))


def _release_at(api: HfApi, repo: str, info: DatasetInfo, dataset: str) -> Release | None:
    """The dataset's release at that commit. Only its manifest is fetched."""
    name = f"{dataset}/{MANIFEST}"
    return open_release(_fetch(api, repo, info, name).parent) if name in _files(info) else None


def _persist(repo: str, attempt: Callable[[], T]) -> T:
    """Retry rate limits, server errors and dropped connections. Put any other failure in plain words."""
    retrying = Retrying(
        retry=retry_if_exception(_is_transient), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True
    )
    try:
        return retrying(attempt)
    except HFValidationError as error:
        raise UserError(f"{repo!r} is not a repo. {error}") from error
    except UserError:
        raise
    except Exception as error:
        again = "Try again later: the same command carries on safely."
        if response := _response(error):
            status = response.status_code
            remedy = again if _is_transient(error) else _REMEDIES.get(status) or _complaint(response)
            raise UserError(f"The Hub answered {status} for {repo}. {remedy}") from error
        if _is_transient(error):
            raise UserError(f"The Hub could not be reached for {repo} ({error}). {again}") from error
        raise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The client wraps a failed upload or download in an error of its own."""
    while error is not None:
        yield error
        error = error.__cause__


def _response(error: BaseException | None) -> httpx2.Response | None:
    for cause in _causes(error):
        if isinstance(cause, HfHubHTTPError):
            return cause.response
        if status := _XET_STATUS.search(str(cause)):
            return httpx2.Response(int(status[1]), json={"error": str(cause)})
    return None


def _complaint(response: httpx2.Response) -> str:
    try:
        body = response.json()
        text = " ".join(error["message"] for error in body.get("errors", [])) or str(body["error"])
    except (ValueError, LookupError, TypeError, AttributeError):
        text = response.text
    return shorten(text, 200, placeholder=" ...")


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, UserError):
        return False
    if response := _response(error):
        return response.status_code in (408, 429) or response.status_code >= 500
    # When it validates a card, the client parses a gateway's error page before it reads the status.
    return any(
        isinstance(cause, httpx2.TransportError | json.JSONDecodeError) or _XET_LOST.search(str(cause))
        for cause in _causes(error)
    )


def _wait(state: RetryCallState) -> float:
    response = _response(state.outcome.exception() if state.outcome else None)
    asked = response.headers.get("Retry-After", "") if response else ""
    if asked.isdecimal():
        seconds = float(asked)
    elif response and response.status_code == 429:
        limit = parse_ratelimit_headers(response.headers)
        # Told no time, as on the Xet path, the attempts are spread over the Hub's window of five minutes.
        seconds = limit.reset_in_seconds + 1 if limit and not limit.remaining else 60 * FIRST_WAIT
    else:
        seconds = FIRST_WAIT * 2 ** (state.attempt_number - 1)
    seconds = min(seconds, LONGEST_WAIT)
    if state.attempt_number < ATTEMPTS:
        warn(f"The Hub did not take the request. Trying again in {seconds:g} s.")
    return seconds
