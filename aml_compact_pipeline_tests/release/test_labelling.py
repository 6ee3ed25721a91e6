"""A ledger that is only partly labelled says so wherever its release is described."""

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.release.labelling import caveats, labelling_of
from aml_compact_pipeline_tests.small import build
from aml_compact_pipeline_tests.sources.made_up import MAPPING, traffic

T = traffic(1500)
ALERTED = T.amount > 400


def release_with(home, labelled, typology=None):
    columns = {"when": T.time, "from": T.sender, "to": T.receiver, "sum": T.amount, "risk": T.amount}
    frame = pd.DataFrame(columns | {"bad": T.illicit.where(labelled), "hit": ALERTED, "kind": typology})
    home.raw.mkdir(parents=True)
    frame.to_csv(home.raw / "bank_Trans.csv", index=False)
    (home.raw / "bank_Mapping.toml").write_text(MAPPING + 'score = "risk"\nalert = "hit"\ntypology = "kind"')
    return build(home, name="bank")[0]


def test_where_only_alerts_have_labels_their_recall_is_by_construction(home):
    release = release_with(home, ALERTED)
    labelling, unlabelled = labelling_of(release.manifest), (~ALERTED[1200:]).sum()
    assert (labelling.test_rows, labelling.unlabelled) == (300, unlabelled)
    card = (release.folder / "README.md").read_text()
    assert f"{unlabelled} of the 300 test transfers have no label" in card
    assert card.count("by construction") == 2 and "whole test partition" not in card
    assert "average precision on the test rows that the ledger labels" in card
    # A release from before the counts were recorded has the same caveats.
    older = release.manifest.model_copy(update={"labelling": None, "format_version": 1})
    assert caveats(older) == caveats(release.manifest)
    counted, by_construction = caveats(release.split("validation").manifest)
    assert counted.startswith(f"{(~ALERTED[900:1200]).sum()} of the 300 validation transfers have no label")
    assert "by construction" in by_construction


@pytest.mark.parametrize(("share", "last"), [(0.1, "may be far too high"), (0.9, "describes only the other")])
def test_labels_on_some_other_rows_soften_the_caveat(home, share, last):
    manifest = release_with(home, ALERTED | (np.random.default_rng(0).random(1500) < share)).manifest
    assert not labelling_of(manifest).alert_recall_by_construction and last in caveats(manifest)[-1]


def test_a_fully_labelled_release_has_no_caveat(release):
    assert caveats(release.manifest) == [] and "no label" not in (release.folder / "README.md").read_text()


def test_a_typology_that_only_test_rows_have_is_in_no_prompt_of_an_earlier_split(home):
    release = release_with(home, ALERTED, np.where(T.index < 1200, "mule", "corridor"))
    for variant in ("zero-shot", "json", "few-shot"):
        assert release.prompts(variant)["prompt"].str.contains("corridor").all()
        for split in ("train", "validation"):
            prompts = release.prompts(variant, split)["prompt"]
            assert prompts.str.contains("mule").all() and not prompts.str.contains("corridor").any()
