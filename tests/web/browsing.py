"""Real Chromium, and the things that a person does to the page in it."""

import shutil
from contextlib import contextmanager

import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
DESKTOP = {"viewport": {"width": 1200, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

# Strokes through a cell 60 wide and 100 high.
GLYPHS = {
    "0": ["32,2 14,10 3,42 5,80 24,100 46,88 57,52 54,16 42,2 30,3"],
    "2": ["5,24 14,5 34,0 51,11 51,36 28,70 3,98 30,95 62,97"],
    "3": ["6,13 25,0 48,7 49,29 23,47 48,53 58,75 43,96 19,100 2,88"],
    "4": ["17,0 9,32 1,61 30,62 63,58", "48,6 45,52 42,102"],
    "7": ["0,4 28,4 58,0 55,10 36,50 22,100"],
    ".": ["30,97"],
    "-": ["12,54 56,52"],
}


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=OFFLINE)


def strokes_for(text, *, size=1.6):
    """The text's strokes, in pad units, centred on the 600 x 400 pad."""
    pitch = 82 * size
    left, top = 300 - (pitch * (len(text) - 1) + 60 * size) / 2, 205 - 50 * size
    strokes = []
    for place, sign in enumerate(text):
        for stroke in GLYPHS[sign]:
            points = (map(int, point.split(",")) for point in stroke.split())
            strokes.append([(left + place * pitch + size * x, top + size * y) for x, y in points])
    return strokes


def _on_screen(page, strokes):
    area = page.locator("#pad svg").bounding_box()
    scale = area["width"] / 600
    return [[(area["x"] + scale * x, area["y"] + scale * y) for x, y in s] for s in strokes]


def draw(page, strokes, *, pointer="mouse", lift=True):
    """Draw with a "mouse" or a "pen"."""
    session = page.context.new_cdp_session(page)

    def send(kind, x, y):
        event = {"type": kind, "x": x, "y": y, "button": "left", "pointerType": pointer}
        session.send("Input.dispatchMouseEvent", event)

    for stroke in _on_screen(page, strokes):
        send("mousePressed", *stroke[0])
        for point in stroke[1:]:
            send("mouseMoved", *point)
        if lift:
            send("mouseReleased", *stroke[-1])


def draw_with_finger(page, strokes):
    session = page.context.new_cdp_session(page)
    for stroke in _on_screen(page, strokes):
        for index, (x, y) in enumerate(stroke):
            kind = "touchMove" if index else "touchStart"
            session.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            )
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def answer(page):
    """The text of the answer, once nothing more is on its way."""
    expect(page.locator("#answer")).to_have_attribute("aria-busy", "false")
    return page.locator("#text").inner_text()


def as_file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def choose_image(page, name, content):
    page.get_by_label("Upload").set_input_files(as_file(name, content))


def hand_over(page, how, name, content):
    """Give the page a file by "drop" or by "paste"."""
    page.evaluate(
        """([how, name, bytes]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([new Uint8Array(bytes)], name));
            const options = {bubbles: true, dataTransfer: transfer, clipboardData: transfer};
            const Event = how === "drop" ? DragEvent : ClipboardEvent;
            document.body.dispatchEvent(new Event(how, options));
        }""",
        [how, name, list(content)],
    )


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
