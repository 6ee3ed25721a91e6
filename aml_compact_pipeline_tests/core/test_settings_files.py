import pytest

from aml_compact_pipeline.core.errors import UserError
from aml_compact_pipeline.core.settings_files import override_layer, read_toml

HOSTILE = {
    "lists": "seeds = " + "[" * 2000 + "]" * 2000,
    "fewer lists": "seeds = " + "[" * 100 + "]" * 100,
    "tables": "a = " + "{a = " * 2000 + "1" + "}" * 2000,
    "key": "a" + ".a" * 30_000 + " = 1",
    "quoted key": "a" + """ . "\\"" . 'b'""" * 15_000 + " = 1",
    "heading": "[a" + ".a" * 30_000 + "]",
    "number": "a = " + "1" * 100_000,
    "size": "# " + "a" * 300_000,
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_file_that_is_too_deep_or_too_long_gets_one_line(tmp_path, kind):
    (path := tmp_path / "mine.toml").write_text(HOSTILE[kind])
    with pytest.raises(UserError, match=r"mine\.toml") as refusal:
        read_toml(path)
    assert "\n" not in str(refusal.value) and len(str(refusal.value)) < 500


def test_many_dots_in_values_are_no_deep_key(tmp_path):
    (path := tmp_path / "mine.toml").write_text(f"a.b = {[0.5] * 100}\nc = {['x.y'] * 100}\n# {'.' * 100}")
    assert read_toml(path) == {"a": {"b": [0.5] * 100}, "c": ["x.y"] * 100}


def test_a_deep_value_on_the_command_line_is_refused():
    with pytest.raises(UserError, match=r"boosters\.seeds"):
        override_layer("boosters." + HOSTILE["lists"])
