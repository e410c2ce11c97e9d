"""Both pages with an API key, behind a proxy's path prefix."""

import pytest

from tests.servers import serve
from tests.web.browsing import answer, as_file, draw, expect, strokes_for
from tests.web.proxy import behind_prefix
from tests.web.samples import encoded, run_in_shell, written

KEY = "open-sesame"
PREFIX = "/tools/digits"


@pytest.fixture(scope="module")
def address():
    """The server is not told of the prefix."""
    with (
        serve(env={"DIGITS_API_KEY": KEY}) as server,
        behind_prefix(server.url, PREFIX) as address,
    ):
        yield address


def give_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_the_page_asks_until_the_key_is_right_and_never_prints_it(visit, address, tmp_path):
    page = visit(address, refusals=[401, 422])
    give_key(page, "clé 不对")
    expect(page.get_by_role("dialog")).to_contain_text("That key was not accepted")
    page.keyboard.press("Escape")
    expect(page.locator("#models-error")).to_contain_text("API key")

    page.get_by_role("button", name="Score the MNIST test set").click()
    give_key(page, KEY)
    expect(page.locator("#summary")).to_contain_text("of 10,000")
    line = page.locator("#evaluate-command code").inner_text()
    assert run_in_shell(line, tmp_path, DIGITS_API_KEY=KEY)["total"] == 10_000
    expect(page.locator("#serving")).to_contain_text("mnist-v1")

    page.goto(f"{address}/")
    draw(page, strokes_for("7"))
    assert answer(page) == "7"
    assert KEY not in page.content()


def test_predict_can_be_tried_from_the_reference(visit, address):
    page = visit(address, "docs", refusals=[401])
    give_key(page, KEY)
    route = page.locator(".opblock", has=page.locator("[data-path='/predict']"))
    route.locator(".opblock-summary-control").click()
    route.locator("input[type=file]").set_input_files(as_file("7.png", encoded(written("7"))))
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text('"digit": 7')
    expect(route.locator(".curl")).to_contain_text(f"{address}/predict")
    expect(route.locator(".curl")).to_contain_text('"Authorization: Bearer $DIGITS_API_KEY"')
    assert KEY not in page.content()
