"""Whole numbers through POST /read. The model errs on a digit now and then, so most tests read
several seeded lines and ask for most of them, and for no confident mistake of the kind at issue."""

import base64
import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from app.datasets.mnist import load_test_set
from tests.imaging.pictures import encode
from tests.reading.lines import HEIGHT, form, scan, side_by_side, write

PITCH = 78


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def hand(rng):
    """Digits from MNIST's test set that are in one piece, so that any loose mark is the test's."""
    digits = load_test_set()

    def pick(value):
        while True:
            pixels = digits.pixels[rng.choice(np.flatnonzero(digits.labels == value))].reshape(
                28, 28
            )
            if cv2.connectedComponents(np.uint8(pixels > 128))[0] == 2:
                return pixels

    return pick


@pytest.fixture
def read(server):
    def post(image, **params):
        response = server.client.post("/read", content=image, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    return post


def numbers(rng, count, length=4):
    return ["".join(map(str, row)) for row in rng.integers(0, 10, (count, length))]


def refusal(server, image):
    response = server.client.post("/read", content=image)
    return response.status_code, response.json().get("code")


def typeset(text):
    page = Image.new("L", (60 * len(text) + 60, 140), 255)
    ImageDraw.Draw(page).text((30, 10), text, font=ImageFont.load_default(88), fill=0)
    return encode(np.asarray(page))


def test_five_mnist_digits_side_by_side(read):
    digits = load_test_set()
    lines = np.arange(300).reshape(-1, 5)
    texts = [read(side_by_side(digits.pixels[rows]))["text"] for rows in lines]
    labels = ["".join(map(str, digits.labels[rows])) for rows in lines]
    assert sum(map(str.__eq__, texts, labels)) >= 55


@pytest.mark.parametrize(
    ("writing", "scanning", "least"),
    [
        pytest.param({}, {"zoom": 0.25}, 8, id="15 pixels tall"),
        pytest.param({"slant": 0.5}, {}, 8, id="slanted"),
        pytest.param({}, {"tilt": 14}, 8, id="uphill"),
        pytest.param({"sizes": (0.65, 1.15)}, {}, 8, id="uneven"),
        pytest.param({"gap": (3, 5)}, {}, 7, id="overlapping"),
        pytest.param({"gap": (-1, 1)}, {}, 5, id="touching"),
    ],
)
def test_kinds_of_writing(read, hand, rng, writing, scanning, least):
    texts = numbers(rng, 10, length=3)
    images = [scan(write(text, hand, rng, **writing).ink, rng, **scanning) for text in texts]
    assert (
        sum(read(image)["text"] == text for image, text in zip(images, texts, strict=True)) >= least
    )


@pytest.mark.parametrize("tilt", [0, 2])
@pytest.mark.parametrize("style", ["underline", "boxes", "cells", "comb"])
def test_a_forms_printing_is_not_read(read, hand, rng, style, tilt):
    right = 0
    for text in ["1111", *numbers(rng, 5)]:
        ink = form(write(text, hand, rng, pitch=PITCH), style, PITCH).ink
        right += read(scan(ink, rng, tilt=tilt))["text"] == text
    assert right >= 5


def test_a_security_pattern_is_not_read(read, hand, rng):
    right = 0
    for text in numbers(rng, 6):
        ink = write(text, hand, rng).ink
        y, x = np.indices(ink.shape)
        waves = np.sin((y + 9 * np.sin(x / 17)) / 1.5) > 0.6
        right += read(scan(np.maximum(ink, np.uint8(70 * waves)), rng, zoom=0.6))["text"] == text
    assert right >= 5


def test_digits_in_several_strokes(read):
    page = np.full((140, 420), 255, np.uint8)
    strokes = [
        [(50, 30), (30, 80), (68, 80)], [(78, 35), (76, 115)],  # a four whose stem stands clear
        [(135, 35), (132, 68), (160, 68), (172, 90), (158, 113), (128, 108)],
        [(146, 31), (190, 27)],  # the five's bar
        [(225, 32), (275, 30), (245, 115)], [(238, 75), (280, 73)],
        [(345, 30), (326, 45), (322, 80), (338, 112)],  # a zero in two halves
        [(350, 113), (370, 90), (372, 55), (357, 31)],
    ]  # fmt: skip
    cv2.polylines(page, [np.int32(stroke) for stroke in strokes], False, 0, 5, cv2.LINE_AA)
    assert read(encode(page))["text"] == "4570"


@pytest.mark.parametrize("text", ["12.5", "-3", "1,200", "0.75", "55-12", ".5", "11.1", "7."])
def test_separators_are_kept_and_are_not_digits(read, hand, rng, text):
    readings = [read(scan(write(text, hand, rng).ink, rng, zoom=zoom)) for zoom in (0.4, 0.7, 1, 2)]
    assert sum(reading["text"] == text for reading in readings) >= 3
    shape = str.maketrans("123456789", "0" * 9)
    for reading in readings:
        assert reading["uncertain"] or reading["text"].translate(shape) == text.translate(shape)
        labels = [digit["label"] for digit in reading["digits"]]
        assert labels == [sign for sign in reading["text"] if sign.isdigit()]


@pytest.mark.parametrize("radius", [2, 3, 5, 8])
@pytest.mark.parametrize("level", [0.5, 0.8, 0.95, 1.05])
def test_a_point_of_any_size_or_height_is_never_silently_dropped(read, hand, rng, radius, level):
    ink, (_, before, after) = write("125", hand, rng, pitch=PITCH)
    centre = (before[0] + before[2] + after[0]) // 2, round(HEIGHT * (0.5 + level))
    reading = read(scan(cv2.circle(ink.copy(), centre, radius, 255, -1), rng))
    assert reading["uncertain"] or reading["text"] == "12.5"


def test_a_point_under_the_bar_of_a_seven(read):
    page = np.full((140, 240), 255, np.uint8)
    strokes = [[(50, 30), (48, 112)], [(85, 32), (170, 30), (140, 112)], [(108, 108), (108, 110)]]
    cv2.polylines(page, [np.int32(stroke) for stroke in strokes], False, 0, 8, cv2.LINE_AA)
    assert read(encode(page))["text"] == "1.7"


def test_a_point_a_hairs_breadth_from_its_digit(read):
    page = np.full((300, 420), 255, np.uint8)
    two = [(60, 90), (80, 55), (125, 55), (140, 100), (55, 230), (160, 228)]
    strokes = [two, [(178, 222), (180, 224)], [(240, 60), (330, 56), (275, 225)]]
    cv2.polylines(page, [np.int32(stroke) for stroke in strokes], False, 0, 14)
    assert read(encode(page))["text"] == "2.7"


def test_a_dash_that_touches_a_four_is_not_silently_dropped(read):
    page = np.full((140, 200), 255, np.uint8)
    strokes = [[(45, 78), (80, 78)], [(100, 30), (82, 82), (145, 82)], [(128, 35), (126, 118)]]
    cv2.polylines(page, [np.int32(stroke) for stroke in strokes], False, 0, 7, cv2.LINE_AA)
    reading = read(encode(page))
    assert reading["uncertain"] or reading["text"] == "-4"


def test_specks_are_not_confident_separators(read, hand, rng):
    for text in numbers(rng, 8):
        ink = write(text, hand, rng, gap=(15, 30)).ink.copy()
        for y, x in rng.integers(0, ink.shape, (40, 2)).tolist():
            cv2.circle(ink, (x, y), int(rng.integers(0, 3)), 255, -1)
        reading = read(scan(ink, rng))
        assert reading["uncertain"] or reading["text"].isdigit()


@pytest.mark.parametrize(
    "text", ["hello", "Total", "NINE", "12:30", "1+2", "12=", "12            34"]
)
def test_what_is_not_one_number_is_uncertain(read, text):
    assert read(typeset(text))["uncertain"]


def test_scribbles_are_never_confident(server, rng):
    for _ in range(8):
        points = np.column_stack([np.linspace(40, 360, 30), np.full(30, 70)])
        points = np.int32(points + rng.uniform(-35, 35, points.shape))
        page = cv2.polylines(np.full((140, 400), 255, np.uint8), [points], False, 0, 4)
        response = server.client.post("/read", content=encode(page))
        assert response.status_code == 422 or response.json()["uncertain"]


def test_boxes_are_in_the_upright_original(read, hand, rng):
    """The photo is stored on its side, and is so large that the writing must be decoded again."""
    ink, boxes = write("2039", hand, rng, slant=0.4)
    page = np.full((1800, 2400), 240, np.uint8)
    page[1300 : 1300 + len(ink), 300 : 300 + ink.shape[1]] -= np.uint8(0.8 * ink)
    exif = Image.Exif()
    exif[0x0112] = 6
    reading = read(encode(np.rot90(page), "JPEG", exif=exif, quality=90))
    assert reading["text"] == "2039"
    found = [digit["box"] for digit in reading["digits"]]
    np.testing.assert_allclose(found, np.add(boxes, (300, 1300, 0, 0)), atol=6)


def test_one_digit_reads_as_in_predict(server, read, hand, rng):
    for value in range(10):
        for image in encode(hand(value)), scan(write(str(value), hand, rng).ink, rng):
            prediction = server.client.post("/predict", content=image).json()
            reading = read(image)
            (digit,) = reading["digits"]
            assert reading["text"] == prediction["label"]
            assert digit["probabilities"] == pytest.approx(prediction["probabilities"], abs=1e-4)


def test_frames_are_what_the_network_saw(server, read, hand, rng):
    image = scan(write("408", hand, rng).ink, rng)
    assert not any("frame" in digit for digit in read(image)["digits"])
    digits = read(image, frame="true")["digits"]
    files = [io.BytesIO(base64.b64decode(digit["frame"].split(",")[1])) for digit in digits]
    np.save(batch := io.BytesIO(), np.stack([np.asarray(Image.open(file)) for file in files]))
    again = server.client.post("/predict/batch", content=batch.getvalue()).json()["predictions"]
    np.testing.assert_allclose(
        [digit["probabilities"] for digit in digits],
        [prediction["probabilities"] for prediction in again],
        atol=1e-4,
    )


@pytest.mark.parametrize("second", ["5678", "5"])
def test_several_lines_are_refused(server, hand, rng, second):
    page = np.zeros((220, 480), np.uint8)
    for top, text in ((0, "1234"), (80, second)):
        ink = write(text, hand, rng).ink
        page[top : top + len(ink), : ink.shape[1]] |= ink
    assert refusal(server, scan(page, rng)) == (422, "several_lines")


@pytest.mark.parametrize("style", [None, "underline", "boxes", "comb"])
def test_an_empty_field_holds_no_digit(server, rng, style):
    blank = write("", None, rng)._replace(ink=np.zeros((2 * HEIGHT, HEIGHT + 4 * PITCH), np.uint8))
    ink = form(blank, style, PITCH).ink if style else blank.ink
    assert refusal(server, scan(ink, rng)) == (422, "no_digit")


def test_a_line_is_read_up_to_the_limit_and_refused_past_it(server, read):
    digits = load_test_set()
    reading = read(side_by_side(digits.pixels[:100]))
    labels = [digit["digit"] for digit in reading["digits"]]
    assert len(labels) == 100
    assert np.sum(labels == digits.labels[:100]) >= 96
    assert refusal(server, side_by_side(digits.pixels[:120])) == (413, "too_large")
    assert refusal(server, encode(np.tile(digits.pixels[:10], 40))) == (413, "too_large")


def test_any_picture_gets_an_answer_or_a_clear_refusal(server, rng):
    for _ in range(40):
        height, width = np.exp(rng.uniform(0, (5.5, 6.5))).astype(int).tolist()
        page = np.full((height, width), 255, np.uint8)
        for _ in range(rng.integers(1, 12)):
            one, other = rng.integers(0, (width, height), (2, 2)).tolist()
            draw = rng.choice([cv2.line, cv2.rectangle])
            draw(page, one, other, int(rng.integers(150)), int(rng.integers(1, 5)))
        response = server.client.post("/read", content=encode(page))
        assert response.status_code in (200, 413, 422), (height, width)
        for digit in response.json().get("digits", []):
            x, y, across, down = digit["box"]
            assert 0 <= x < x + across <= width
            assert 0 <= y < y + down <= height
