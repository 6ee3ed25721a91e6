"""A ledger that is only partly labelled says so wherever its release is described."""

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import estimate
from aml_compact_pipeline.release.labelling import caveats, labelling_of
from aml_compact_pipeline.release.read import Release
from aml_compact_pipeline.scoring.api import score
from aml_compact_pipeline_tests.small import build
from aml_compact_pipeline_tests.sources.made_up import MAPPING, traffic

T = traffic(1500)
ALERTED = T.amount > 400


def release_with(home, labelled, typology=None, label=T.illicit):
    columns = {"when": T.time, "from": T.sender, "to": T.receiver, "sum": T.amount, "risk": T.amount}
    frame = pd.DataFrame(columns | {"bad": label.where(labelled), "hit": ALERTED, "kind": typology})
    home.raw.mkdir(parents=True)
    frame.to_csv(home.raw / "bank_Trans.csv", index=False)
    (home.raw / "bank_Mapping.toml").write_text(MAPPING + 'score = "risk"\nalert = "hit"\ntypology = "kind"')
    return build(home, name="bank")[0]


def test_where_only_alerts_have_labels_their_recall_is_by_construction(home):
    release = release_with(home, ALERTED)
    labelling, unlabelled = labelling_of(release.manifest), (~ALERTED[1200:]).sum()
    assert (labelling.test_rows, labelling.unlabelled) == (300, unlabelled)
    card = (release.folder / "README.md").read_text()
    assert f"{unlabelled} of the 300 test transfers have no known outcome" in card
    assert card.count("by construction") == 2 and "whole test partition" not in card
    assert "average precision on the test rows that the ledger labels" in card
    # A release from before the counts were recorded has the same caveats.
    older = release.manifest.model_copy(update={"labelling": None, "format_version": 1})
    assert caveats(older) == caveats(release.manifest)
    counted, by_construction = caveats(release.split("validation").manifest)
    assert counted.startswith(
        f"{(~ALERTED[900:1200]).sum()} of the 300 validation transfers have no known outcome"
    )
    assert "by construction" in by_construction


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_blank_labels_are_bounded_both_ways_in_old_releases_too(home, share):
    labelled = ALERTED | (np.random.default_rng(0).random(1500) < share)
    release, test = release_with(home, labelled), slice(1200, None)
    assert not labelling_of(release.manifest).alert_recall_by_construction
    illicit, known, alerted = T.illicit[test] == 1, labelled[test], ALERTED[test]
    found, missed = (illicit & alerted).sum(), (illicit & known & ~alerted).sum()
    files = {name: digest for name, digest in release.manifest.files.items() if "census" not in name}
    for each in (release, Release(release.folder, release.manifest.model_copy(update={"files": files}))):
        result = score(each, baseline="alert")
        assert result.exact is None and result.precision.low == result.precision.high
        assert result.recall.high == pytest.approx(found / (found + missed))
        assert result.recall.low <= found / (found + missed + (~known).sum()) + 1e-12
    # The cases alone give a model the bounds that its score has.
    answers = release.cases[["case_id"]].assign(prediction=release.baselines["alert"])
    scored, alone = score(release, answers), estimate(release.cases, answers["prediction"].to_numpy())
    assert alone.f1 == scored.f1 and alone.recall.low == pytest.approx(
        found / (found + missed + (~known).sum())
    )
    assert score(each, answers).f1.low <= scored.f1.low


@pytest.mark.parametrize("referred", [slice(0), slice(1), slice(-1, None), slice(200)])
def test_a_label_that_few_but_alerts_earn_leaves_the_other_rows_unreviewed(home, referred):
    """No report came without an alert, or one did, early or late, or many did before the test partition."""
    label = 1 * (ALERTED & (T.index % 3 > 0))
    label[np.flatnonzero(~ALERTED)[referred]] = 1
    release = release_with(home, np.ones(1500, bool), label=label)
    recall, found = score(release, baseline="alert").recall, label[ALERTED].loc[1200:].sum()
    assert (recall.low, recall.high) == pytest.approx(
        (found / (found + (~ALERTED[1200:]).sum()), found / label[1200:].sum())
    )


def test_a_fully_labelled_release_has_no_caveat(release):
    card = (release.folder / "README.md").read_text().partition("`data/ledger.parquet`")[0]
    assert caveats(release.manifest) == [] and "no label" not in card


def test_a_typology_that_only_test_rows_have_is_in_no_prompt_of_an_earlier_split(home):
    release = release_with(home, ALERTED, np.where(T.index < 1200, "mule", "corridor"))
    for variant in ("zero-shot", "json", "few-shot"):
        assert release.prompts(variant)["prompt"].str.contains("corridor").all()
        for split in ("train", "validation"):
            prompts = release.prompts(variant, split)["prompt"]
            assert prompts.str.contains("mule").all() and not prompts.str.contains("corridor").any()
