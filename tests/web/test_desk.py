"""Drawing on the pad, and giving it images."""

import base64
import io

import pytest
from PIL import Image, ImageOps

from tests.web.browsing import (
    PHONE,
    answer,
    choose_image,
    draw,
    draw_with_finger,
    expect,
    fits_the_screen,
    hand_over,
    strokes_for,
)
from tests.web.samples import AWKWARD_NAME, encoded, run_in_shell, written


@pytest.fixture
def page(visit, server):
    return visit(server.url)


def hold_first(page, pattern):
    """A list that fills with the page's matching requests. The first is left waiting."""
    routes = []

    def intercept(route):
        routes.append(route)
        if len(routes) > 1:
            route.continue_()

    page.route(pattern, intercept)
    return routes


def boxes_of(page, selector):
    return [part.bounding_box() for part in page.locator(selector).all()]


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_drawn_digit_gets_the_answer_that_its_curl_line_gets(page, tmp_path):
    draw(page, strokes_for("3"))
    assert answer(page) == "3"

    with page.expect_download() as saving:
        page.get_by_role("button", name="Save image").click()
    saving.value.save_as(tmp_path / saving.value.suggested_filename)
    line = page.locator("#read-command code").inner_text()
    assert line.endswith("/predict")
    body = run_in_shell(f"{line}'?frame=true'", tmp_path)
    bars = page.locator("#bars li").evaluate_all(
        "bars => bars.map(bar => Number(bar.style.getPropertyValue('--share')))"
    )
    assert bars == pytest.approx(body["probabilities"], abs=1e-5)
    frame = page.locator("#frames img").get_attribute("src")
    assert frame == body["frame"]
    assert Image.open(io.BytesIO(base64.b64decode(frame.partition(",")[2]))).size == (28, 28)


def test_the_answer_comes_before_the_pen_is_lifted(page):
    draw(page, strokes_for("7"), pointer="pen", lift=False)
    expect(page.locator("#text")).to_have_text("7")


def test_a_finger_writes_a_number_and_each_digit_is_boxed(visit, server):
    page = visit(server.url, color_scheme="dark", **PHONE)
    draw_with_finger(page, strokes_for("203"))
    assert answer(page) == "203"
    assert page.locator("#read-command code").inner_text().endswith("/read")
    boxes, strokes = boxes_of(page, "#boxes rect"), boxes_of(page, "#strokes path")
    for box, stroke in zip(boxes, strokes, strict=True):
        assert middle(box) == pytest.approx(middle(stroke), abs=5)
    assert page.evaluate("scrollY") == 0
    assert fits_the_screen(page)

    page.get_by_role("img", name="Read as 0").tap()
    expect(page.locator("#bars-title")).to_contain_text("digit 2 of 3")
    expect(page.locator("#bars .best .name")).to_have_text("0")


def test_a_tap_straight_after_a_quick_stroke_is_not_lost(visit, server):
    page = visit(server.url, **PHONE)
    draw_with_finger(page, strokes_for("3"))
    page.get_by_role("button", name="Clear").tap()
    expect(page.locator("#strokes path")).to_have_count(0, timeout=5_000)


def test_the_keyboard_alone_can_write_clear_and_undo(page):
    keyboard = page.keyboard
    for _ in range(page.locator("header a").count() + 1):
        keyboard.press("Tab")
    expect(page.locator("#pad")).to_be_focused()
    keyboard.press("Space")
    for key in ["ArrowRight"] * 6 + ["ArrowDown", "ArrowDown", "ArrowLeft"] * 4:
        keyboard.press(key)
    keyboard.press("Space")
    assert answer(page) == "7"
    keyboard.press("Escape")
    assert answer(page) == ""
    keyboard.press("Control+z")
    assert answer(page) == "7"


def test_a_late_answer_never_replaces_a_newer_one(page):
    routes = hold_first(page, "**/predict*")
    with page.expect_request("**/predict*"):
        choose_image(page, "old.png", encoded(written("7")))
    choose_image(page, "new.png", encoded(written("3")))
    assert answer(page) == "3"
    routes[0].continue_()
    page.get_by_role("button", name="Score the MNIST").click()  # outlasts the old answer
    expect(page.locator("#report")).to_be_visible()
    assert answer(page) == "3"


def test_strokes_made_while_waiting_are_read_in_one_more_request(page):
    routes = hold_first(page, "**/read?frame=true")
    with page.expect_request("**/read?frame=true"):
        draw(page, strokes_for("2"))
    page.wait_for_timeout(300)  # long enough for a page that did not wait to ask again
    assert len(routes) == 1
    routes[0].continue_()
    assert answer(page) == "2"
    assert len(routes) == 2


def test_an_image_can_be_dropped_or_pasted(page):
    for how, digit in [("drop", "2"), ("paste", "4")]:
        hand_over(page, how, "photo.jpg", encoded(written(digit), "JPEG"))
        assert answer(page) == digit
        expect(page.locator("#photo image")).to_be_visible()


def test_boxes_follow_a_photo_that_the_camera_stored_sideways(visit, server):
    page = visit(server.url, **PHONE)
    upright = written("30").crop((100, 0, 600, 300)).resize((1500, 900))
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: turn a quarter clockwise to view
    photo = encoded(upright.rotate(90, expand=True), "JPEG", exif=exif)
    with page.expect_file_chooser() as choosing:
        page.get_by_text("Camera").tap()
    choosing.value.set_files({"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": photo})
    assert answer(page) == "30"

    [shown], (first, last) = boxes_of(page, "#photo rect"), boxes_of(page, "#boxes rect")
    left, top, right, _ = (
        shown["width"] / 1500 * edge for edge in ImageOps.invert(upright).getbbox()
    )
    assert first["x"] - shown["x"] == pytest.approx(left, abs=8)
    assert first["y"] - shown["y"] == pytest.approx(top, abs=8)
    assert last["x"] + last["width"] - shown["x"] == pytest.approx(right, abs=8)


def test_an_image_that_only_the_server_can_decode_is_still_read(page):
    choose_image(page, "scan.tiff", encoded(written("7"), "TIFF"))
    assert answer(page) == "7"
    expect(page.locator("#pad-hint")).to_have_text("This browser cannot show scan.tiff")


def test_a_drawn_point_or_dash_is_kept_even_beside_one_digit(page):
    for text, digits in [("2.3", 2), (".3", 1), ("-2", 1)]:
        draw(page, strokes_for(text))
        assert answer(page) == text
        expect(page.locator("#boxes rect")).to_have_count(digits)
        page.get_by_role("button", name="Clear").click()


def test_a_bad_file_replaces_the_answer_with_the_servers_reason(visit, server):
    page = visit(server.url, refusals=[415])
    choose_image(page, "good.png", encoded(written("7")))
    assert answer(page) == "7"
    choose_image(page, "notes.png", b"not an image")
    assert answer(page) == ""
    reason = server.client.post("/predict", files={"file": b"not an image"}).json()["detail"]
    expect(page.locator("#verdict")).to_have_text(reason)
    expect(page.locator("#frames img")).to_have_count(0)


def test_a_proxys_error_page_becomes_a_message_and_the_next_try_works(visit, server):
    page = visit(server.url, refusals=[502])
    page.route("**/read?*", lambda route: route.fulfill(status=502, body="<h1>Down"), times=1)
    choose_image(page, "seven.png", encoded(written("7")))
    expect(page.locator("#verdict")).to_contain_text("The server answered 502")
    choose_image(page, "seven.png", encoded(written("7")))
    assert answer(page) == "7"


def test_the_curl_line_is_copied_and_runs_whatever_the_file_is_called(page, tmp_path):
    page.context.grant_permissions(["clipboard-read"])
    for name in [AWKWARD_NAME, 'a "b" \\ \x1b[2J.png', "数字 七.png"]:
        (tmp_path / name).write_bytes(content := encoded(written("7")))
        choose_image(page, name, content)
        assert answer(page) == "7"
        page.locator("#read-command").get_by_role("button", name="Copy").click()
        line = page.evaluate("navigator.clipboard.readText()")
        assert line.isprintable()
        assert run_in_shell(line, tmp_path)["digit"] == 7
        expect(page.locator("#read-command img")).to_have_count(0)
        (tmp_path / name).unlink()
