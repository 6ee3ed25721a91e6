"""The report says what `compare` says."""

import json
import re

import pytest

from aml_compact_pipeline.core.display import percent
from aml_compact_pipeline.diagnosis.outcomes import run_of
from aml_compact_pipeline.estimation import Metric
from aml_compact_pipeline.release import Labelling, Release
from aml_compact_pipeline.reports.api import report
from aml_compact_pipeline.scoring import Benchmark, compare, ends, point_ends
from aml_compact_pipeline_tests.diagnosis.made_up import saved
from aml_compact_pipeline_tests.reports.pages import A4, cut_off, graded, in_chromium, words


def part(page, tag, name):
    return re.search(rf'(?s)<{tag} [^>]*id="{name}".*?</{tag}>', page)[0]


def drawn(page, question):
    """Under each heading of the picture, every name with its figures, and the places of its marks."""
    groups = re.split(r"<h3>.*?</h3>", part(page, "figure", question))
    row = r'(?s)data-predictor="(.*?)".*?f1">(.*?)</div>.*?left:([\d.]+)%;right:([\d.]+)%"></i>'
    found = [
        {name: (words(f1), float(low), 100 - float(high)) for name, f1, low, high in re.findall(row, group)}
        for group in groups
    ]
    return [each for each in found if each]


def pairs(page):
    rows = re.split('<div class="pair">', part(page, "section", "differences"))[1:]
    return [(words(row.partition("</div>")[0]).split(" minus "), words(row)) for row in rows]


def save(home, release, runs):
    for name, run in runs.items():
        saved(run, home.evaluations / release.dataset / release.version / name / "run-1.jsonl")


def behind(release, run, gate):
    return run[Benchmark.of(release, gate=gate).gating.question.needed]


@pytest.mark.parametrize("options", [(), ("--gate", "0.2")])
def test_the_page_never_contradicts_the_terminal(release, home, cli, tmp_path, options):
    runs = graded(release, 3)
    save(home, release, runs | {"gated": behind(release, runs["m1"], options[1] if options else None)})
    given, path = (release.folder, "--all", *options, "--json"), tmp_path / "r.html"
    told = json.loads(cli("compare", *given)[1])
    written = json.loads(cli("report", *given, "--out", path, "--max-cases", 2)[1])
    page = path.read_text(encoding="utf-8")
    assert (written["tiers"], written["verdict"]) == (told["tiers"], told["verdict"]) and told["tiers"][1:]
    assert all(written["gated"][key] == told["gated"][key] for key in ("share", "tiers"))
    opening = part(page, "section", "verdict")
    assert all(each.partition(" `")[0] in words(opening) for each in told["verdict"] + told["caveats"])
    assert f'id="{told["ranked_by"]}"' in opening
    shown = pairs(page)
    assert len({frozenset(names) for names, _ in shown}) == len(shown)
    for question in ("gated", "alone"):
        board, (*tiers, references) = told[question], drawn(page, question)
        assert board["meaning"] in words(opening)
        assert [list(each) for each in tiers] == board["tiers"]
        rows = references | {name: row for each in tiers for name, row in each.items()}
        for line in board["places"] + board["references"]:
            f1, (figures, *marks) = Metric(**line["f1"]), rows[line["name"]]
            assert figures == f"{percent(f1.value)} {ends(f1)}"
            assert marks == pytest.approx([100 * f1.low, 100 * f1.high], abs=0.01)
        assert "the boosters" in references and any(name.startswith("flag ") for name in references)
        for pair in board["differences"]:
            f1, names = Metric(**pair["f1"]), [pair["first"], pair["second"]]
            order, row = next(each for each in shown if set(each[0]) == set(names))
            f1 = f1 if order == names else Metric(-f1.value, -f1.high, -f1.low)
            tag = re.search(
                rf"{re.escape(point_ends(f1))} (?:by attempt \S+ to \S+ )?(not )?established", row
            )
            assert (tag[1] is None) == pair["established"]


def test_the_opening_counts_the_rows_of_unknown_outcome(release, tmp_path):
    counts = Labelling(test_rows=9000, unlabelled=7000)
    partly = Release(release.folder, release.manifest.model_copy(update={"labelling": counts}))
    page = report(partly, out=tmp_path / "r.html", max_cases=0).path.read_text(encoding="utf-8")
    assert "among 9,000 test transfers, of which 7,000 have no known outcome" in words(page)
    assert "prevalence among those with an outcome" in page


def test_all_leaves_out_what_was_asked_behind_a_narrower_gate(release, home, tmp_path):
    whole = run_of(release.cases, release.cases["label"])
    save(home, release, {"whole": whole, "narrow": behind(release, whole, 0.01)})
    options = {"all_saved": True, "gate": 0.5}
    written = report(release, out=tmp_path / "r.html", max_cases=0, **options)
    assert written.tiers == compare(release, **options).tiers == [["whole"]]


@pytest.mark.slow
def test_thirty_predictors_fit_a_screen_and_are_cut_nowhere(release, tmp_path):
    path = report(release, graded(release, 30), tmp_path / "r.html", max_cases=2).path
    assert len(pairs(path.read_text(encoding="utf-8"))) < 35
    with in_chromium(1280) as page:
        page.goto(path.as_uri())
        assert page.locator("#verdict [data-predictor]").count() == 32
        assert page.locator("#verdict .forest").bounding_box()["height"] < 1000
        page.set_viewport_size({"width": 390, "height": 800})
        assert cut_off(page) == []
        page.set_viewport_size({"width": A4, "height": 1000})
        page.emulate_media(media="print")
        assert cut_off(page) == [] and page.locator(".diagnosis:visible").count() == 1
