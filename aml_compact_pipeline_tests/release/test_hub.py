import json
from dataclasses import replace
from functools import partial
from hashlib import sha256

import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard, constants
from huggingface_hub.utils._xet import abort_xet_session
from tenacity import Retrying

from aml_compact_pipeline import UserError, load_release
from aml_compact_pipeline.release.hub import ATTEMPTS, publish
from aml_compact_pipeline.release.settings import PrivacySettings
from aml_compact_pipeline_tests.small import build, contents, simulate_small, write_release

REPO = "team/cases"


def push(release, **options):
    return publish(release, REPO, PrivacySettings(), **options)


def held(hub, dataset="small"):
    files = hub.repos[REPO].files
    return {name.partition("/")[2]: body for name, body in files.items() if name.startswith(f"{dataset}/")}


@pytest.fixture
def newer(small):
    return build(small, "coreset.seed=5")[0]


def test_a_push_is_one_private_tagged_commit_that_reads_back_the_same(hub, release, cli):
    code, out, err = cli("publish", release.folder, "--repo", REPO, "--json")
    repo = hub.repos[REPO]
    assert code == 0, err
    assert repo.private
    assert hub.calls.count("commit") == 1
    assert repo.tags == {f"small-{release.version}": repo.head}
    for reference in (f"{REPO}:small", json.loads(out)["reference"]):
        assert contents(load_release(reference).folder) == contents(release.folder)
    assert "Bearer hf_planted_secret" in hub.tokens
    assert "hf_planted_secret" not in out + err + repr(repo.files)


def test_pushing_a_version_again_changes_nothing_even_after_a_newer_one(hub, release, newer):
    first = push(release)
    push(newer)
    before = (hub.repos[REPO].head, dict(hub.repos[REPO].tags))
    assert push(release) == replace(first, changed=False)
    assert not push(newer).changed
    assert (hub.repos[REPO].head, hub.repos[REPO].tags) == before
    assert held(hub) == contents(newer.folder)
    assert contents(load_release(first.reference).folder) == contents(release.folder)


def test_datasets_share_a_repo_and_leave_its_owner_s_files_alone(hub, release, newer, small, tmp_path):
    import datasets

    hub.add_repo(REPO, files={"README.md": b"Our own words.\n", "small/notes.txt": b"kept"})
    other = build(simulate_small(small, "other", seed=1), name="other")[0]
    for each in (release, other, newer):
        push(each)
    assert held(hub, "other") == contents(other.folder)
    assert held(hub) == contents(newer.folder) | {"notes.txt": b"kept"}
    text = DatasetCard(hub.repos[REPO].files["README.md"].decode()).text
    assert "Our own words." in text
    assert [text.count(each.version) for each in (release, other, newer)] == [0, 1, 1]
    for name, body in hub.repos[REPO].files.items():
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "clone" / name).write_bytes(body)
    for each in (other, newer):
        rows = datasets.load_dataset(str(tmp_path / "clone"), each.dataset, split="test", cache_dir=tmp_path)
        assert list(rows["case_id"]) == list(each.cases["case_id"])


@pytest.mark.parametrize(
    ("route", "fault"),
    [
        ("create", 429),
        ("validate", 503),
        ("upload", "drop"),
        ("commit", 429),
        ("commit", 503),
        ("commit", "drop"),
        ("commit", "lose_answer"),
        ("tag", 500),
        ("tag", "lose_answer"),
    ],
)
def test_a_passing_fault_is_retried_and_no_commit_holds_a_mixture(hub, release, newer, route, fault):
    push(release)
    hub.faults[route] = [fault]
    push(newer)
    repo = hub.repos[REPO]
    assert not hub.faults[route]
    assert len(repo.commits) == 3
    assert held(hub) == contents(newer.folder)
    assert repo.tags[f"small-{newer.version}"] == repo.head


@pytest.mark.parametrize(
    ("status", "tries"), [(503, ATTEMPTS), (429, ATTEMPTS), (401, 1), (403, 1), (400, 1)]
)
def test_a_lasting_fault_leaves_the_old_release_and_only_passing_kinds_are_retried(
    hub, release, newer, status, tries
):
    push(release)
    hub.calls.clear()
    hub.faults["commit"] = [status] * 20
    with pytest.raises(UserError, match=f"answered {status}"):
        push(newer)
    assert hub.calls.count("commit") == tries
    assert held(hub) == contents(release.folder)


def test_another_writer_s_commit_is_kept_and_a_second_run_succeeds(hub, release, newer):
    push(release)
    repo = hub.repos[REPO]
    hub.faults["commit"] = [lambda: repo.commit({**repo.files, "theirs.txt": b"x"})]
    with pytest.raises(UserError, match="Someone else committed"):
        push(newer)
    assert held(hub) == contents(release.folder)
    push(newer)
    assert held(hub) == contents(newer.folder)
    assert repo.files["theirs.txt"] == b"x"


def test_a_tag_that_points_elsewhere_is_not_moved(hub, release):
    repo = hub.add_repo(REPO)
    repo.tags[f"small-{release.version}"] = first = repo.head
    with pytest.raises(UserError, match="never moved"):
        push(release)
    assert list(repo.tags.values()) == [first] == [repo.head]


def test_a_public_repo_takes_a_release_only_on_request(hub, release):
    hub.add_repo(REPO, private=False)
    with pytest.raises(UserError, match="--public"):
        push(release)
    assert not held(hub)
    assert push(release, public=True).changed


def test_a_changed_release_is_refused_before_any_request(hub, newer):
    (newer.folder / "README.md").write_text("changed")
    with pytest.raises(UserError, match=r"README\.md was changed"):
        push(newer)
    assert not hub.calls


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("team/none:small", "answered 404"),
        (f"{REPO}:big", "It holds 'small'"),
        (f"{REPO}:small@v0", "no version"),
    ],
)
def test_what_the_hub_lacks_is_named(hub, release, reference, message):
    push(release)
    with pytest.raises(UserError, match=message):
        load_release(reference)


def test_a_file_changed_on_the_hub_is_refused(hub, release):
    push(release)
    repo = hub.repos[REPO]
    repo.commit({**repo.files, "small/data/features.parquet": b"other"})
    with pytest.raises(UserError, match=r"features\.parquet was changed"):
        load_release(f"{REPO}:small")


def test_a_build_publishes_only_when_a_repo_is_set_and_keeps_its_version(hub, small, release, cli):
    assert json.loads(cli("build", "small", "--json")[1])["hub"] is None
    assert not hub.calls
    result = json.loads(cli("build", "small", "--set", f"hub.repo={REPO}", "--json")[1])
    assert result["hub"]["reference"] == f"{REPO}:small@{release.version}"
    assert held(hub) == contents(release.folder)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"small/README.md": b"theirs"}, "no release put there"),
        ({"README.md": b"---\n[\n---\n"}, "as a card"),
    ],
)
def test_an_owner_s_file_is_never_overwritten(hub, release, files, message):
    repo = hub.add_repo(REPO, files=files)
    with pytest.raises(UserError, match=message):
        push(release)
    assert len(repo.commits) == 1


def test_an_owner_s_tags_and_licence_are_kept(hub, release):
    repo = hub.add_repo(REPO, files={"README.md": b"---\nlicense: mit\ntags: finance\n---\nOurs.\n"})
    push(release)
    data = DatasetCard(repo.files["README.md"].decode()).data
    assert (data["license"], "finance" in data["tags"]) == ("mit", True)


def test_a_damaged_download_is_fetched_again(hub, release):
    reference = push(release).reference
    damaged = (load_release(reference).folder / "README.md").resolve()
    damaged.chmod(0o644)
    damaged.write_text("damaged")
    assert contents(load_release(reference).folder) == contents(release.folder)


@pytest.fixture
def waits(hub, monkeypatch):
    """The waits between attempts, which are noted and not slept."""
    noted = []
    monkeypatch.setattr("aml_compact_pipeline.release.hub.FIRST_WAIT", 1.0)
    monkeypatch.setattr("aml_compact_pipeline.release.hub.Retrying", partial(Retrying, sleep=noted.append))
    return noted


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"RateLimit": '"api";r=0;t=55'}, 56),
        (429, {"Retry-After": "7"}, 7),
        (429, {}, 60),
        # Every answer carries the header, and only a rate limit makes it a time to wait.
        (503, {"RateLimit": '"api";r=400;t=55'}, 1),
    ],
)
def test_the_wait_is_the_one_that_the_hub_asks_for(hub, release, waits, status, headers, seconds):
    hub.faults["commit"] = [(status, headers)]
    assert push(release).changed and waits == [seconds]


@pytest.fixture
def xet(hub, release, monkeypatch, tmp_path):
    """The real hf_xet, without its own retries, and with the stand-in as its only address."""
    hub.xet = True
    # The stand-in does not put files together from Xet's chunks, so it is given them whole.
    hub.objects |= {sha256(body).hexdigest(): body for body in contents(release.folder).values()}
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet"))
    monkeypatch.setenv("HF_XET_DATA_DEFAULT_CAS_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_XET_CLIENT_RETRY_MAX_ATTEMPTS", "0")
    monkeypatch.setenv("HF_XET_CLIENT_RETRY_BASE_DELAY", "1ms")
    yield hub
    abort_xet_session()


@pytest.mark.parametrize("route", ["xet_token", "xorb", "shard", "terms", "chunks"])
@pytest.mark.parametrize("fault", [503, "drop"])
def test_a_passing_fault_on_the_xet_path_is_retried(xet, release, waits, route, fault):
    xet.faults[route] = [fault] * 2
    assert contents(load_release(push(release).reference).folder) == contents(release.folder)
    assert waits and not xet.faults[route] and xet.xorbs and "upload" not in xet.calls


@pytest.mark.parametrize("route", ["xet_token", "xorb", "terms"])
@pytest.mark.parametrize(
    ("status", "remedy", "waited"),
    [
        (503, "Try again later", 31),
        (429, "Try again later", 300),
        (403, "Use a token", 0),
        (401, "Log in", 0),
    ],
)
def test_a_lasting_fault_on_the_xet_path_has_its_remedy(xet, release, waits, route, status, remedy, waited):
    xet.faults[route] = [status] * 99
    with pytest.raises(UserError, match=f"answered {status} for {REPO}. {remedy}"):
        load_release(push(release).reference)
    assert sum(waits) == waited


def test_a_licence_that_the_hub_lacks_is_refused_before_a_repo_is_made(hub, release, home):
    def licensed(licence):
        source = release.manifest.source.model_copy(update={"licence": licence})
        tables = {name: pq.read_table(path) for name, path in tables_of(release).items()}
        card = f"---\nlicense: {licence}\ntags: []\nconfigs: [{{data_files: []}}]\n---\n"
        settings = {"test": {"licence": licence}}
        manifest = release.manifest.model_copy(update={"source": source, "settings": settings})
        return write_release(home, manifest, tables, card)

    with pytest.raises(UserError, match="'Internal use' is not on the Hub's list"):
        push(licensed("Internal use"))
    assert not hub.repos
    assert push(licensed("other")).changed


def tables_of(release):
    return {path.stem.partition("-")[0]: path for path in (release.folder / "data").iterdir()}


def test_a_refusal_is_given_in_the_hub_s_words_and_not_as_json(hub, release):
    hub.faults["commit"] = [(422, {})]
    with pytest.raises(UserError, match=rf"answered 422 for {REPO}\. refused$"):
        push(release)


def test_offline_a_cached_version_opens_and_all_else_is_explained(hub, release, newer, monkeypatch):
    fetched, unfetched = push(release).reference, push(newer).reference
    load_release(fetched)
    hub.calls.clear()
    assert contents(load_release(fetched).folder) == contents(release.folder)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load_release(fetched).version == release.version
    for reference, cause in [(unfetched, "not in the cache"), (f"{REPO}:small", "cannot be known")]:
        with pytest.raises(UserError, match=f"HF_HUB_OFFLINE.*{cause}.*one of '{release.version}'"):
            load_release(reference)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE"):
        push(release)
    assert not hub.calls
