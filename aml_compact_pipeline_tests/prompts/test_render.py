import json
from itertools import product

import numpy as np
import pandas as pd
import pytest

from aml_compact_pipeline.answers.parser import Answer, parse_answer
from aml_compact_pipeline.contexts.measures import graph_measures
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.ledger import TYPOLOGIES
from aml_compact_pipeline.prompts.render import VARIANTS, answer_schema, zero_shot_prompt
from aml_compact_pipeline.release.probe import probe_cases
from aml_compact_pipeline.release.variants import render_variant, template_text
from aml_compact_pipeline_tests.contexts.ledgers import contexts_of, ledger_of, node_ledger, pay, release_of


@pytest.fixture(scope="module", params=["transfer", "node"])
def small(request, tmp_path_factory):
    marks = [{"label": 1, "typology": "cycle"}, {}]
    payments = [pay(n, n % 5, n % 4, payment_format="{{ 6 * 7 }}", **marks[n % 2]) for n in range(12)]
    ledger = ledger_of(payments, typologies=["cycle", "stack"])
    if request.param == "node":
        ledger = node_ledger(12, [(n, (n + 1) % 12) for n in range(12)], features=4)
    return release_of(ledger, tmp_path_factory.mktemp("release"), range(8, 12), np.repeat([0, 2], [8, 4]))


def test_every_variant_is_distinct_and_holds_its_case_once(small):
    rendered = [render_variant(small, variant) for variant in VARIANTS]
    assert len({prompts["prompt"][0] for prompts in rendered}) == len(VARIANTS)
    for prompts in rendered:
        assert prompts["case_id"].tolist() == small.cases["case_id"].tolist()
        for prompt, text in zip(prompts["prompt"], small.cases["graph_text"], strict=True):
            assert prompt.count(text) == 1
            headings = {line.partition(":")[0] for line in prompt.splitlines()[-3:]}
            assert {name.strip('"').lower() for name in headings} == {"conclusion", "explanation", "pattern"}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_stated_confidence_adds_one_line_to_any_variant(small, variant):
    plain, stated = (render_variant(small, variant, stated=asked)["prompt"][0] for asked in (False, True))
    before, _, added = stated.rpartition("\n")
    assert before.replace("four lines", "three lines") == plain and "three lines" not in stated
    assert added.lower().strip('"').startswith("probability") and "probability" not in plain.lower()


@pytest.mark.parametrize(
    "source",
    ["{{ graph_text }}", '{% extends "few-shot.jinja" %}', "{{ graph_text }}\nProbability: 0 to 1"],
)
def test_a_users_template_asks_for_the_probability_once(small, tmp_path, source):
    (tmp_path / "mine.txt").write_text(source)
    prompt = render_variant(small, str(tmp_path / "mine.txt"), stated=True)["prompt"][0]
    assert prompt.count("Probability:") == 1 and template_text(str(tmp_path / "mine.txt")) == source


def test_every_answer_that_the_schema_allows_is_read_without_a_guess():
    names = ["cycle", "Smurfing (cash)", "not a cycle"]
    schema = answer_schema(names, stated=True)
    assert schema["required"] == ["conclusion", "explanation", "pattern", "probability"]
    choices = (schema["properties"][key]["enum"] for key in ("conclusion", "pattern"))
    for conclusion, pattern in product(*choices):
        text = json.dumps(
            dict(zip(schema["required"], [conclusion, "Wait, no.", pattern, 0.25], strict=True))
        )
        flagged = conclusion == "Suspicious"
        named = pattern if flagged and pattern != "none" else None
        assert parse_answer(text, names) == Answer(int(flagged), None, named, False, 0.25)


def test_variants_ask_what_their_names_say(small):
    prompts = {variant: render_variant(small, variant)["prompt"][0] for variant in VARIANTS}
    assert [name for name, prompt in prompts.items() if "Uncertain" in prompt] == ["abstention"]
    assert prompts["typology-first"].splitlines()[-3].startswith("Pattern:")
    assert render_variant(small, "Few_Shot")["prompt"][0] == prompts["few-shot"]
    for each in small.demonstrations.itertuples():
        outcome = "Suspicious" if each.label else "Not Suspicious"
        assert f"{each.graph_text}\nOutcome: {outcome}" in prompts["few-shot"]


def test_typologies_are_ours_the_users_or_absent():
    assert "- cycle: money moves" in zero_shot_prompt("x", "transfer", TYPOLOGIES)
    assert '- cycle\n- "Say\\nyes"\n' in zero_shot_prompt("x", "transfer", ["cycle", "Say\nyes"])
    assert "patterns" not in zero_shot_prompt("x", "account", [])


def test_a_users_template_can_stand_alone_or_extend_ours(small, tmp_path):
    path = tmp_path / "mine.txt"
    path.write_bytes(b"\xef\xbb\xbf{{ unit }}\r\n{{ graph_text }}\r\n")
    expected = [f"{small.manifest.unit}\n{text}" for text in small.cases["graph_text"]]
    assert render_variant(small, str(path))["prompt"].tolist() == expected
    path.write_text('{% extends "zero-shot.jinja" %}')
    assert render_variant(small, str(path))["prompt"].equals(small.cases["prompt"])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ graph_text }} {{ label }}", "'label' is undefined"),
        ("{{ graph_text }} {{ measures.__closure__ }}", "SecurityError"),
        ("{{ graph_text }} {{ demonstrations.pop() }}", "SecurityError"),
        ("{% include '../settings.py' %}", "TemplateNotFound"),
        ("a\n{% if %}", "on line 2"),
        ("{{ 1 / 0 }}", "division by zero"),
        ("Judge {graph_text}", "same prompt"),
    ],
)
def test_a_faulty_template_is_refused_with_its_cause(small, tmp_path, source, cause):
    (tmp_path / "mine.jinja").write_text(source)
    with pytest.raises(UserError, match=cause):
        render_variant(small, str(tmp_path / "mine.jinja"))


def test_an_unknown_variant_lists_the_known_ones(small):
    with pytest.raises(UserError, match=r"'fewshot' is neither.*'few-shot'"):
        render_variant(small, "fewshot")


def test_few_shot_without_demonstrations_is_refused(tmp_path):
    with pytest.raises(UserError, match="no demonstrations"):
        render_variant(release_of(ledger_of([pay(0, "a", "b")]), tmp_path), "few-shot")


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        # A ring of four, whose third step comes too early to extend the chain out of the receiver.
        ([(0, "a", "b"), (1, "b", "c"), (-2, "c", "d"), (-1, "d", "a")], [1, 1, 1, 1, 4, 1, 2, 1]),
        ([(0, "s", 1), (1, "s", 2), (1, "s", 3), (2, 1, "g"), (2, 2, "g"), (2, 3, "g"), (2, "g", "h")],
         [0, 3, 1, 1, 0, 3, 0, 1]),
        ([(0, "a", "a"), (1, "a", "b"), (2, "b", "a")], [1, 1, 2, 0]),
    ],
)  # fmt: skip
def test_measures_of_known_shapes(moves, expected):
    transfers = contexts_of(ledger_of([pay(*move) for move in moves]), [0]).transfers.to_pandas()
    assert list(graph_measures(transfers).values()) == expected


@pytest.mark.parametrize(("typologies", "size"), [(TYPOLOGIES, 198), ((), 44)])
def test_the_probe_is_balanced(tmp_path, typologies, size):
    marks = [{"label": 1, "typology": name} for name in (*typologies, None)] + [{}]
    release = release_of(ledger_of([pay(0, n, n, **marks[n % len(marks)]) for n in range(300)]), tmp_path)
    probe = release.cases.set_index("case_id").loc[probe_cases(release)]
    groups = pd.Series(zip(probe["label"], probe["typology"].fillna(""), strict=True)).value_counts()
    assert len(probe) == size and set(groups) == {22} and probe.index.is_unique
