"""Evaluation, the list of models, and a model that does not read digits."""

import pytest

from app.store.versions import Store
from tests.servers import serve
from tests.web.browsing import (
    PHONE,
    answer,
    as_file,
    choose_image,
    expect,
    fits_the_screen,
    hand_over,
)
from tests.web.samples import AWKWARD_NAME, COLOURS, colour_model, encoded, swatch, written, zipped

RED, GREEN, BLUE = COLOURS.values()


@pytest.fixture(scope="module")
def colour_server(tmp_path_factory):
    store = Store(folder := tmp_path_factory.mktemp("store"))
    store.add(colour_model("colours"))
    store.add(colour_model("damaged"))
    (folder / "damaged" / "manifest.json").write_text("{")
    store.activate("colours")
    with serve("--store", folder) as server:
        yield server


def matrix_of(page):
    rows = page.locator("#matrix tbody tr").all()
    return [[int(text) for text in row.locator(".count").all_text_contents()] for row in rows]


def test_the_test_sets_report_is_the_servers(visit, server):
    report = server.client.get("/evaluate").json()
    page = visit(server.url, **PHONE)
    page.get_by_role("button", name="Score the MNIST test set").tap()
    expect(page.locator("#summary")).to_contain_text(f"{report['accuracy']:.2%}")
    expect(page.locator("#summary")).to_contain_text(f"{report['correct']:,} of 10,000")
    assert matrix_of(page) == report["confusion_matrix"]
    pictures = page.locator("#mistakes img").evaluate_all("all => all.map(image => image.src)")
    assert pictures == [mistake["image"] for mistake in report["mistakes"]]
    expect(page.locator("#evaluate-command code")).to_have_text(f"curl {server.url}/evaluate")
    assert fits_the_screen(page)

    pairs = [f"{mistake['label']} as {mistake['predicted']}" for mistake in report["mistakes"]]
    page.get_by_title(pairs[0].replace("as", "read as")).tap()
    captions = page.locator("#mistakes img + p")
    expect(captions).to_have_text([pairs[0]] * pairs.count(pairs[0]))
    page.get_by_label("Which mistakes to show").select_option("All mistakes")
    expect(captions).to_have_text(pairs)


def test_a_dropped_zip_is_scored_and_its_names_stay_text(visit, server):
    page = visit(server.url)
    three, seven, blank = (encoded(written(text)) for text in ["3", "7", ""])
    files = {"3/a.png": three, "7/b.png": seven, f"7/{AWKWARD_NAME}": three, "3/<i>.png": blank}
    hand_over(page, "drop", "<b>mine.zip", zipped(files))
    expect(page.locator("#summary")).to_contain_text("2 of 4")
    expect(page.locator("#progress")).to_have_text("Scored <b>mine.zip.")
    expect(page.locator("#mistakes li")).to_contain_text(["7 as 3"])
    expect(page.locator("#mistakes li")).to_contain_text([AWKWARD_NAME])
    expect(page.locator("#refusals")).to_contain_text("1 image refused")
    expect(page.locator("#refusals")).to_contain_text("3/<i>.png")
    expect(page.locator("main :is(b, i, [onerror])")).to_have_count(0)

    page.get_by_label("Choose a zip").set_input_files(as_file("cut.zip", zipped(files)[:100]))
    expect(page.locator("#evaluate-error")).to_contain_text("cut.zip")
    expect(page.locator("#report")).to_be_hidden()


def test_models_are_listed_with_their_scores_and_the_engine(visit, colour_server):
    page = visit(colour_server.url)
    expect(page.locator("#serving")).to_have_text("colours is answering, on the numpy engine.")
    entries = page.locator("#versions > li")
    expect(entries).to_have_count(3)
    expect(entries.filter(has_text="Active")).to_contain_text("Validation accuracy63.71%")
    expect(entries.filter(has_text="Shipped")).to_contain_text("mnist-v1")
    expect(entries.filter(has_text="damaged")).to_contain_text("is not a JSON manifest")


def test_a_model_of_pictures_gets_its_own_words_and_its_class_names_stay_text(visit, colour_server):
    page = visit(colour_server.url, **PHONE)
    expect(page.locator("h1")).to_have_text("Show it a picture")
    expect(page.locator("#lede")).to_contain_text(f"{RED}, {GREEN}, {BLUE}")
    expect(page.get_by_role("button", name="Score the MNIST test set")).to_be_hidden()
    choose_image(page, "red.png", swatch("red"))
    assert answer(page) == RED
    expect(page.locator("#verdict")).to_contain_text("Confident")

    files = {f"{name}/a.png": swatch(colour) for colour, name in COLOURS.items()}
    hand_over(page, "drop", "set.zip", zipped(files | {f"{GREEN}/b.png": swatch("red")}))
    expect(page.locator("#matrix tbody th")).to_have_text([RED, GREEN, BLUE])
    assert matrix_of(page) == [[1, 0, 0], [1, 1, 0], [0, 0, 1]]
    expect(page.locator("#mistakes img + p")).to_have_text(f"{GREEN} as {RED}")
    expect(page.locator("main :is(b, [onerror])")).to_have_count(0)
    assert fits_the_screen(page)


def test_a_close_call_is_shown_as_doubt_with_its_rival(visit, colour_server):
    page = visit(colour_server.url)
    choose_image(page, "teal.png", swatch((0, 190, 200)))
    assert answer(page) == BLUE
    # The logits are 0, 7.6 and 8.
    expect(page.locator("#verdict")).to_have_text(
        f"Not sure 59.9% likely. It could be {GREEN} (40%)."
    )
    expect(page.locator("#text .uncertain")).to_have_text(BLUE)
    expect(page.locator("#bars .name")).to_have_text([BLUE, GREEN, RED])


def test_an_open_page_follows_a_change_of_model(visit, tmp_path):
    Store(tmp_path).add(colour_model("colours"))
    with serve("--store", tmp_path, env={"DIGITS_ADMIN_TOKEN": "token"}) as server:
        page = visit(server.url)
        expect(page.locator("#serving")).to_contain_text("mnist-v1")
        server.client.put(
            "/models/active", json={"version": "colours"}, headers={"Authorization": "Bearer token"}
        ).raise_for_status()
        choose_image(page, "blue.png", swatch("blue"))
        assert answer(page) == BLUE
        expect(page.locator("#bars .best .name")).to_have_text(BLUE)
        expect(page.locator("h1")).to_have_text("Show it a picture")
