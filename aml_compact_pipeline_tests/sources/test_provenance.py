"""A ledger is private unless something better than its name or header says otherwise."""

import json
import os
import shutil
import tomllib
from dataclasses import replace

import pandas as pd
import pytest
import tomli_w

from aml_compact_pipeline import UserError, load_release
from aml_compact_pipeline.release.identity import release_version, sealed
from aml_compact_pipeline.release.read import open_release
from aml_compact_pipeline.release.write import install
from aml_compact_pipeline.sources.checksums import ORIGINALS
from aml_compact_pipeline.sources.datasets import raw_files
from aml_compact_pipeline.sources.read import read_dataset
from aml_compact_pipeline.sources.settings import SourceSettings
from aml_compact_pipeline.sources.simulated import simulate, simulate_export
from aml_compact_pipeline_tests.small import build
from aml_compact_pipeline_tests.sources.made_up import (
    MAPPING,
    amlsim,
    paysim,
    read_own,
    read_text,
    saml_d,
    traffic,
    write_elliptic,
)


def info_of(home, name, **settings):
    return read_dataset(raw_files(home, name), SourceSettings(**settings)).info


@pytest.mark.parametrize("layout", [amlsim, saml_d, paysim])
def test_a_header_proves_nothing(tmp_path, layout):
    text = layout(traffic(200)).to_csv(index=False)
    private, public = read_text(tmp_path, text), read_text(tmp_path, text, public=True)
    assert private.info.private and private.info.model_copy(update={"private": False}) == public.info


def test_elliptic_and_a_mapped_ledger_are_private_until_declared(home, tmp_path):
    write_elliptic(home.raw, (5, 5, 5), (5, 5, 5))
    assert [info_of(home, "elliptic", public=said).private for said in (False, True)] == [True, False]
    assert not read_own(tmp_path, f"{MAPPING}[source]\npublic = true", sum=["1"]).info.private


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows + rows.splitlines(True)[-1],
        lambda rows: rows[:-200] + rows[-200:].replace(b"8", b"9"),
    ],
    ids=["a row added", "the same size"],
)
def test_a_simulated_file_is_public_until_it_changes(home, change):
    simulate(home, "HI-Ours", 1000)
    assert (info_of(home, "HI-Ours").private, info_of(home, "HI-Ours").simulated) == (False, True)
    (path := home.raw / "HI-Ours_Trans.csv").write_bytes(change(path.read_bytes()))
    assert (info_of(home, "HI-Ours").private, info_of(home, "HI-Ours").simulated) == (True, False)
    with pytest.raises(UserError, match="has changed since"):
        simulate(home, "HI-Ours", 1000)


def test_an_earlier_marker_still_counts(home):
    simulate(home, "a", 1000)
    marker = json.loads((path := home.raw / "a_Simulated.json").read_text())
    path.write_text(json.dumps({key: value for key, value in marker.items() if key != "checksums"}))
    assert not info_of(home, "a").private
    (path := home.raw / "a_Trans.csv").write_bytes(path.read_bytes() + path.read_bytes().splitlines(True)[-1])
    assert info_of(home, "a").private


def test_an_export_with_a_changed_file_is_not_called_simulated(home):
    last = max(simulate_export(home, "bank", 300).glob("bookings_*"))
    assert info_of(home, "bank").simulated
    last.write_text("".join(last.read_text().splitlines(True)[:50]))
    assert not info_of(home, "bank").simulated


def test_the_real_slice_is_known_under_any_name_and_a_copy_keeps_its_credit(home, shared_data):
    home.raw.mkdir(parents=True)
    rows = (shared_data / "amlworld" / "HI-Slice_Trans.csv").read_bytes()
    (home.raw / "any_Trans.csv").write_bytes(rows)
    (home.raw / "HI-Slice_Trans.csv").write_bytes(b"\xef\xbb\xbf" + rows)
    known, copy = info_of(home, "any"), info_of(home, "HI-Slice")
    assert known.licence and copy.private and copy.model_copy(update={"private": False}) == known


@pytest.mark.parametrize(
    ("values", "refused"),
    [
        ([f"Person {n}" for n in range(100)] * 9, True),
        ([chr(0x4E00 + n) + "伟" for n in range(60)] * 9, True),
        (["Wire"] * 500 + [f"To person {n}" for n in range(9)], True),
        ([f"Branch {n}" for n in range(50)] * 9, False),
        ([a + b for a in "ABCDEFGHIJKLM" for b in "ABCDEFGHIJKLM"] * 9, False),
    ],
)
def test_a_shown_column_is_judged_by_its_values(tmp_path, values, refused):
    mapping = f'{MAPPING}payment_format = "Kind"'
    if refused:
        with pytest.raises(UserError, match=r"column 'Kind' has \d+ different values") as refusal:
            read_own(tmp_path, mapping, Kind=values)
        assert values[-1] not in str(refusal.value)
    else:
        assert read_own(tmp_path, mapping, Kind=values).transactions.num_rows == len(values)


def test_a_column_that_the_user_has_read_may_have_many_values(tmp_path):
    mapping = f'{MAPPING}payment_format = "Kind"\n[source]\ncategories = ["Kind"]'
    assert read_own(tmp_path, mapping, Kind=[f"Code {n}" for n in range(99)]).transactions.num_rows == 99


def test_a_message_gives_only_the_shape_of_a_private_value(tmp_path):
    text = amlsim(traffic(50)).assign(base_amt="AC7391000").to_csv(index=False)
    with pytest.raises(UserError, match="shaped like 'xx9999999'"):
        read_text(tmp_path, text)


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_privacy_changes_no_case_and_closes_every_way_out(small, release, cli, tmp_path, usual_umask):
    (small.raw / "small_Simulated.json").unlink()
    private = build(small)[0]
    assert private.manifest.source.private and not release.manifest.source.private
    for name in private.splits:
        pd.testing.assert_frame_equal(private.split(name).cases, release.split(name).cases)
    for command in (["export", "--out", tmp_path / "task"], ["publish", "--repo", "a/b", "--public"]):
        code, _, said = cli(command[0], "small", *command[1:])
        assert code == 1 and "private ledger" in said
    assert "private ledger" in (private.folder / "README.md").read_text()
    assert not any(path.stat().st_mode & 0o077 for path in small.work.glob("small/*/*/**/*"))
    assert (small.work / "small").stat().st_mode & 0o077 == 0
    assert (private.folder / "manifest.json").stat().st_mode & 0o777 == 0o644

    typed = private.manifest.model_copy(update={"settings": {"contexts": {"format": "typed"}}})
    install(small, replace(private, manifest=typed))
    assert (small.releases / "small").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("simulated", "checksum", "private"),
    [(False, "0" * 64, True), (False, ORIGINALS["HI-Small"]["transactions"], False), (True, "0" * 64, False)],
)
def test_a_release_that_a_header_alone_made_public_opens_as_private(
    release, tmp_path, simulated, checksum, private
):
    folder = shutil.copytree(release.folder, tmp_path / "stored")
    stored = json.loads((folder / "manifest.json").read_text())
    del stored["settings"]["source"]["public"]
    stored["source"]["simulated"], stored["inputs"]["transactions"] = simulated, checksum
    (folder / "manifest.json").write_bytes(sealed(stored | {"version": release_version(stored)}))
    assert load_release(folder).manifest.source.private is private
    assert open_release(folder).split("train").manifest.source.private is private


def test_a_show_column_of_names_is_refused_whatever_it_is_called(home):
    for path in simulate_export(home, "bank", 300).glob("bookings_*"):
        rows = pd.read_csv(path, dtype=str)
        rows.assign(Beneficiary="Person " + (rows.index % 100).astype(str)).to_csv(path, index=False)
    mapping = tomllib.loads((path := home.raw / "bank_Mapping.toml").read_text())
    mapping["bookings"]["show"] = ["Beneficiary"]
    path.write_text(tomli_w.dumps(mapping))
    with pytest.raises(UserError, match="column 'Beneficiary' has 100 different values"):
        info_of(home, "bank")
