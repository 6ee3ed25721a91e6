import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline import evaluate, load_release, score
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.stress import twins as twins_module
from aml_compact_pipeline.evaluation.stress.flips import Stress
from aml_compact_pipeline.evaluation.stress.twins import SURFACE_KINDS, TwinCases
from aml_compact_pipeline.release import with_attempts
from aml_compact_pipeline_tests.evaluation.small_release import small_release
from aml_compact_pipeline_tests.evaluation.stand_in import MODEL, SERVER_ERROR, tokens_of

STORED = Path(__file__).parents[1] / "compatibility"
KINDS = ("repeat", *SURFACE_KINDS, "surface", "evidence", "control")
YES, NO = "Conclusion: Suspicious", "Conclusion: Not Suspicious"


def judged(release, own, **changed):
    """`own` are the verdicts on the cases, and on every kind of twin that is not in `changed`."""
    ids = [f"c{number}" for number in range(len(own))]
    table = pd.concat(
        pd.DataFrame({"original": ids, "kind": kind, "verdict": changed.get(kind, own)}) for kind in KINDS
    )
    return Stress.of(release, table, pd.DataFrame({"case_id": ids, "prediction": own, "status": None}))


HALF = np.tile([1.0, 0.0], 50)


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [
        ({"format": 1 - HALF}, "It follows the payment format, and ignores the evidence."),
        ({"evidence": 0.0}, "It is not shown to follow the surface, and uses the evidence."),
        (
            {"evidence": 0.0, "control": 0.0},
            "It is not shown to follow the surface, and ignores the evidence.",
        ),
        ({"aliases": 0.0, "scale": 1.0}, "It follows the aliases and the size of the amounts, and ignores"),
        ({"surface": 0.0}, "It follows the surface of a case, and"),
        ({"evidence": np.nan, "format": np.nan}, "not shown to follow the surface, and is not shown either"),
    ],
)
def test_the_verdict_names_what_is_established(release, changed, verdict):
    assert verdict in judged(release, HALF, **changed).verdict


def test_a_model_that_flags_nothing_is_not_said_to_ignore_the_evidence(release):
    stress = judged(release, np.zeros(100))
    assert stress.evidence.finding == "undecided" and stress.verdict.startswith("It flags none")


def test_a_model_that_tosses_a_coin_is_told_so_and_seldom_accused(release):
    random, accused = np.random.default_rng(0), 0
    for _ in range(40):
        own, *others = random.integers(0, 2, (1 + len(KINDS), 100)).astype(float)
        stress = judged(release, own, **dict(zip(KINDS, others, strict=True)))
        assert "when it is asked again" in stress.verdict
        accused += "follows" in stress.verdict or stress.evidence.finding == "used"
    assert accused <= 2


def test_the_evidence_is_the_rest_of_the_attempt_in_the_patterns_file(built, release):
    from aml_compact_pipeline.release.trace import _reread
    from aml_compact_pipeline.sources import raw_files

    attempt = _reread(release, raw_files(built, "small"))[0].transactions["attempt"].to_pandas().to_numpy()
    cases = release.cases[release.cases["label"] == 1].set_index("case_id", drop=False)
    without_ledger = release.manifest.model_copy(deep=True)
    del without_ledger.files["data/targets.parquet"]
    for manifest, exact in ((release.manifest, True), (without_ledger, False)):
        shown = with_attempts(type(release)(release.folder, manifest), cases["case_id"]).query("~is_target")
        truth = attempt[shown["row"]] == attempt[shown["case_id"].map(cases["row"])]
        assert truth.any() and shown["in_attempt"][truth].all()
        assert not shown["in_attempt"][~truth & (exact | ~shown["is_illicit"])].any()


def test_it_exposes_a_reader_of_the_format_and_leaves_its_score_alone(release, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(twins_module, "SAMPLE", 30)
    command = ("eval", release.folder, "--model", "stand-in/format", "--name", "m", "--stress", "--json")
    command += ("--confidence", "stated")
    planned = json.loads(cli(*command, "--dry-run")[1])
    result = json.loads(cli(*command)[1])
    stress = result["stress"]
    assert stress["verdict"].startswith("It follows the payment format, and")
    flips = {kind: each["flip_rate"]["value"] for kind, each in stress["surface"]["by_kind"].items()}
    assert flips.pop("format") > 0.3 and flips == {"aliases": 0, "order": 0, "scale": 0}
    assert stress["surface"]["flip_rate"]["low"] > 0 == stress["evidence"]["flip_rate"]["value"]
    by_format = stress["surface"]["by_kind"]["format"]
    # The stand-in states 0.6 for a flag, and else 0.1.
    assert by_format["probability_shift"] == round(0.5 * by_format["flip_rate"]["value"], 4)
    assert result["asked"] == planned["requests"] == len(release.cases) + planned["twins"]

    targets = release.transfers.query("is_target").set_index("case_id")["payment_format"]
    direct = (targets == "ACH").astype(int).rename("prediction").reset_index()
    assert result["f1"]["value"] == score(release, "m").f1.value == score(release, direct).f1.value

    again = json.loads(cli(*command)[1])
    assert (again["asked"], again["stress"]) == (0, stress)
    diagnosed = json.loads(cli("diagnose", release.folder, "--json")[1])["predictors"]
    assert list(diagnosed) == ["m"] and diagnosed["m"]["stress"] == stress
    assert cli("report", release.folder, "m", "--out", tmp_path / "r.html", "--max-cases", 0)[0] == 0
    section = re.search(
        r'(?s)<section id="shortcuts">.*?</section>', (tmp_path / "r.html").read_text("utf-8")
    )
    assert stress["verdict"] in section[0] and "the format is &#34;ACH&#34;." in section[0]


def test_a_repeat_is_a_new_request_under_another_seed_and_failures_are_asked_again(release, serve):
    server = serve(lambda prompt, attempt: YES if attempt == 1 else SERVER_ERROR)
    options = {
        "base_url": server.url,
        "limit": 2,
        "stress": True,
        "seed": 1,
        "temperature": 1,
        "max_retries": 0,
    }
    first = evaluate(release, MODEL, **options)
    repeat = first.stress.repeat
    assert (repeat.unknown, repeat.flip_rate.low, repeat.flip_rate.high) == (2, 0, 1)
    assert len({request["seed"] for request in server.requests}) == 2
    server.behaviour = lambda prompt, attempt: NO
    second = evaluate(release, MODEL, **options)
    assert (second.spending.asked, second.stress.repeat.flip_rate.value) == (2, 1)


def test_twins_count_against_the_limit_on_cost_also_when_resumed(release, serve):
    server = serve()
    options = {"base_url": server.url, "limit": 3, "stress": True, "input_price": 1e6, "output_price": 0}

    def spent():
        return sum(tokens_of(prompt) * times for prompt, times in server.asked.items())

    limit = 8 * max(map(tokens_of, release.cases["prompt"]))
    for _ in range(2):
        result = evaluate(release, MODEL, max_cost=limit, **options)
        assert limit / 2 < spent() <= limit and any("--max-cost" in each for each in result.run_warnings)
    whole = evaluate(release, MODEL, max_cost=10 * limit, **options)
    assert (
        whole.stress.surface.unknown == 0
        and len(server.requests) == whole.spending.asked + whole.spending.reused
    )


def test_private_twins_stay_on_this_machine(home):
    with pytest.raises(UserError, match="private"):
        evaluate(small_release(home, private=True), "google/any", stress=True)
    assert not list(home.evaluations.rglob("*.jsonl"))


def test_what_cannot_have_twins_is_refused_before_any_request(release, serve):
    server = serve()
    for cases, variant, cause in (
        (release.cases, "zero-shot", "plain table"),
        (release, "investigate", "tools"),
    ):
        with pytest.raises(UserError, match=f"--stress.*{cause}"):
            evaluate(cases, MODEL, base_url=server.url, variant=variant, stress=True)
    assert not server.requests


@pytest.mark.parametrize(
    ("stored", "name", "lacking"),
    [("format_1", "tiny", set()), ("format_2", "tiny", set()), ("format_2", "bank", {"evidence", "control"})],
)
def test_stored_releases_have_twins(home, stored, name, lacking):
    shutil.copytree(STORED / stored, home.root)
    opened = load_release(name)
    twins = TwinCases.of(opened, opened.cases["case_id"].tolist()[:25]).cases
    assert set(twins["kind"]) == set(KINDS) - lacking
    originals = twins["original"].map(opened.cases.set_index("case_id")["prompt"])
    assert ((twins["prompt"] == originals) == (twins["kind"] == "repeat")).all()
    assert (twins["graph_text"].str.count(re.escape("[TARGET]")) == 1).all()
