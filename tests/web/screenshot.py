"""Take the README's picture of the page: `python -m tests.web.screenshot docs/page.png`."""

import io
import sys

from PIL import Image

from tests.servers import serve
from tests.web.browsing import answer, chromium, draw, strokes_for

if __name__ == "__main__":
    with serve("--port", 8000) as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1120, "height": 776}, device_scale_factor=1.5)
        page.goto(server.url)
        draw(page, strokes_for("2047", size=1.45))
        print(f"The page read {answer(page)}")
        picture = Image.open(io.BytesIO(page.screenshot()))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        sys.argv[1], optimize=True
    )
