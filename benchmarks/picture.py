"""The README's picture: the top of the verdict in the first tutorial's report. It needs Chromium.

python -m benchmarks.picture report.html docs/images/report.png
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

_ONLY_THE_TIERS = (
    "nav, #verdict :is(figcaption, .picture ~ *) { display: none; } .picture { margin-bottom: 0; }"
)


def main(report, out):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1120, "height": 1200}, device_scale_factor=2)
        page.goto(Path(report).resolve().as_uri())
        page.add_style_tag(content=_ONLY_THE_TIERS)
        picture = Image.open(io.BytesIO(page.locator("#verdict .card").screenshot()))
    picture.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(out, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
