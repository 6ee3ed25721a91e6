import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_compact_pipeline.contexts.budget import BudgetTooSmall, fit
from aml_compact_pipeline.contexts.listing import Context
from aml_compact_pipeline.contexts.settings import PromptSettings
from aml_compact_pipeline.contexts.tokens import estimate_tokens, summarise_tokens, token_counter
from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline_tests.contexts.ledgers import ledger_of, pay, texts_of


@pytest.fixture
def by_character(tmp_path):
    """A tokenizer that gives one token a character, saved with truncation on as many are."""
    from tokenizers import Tokenizer, models

    tokenizer = Tokenizer(models.BPE({"?": 0}, [], unk_token="?"))
    # The call that sets truncation differs between the library's versions, and the file does not.
    truncation = {"direction": "Right", "max_length": 8, "strategy": "LongestFirst", "stride": 0}
    saved = json.loads(tokenizer.to_str()) | {"truncation": truncation}
    (tmp_path / "tokenizer.json").write_text(json.dumps(saved))
    return tmp_path


def test_the_estimate_counts_words_digits_and_marks():
    assert estimate_tokens("") == 0
    assert estimate_tokens("-2d A1>A2 10.50 US Dollar\n") == len(
        ["-", "2", "d", " A", "1", ">", "A", "2", " ", "1", "0", ".", "5", "0", " US", " Dollar", "\n"]
    )


@given(st.lists(st.sampled_from(["a", "Zbcde", " ", "0", "79", ".", "\n", "é"])).map("".join))
def test_the_estimate_is_what_its_description_says(text):
    rules = rb"[A-Za-z]+", rb"[A-Za-z]{9}", rb"[^A-Za-z ]", rb" \d"
    assert estimate_tokens(text) == sum(len(re.findall(rule, text.encode())) for rule in rules)


def test_a_named_tokenizer_sets_the_budget(by_character):
    ledger = ledger_of([pay(n, "a", n) for n in range(50)])
    assert all(
        450 < len(text) <= 500 for text in texts_of(ledger, tokenizer=str(by_character), token_budget=500)
    )


def test_a_replaced_tokenizer_is_read_again(by_character):
    path = by_character / "tokenizer.json"
    assert token_counter(path)("????") == 4
    saved = json.loads(path.read_text())
    saved["model"] |= {"vocab": {"?": 0, "??": 1}, "merges": [["?", "?"]]}
    path.write_text(json.dumps(saved))
    assert token_counter(path)("????") == 2


def test_a_local_tokenizer_is_a_path_that_no_summary_names(by_character):
    path = PromptSettings(tokenizer=str(by_character)).tokenizer
    assert path == by_character / "tokenizer.json"
    assert str(by_character) not in str(summarise_tokens([1], path))


def test_an_unusable_tokenizer_is_refused(tmp_path):
    (tmp_path / "broken.json").write_text("{")
    for name in ("broken.json", "absent.json"):
        with pytest.raises(UserError, match="could not be loaded"):
            token_counter(str(tmp_path / name))


@given(st.lists(st.integers(1, 500), min_size=1))
def test_percentiles_match_numpy(counts):
    summary = summarise_tokens(counts, None)
    stated = [summary[f"tokens_{key}"] for key in ("p50", "p90", "p99", "max")]
    assert stated == np.percentile(counts, [50, 90, 99, 100], method="inverted_cdf").tolist()


@given(st.lists(st.integers(1, 90), min_size=1), st.integers(1, 400))
def test_fitting_fills_the_budget(sizes, budget):
    def write(count):
        return Context("x" * sum(sizes[:count]), sizes[:count], [])

    if sizes[0] > budget:
        with pytest.raises(BudgetTooSmall, match=f"token_budget={sizes[0]} "):
            fit(write, len(sizes), budget, len)
    else:
        fitted = fit(write, len(sizes), budget, len)
        longest = np.count_nonzero(np.cumsum(sizes) <= budget)
        assert len(fitted.rows) == longest or 0.95 * budget <= len(fitted.text) <= budget
