"""`released.json` is what `surface.py` printed at commit 38be512. Names may be added to it, never removed."""

import json
from pathlib import Path

import pytest

from aml_compact_pipeline_tests.compatibility.surface import PARTS

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())


@pytest.mark.parametrize("part", PARTS)
def test_every_released_name_still_exists(part):
    assert sorted(set(RELEASED[part]) - set(PARTS[part]())) == []
