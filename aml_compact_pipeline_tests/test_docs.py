"""The docs agree with the code. Run as a module, this rewrites the settings tables."""

import ast
import inspect
import json
import re
from itertools import pairwise
from pathlib import Path

import pytest

from aml_compact_pipeline.cli import COMMANDS
from aml_compact_pipeline.pipeline.settings import PRESETS, Settings

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / f"{name}.md" for name in ("README", "CONTRIBUTING", "CHANGELOG")]
PAGES += sorted(PROJECT.glob("docs/**/*.md"))
SETTINGS_PAGE = PROJECT / "docs" / "settings.md"
MARK = "<!-- The tables below are generated from the code. -->\n"


def meanings(section):
    """The text that stands under each setting in the source."""
    bodies = (ast.parse(inspect.getsource(each)).body[0].body for each in section.__mro__[:-3])
    return {
        field.target.id: text.value.value
        for body in bodies
        for field, text in pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def settings_tables():
    lines = []
    for section, group in Settings():
        lines += ["", f"## {section}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        paper = PRESETS["paper"].get(section, {})
        for key, value in group.model_dump(mode="json").items():
            default = f"`{json.dumps(value)}`" + (
                f"; paper: `{json.dumps(paper[key])}`" if key in paper else ""
            )
            meaning = " ".join(meanings(type(group))[key].split()).replace("|", r"\|")
            lines.append(f"| `{key}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


def test_the_settings_page_lists_every_setting():
    assert SETTINGS_PAGE.read_text(encoding="utf-8").partition(MARK)[2] == settings_tables()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(PROJECT)))
def test_links_commands_and_settings_in_a_page_exist(page):
    text = page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert set(re.findall(r"\baml-compact ([a-z]+)", text)) <= set(COMMANDS)
    known = {f"{section}.{key}" for section, group in Settings() for key, _ in group} | {"section.key"}
    assert set(re.findall(r"--set '?(\w+\.\w+)", text)) <= known


def test_links_to_headings_find_them():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = [
        (page.name, path, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", page.read_text(encoding="utf-8"))
        if anchor not in anchors(page.parent / path if path else page)
    ]
    assert broken == []


def test_the_readme_or_the_index_of_methods_links_every_page():
    linked = {
        (index.parent / link).resolve()
        for index in (PAGES[0], PROJECT / "docs" / "methods.md")
        for link in re.findall(r"\]\(([^)#]+)\)", index.read_text(encoding="utf-8"))
    }
    assert [page for page in PAGES[1:] if page.resolve() not in linked] == []


def test_every_command_is_in_the_docs():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in COMMANDS if f"aml-compact {name}" not in text] == []


if __name__ == "__main__":
    head = SETTINGS_PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    SETTINGS_PAGE.write_text(head + MARK + settings_tables(), encoding="utf-8")
