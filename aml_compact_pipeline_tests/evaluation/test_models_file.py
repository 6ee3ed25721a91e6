"""The file of models, as people write it."""

import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.evaluation.models_file import models_path, read_models

MODEL = '[models.a]\nmodel = "stand-in/rules"\n'


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8", **given):
        (path := tmp_path / "x_Models.toml").write_text(text, encoding=encoding)
        return read_models(path, given)

    return run


def test_lists_make_a_grid_and_keys_above_the_tables_hold_for_all(read):
    text = (
        'max_cases = 5000\ngate = 0.05\n[models.small]\nmodel = "openai-api/local/NAME"\n'
        'variant = ["zero-shot", "few-shot"]\nTemperature = [0, 0.7]\n'
        '[models.rules]\nmodel = "stand-in/rules"\nmax-cases = 300\n'
    )
    models = read(text, "utf-8-sig")
    assert models.gate == 0.05
    assert [
        (e.name, e.options.variant, e.options.temperature, e.options.max_cases) for e in models.entries
    ] == [
        ("small-zero-shot-temperature-0", "zero-shot", 0, 5000),
        ("small-zero-shot-temperature-0.7", "zero-shot", 0.7, 5000),
        ("small-few-shot-temperature-0", "few-shot", 0, 5000),
        ("small-few-shot-temperature-0.7", "few-shot", 0.7, 5000),
        ("rules", "zero-shot", None, 300),
    ]
    given = read(text, max_cases=250, gate="1%")
    assert given.gate == "1%" and {each.options.max_cases for each in given.entries} == {250}
    assert all(each.options.trial for each in read(text, limit=5).entries)
    with pytest.raises(UserError, match="--temperature is for one model"):
        read(text, temperature=1)


def test_files_are_found_beside_it_and_it_in_any_letter_case(read, tmp_path, home):
    for name in ("short.jinja", "old.csv"):
        (tmp_path / name).touch()
    [entry] = read(MODEL + 'variant = "short.jinja"\nnot_worse = "old.csv"').entries
    assert (entry.options.variant, entry.not_worse) == (
        str(tmp_path / "short.jinja"),
        str(tmp_path / "old.csv"),
    )
    home.raw.mkdir(parents=True)
    (home.raw / "demo_models.TOML").touch()
    assert models_path(home, "demo").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a table of its own"),
        ('[a]\nmodel = "x/y"', "a table of its own"),
        ("[models.a]\nruns = 2", "needs a model"),
        (MODEL + "varient = 'json'", "Did you mean variant"),
        (MODEL + "runs = '2'", "runs cannot be"),
        (MODEL + "runs = [1, 2]", "takes one value"),
        (MODEL + "seed = []", "is empty"),
        (MODEL + "seed = [1, 1]", "Two predictors would be named"),
        (MODEL + f"seed = {list(range(101))}", "may hold 100"),
        (MODEL + "gate = 0.1", "above the first table"),
        (MODEL + "until_width = 5", "until_width is a fraction"),
        ('[models.llama-3.1]\nmodel = "x/y"', "needs quotes"),
        ('[models."../a"]\nmodel = "x/y"', "cannot name a predictor"),
        (MODEL + "api_key = 'sk-planted'", "Keys do not belong"),
        (MODEL + "base_url = 'https://me:sk-planted@host/v1'", "Keys do not belong"),
        ("allow_remote_models = true\n" + MODEL, "dataset's settings file"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_quoted(read, text, message):
    with pytest.raises(UserError, match=message) as refusal:
        read(text)
    assert "x_Models.toml" in str(refusal.value) and "sk-planted" not in str(refusal.value)
