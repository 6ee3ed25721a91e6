"""Reading a report as its script does, and as a browser does."""

import base64
import gzip
import html
import json
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

from aml_compact_pipeline.diagnosis.outcomes import run_of

# What reaches past the window, or past a box that would hide or scroll it.
_CUT = """() => [...document.querySelectorAll("body *:not(svg *, select, option, input)")].filter((node) => {
  if (!node.checkVisibility()) return false;
  const hides = getComputedStyle(node).overflowX !== "visible" && node.scrollWidth > node.clientWidth + 1;
  return hides || node.getBoundingClientRect().right > document.documentElement.clientWidth + 1;
}).map((node) => node.outerHTML.slice(0, 120))"""
A4 = 688
"""The width between the margins, in pixels."""


def graded(release, number):
    """Predictors m0, m1 and so on, each of which misses more than the last."""
    cases, draw = release.cases, np.random.default_rng(0)
    return {
        f"m{at}": run_of(cases, draw.random(len(cases)) < np.where(cases["label"], recall, 0.02))
        for at, recall in enumerate(np.linspace(1, 0.1, number))
    }


def unpack(packed):
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def held(page, name="data"):
    return unpack(re.search(rf'id="{name}"[^>]*>([^<]*)', page)[1])


def words(markup):
    """The text of some HTML, with its spaces made single."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def opening(page):
    return words(re.search(r'(?s)<p class="opening">.*?</p>', page)[0])


@contextmanager
def in_chromium(width):
    """A tab, which must report no error."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium")
    playwright, complaints = pytest.importorskip("playwright.sync_api"), []
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page(viewport={"width": width, "height": 800})
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        yield page
    assert complaints == []


def cut_off(page):
    return page.evaluate(_CUT)
