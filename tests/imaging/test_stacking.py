"""Images that are prepared together must come out as they do one by one."""

from contextlib import suppress

import cv2
import numpy as np
from PIL import Image

from app.errors import DigitsError
from app.imaging.decoding import open_image
from app.imaging.preprocessing import DIGIT, Preprocessing
from tests.api.samples import IMAGES, encoded, mutations, png


def opened(files):
    images = []
    for file in files:
        with suppress(DigitsError):
            images.append(open_image(file, max_pixels=10_000))
    return images


def test_mnists_images_take_the_short_cut_untouched():
    frames = DIGIT.prepare_framed(opened(map(png, range(2000))))
    assert len(frames) > 1990
    assert all(np.array_equal(frame.pixels, IMAGES[index]) for index, frame in frames.items())


def test_whatever_takes_the_short_cut_is_as_it_is_alone():
    random = np.random.default_rng(0)
    changes = [
        lambda digit: digit,
        lambda digit: 255 - digit,
        lambda digit: digit // 2,
        lambda digit: np.roll(digit, random.integers(-2, 3, 2), (0, 1)),
        lambda digit: cv2.erode(digit, np.ones((2, 2))),
        lambda digit: cv2.dilate(digit, np.ones((2, 2))),
        lambda digit: np.where(digit > 200, 255, 0).astype(np.uint8),
        lambda digit: np.maximum(digit, 255 * (random.random((28, 28)) < 0.002).astype(np.uint8)),
        lambda digit: np.dstack([digit] * 3),
        lambda digit: digit[1:],
        np.zeros_like,
    ]
    files = [encoded(Image.fromarray(change(digit))) for digit in IMAGES[:60] for change in changes]
    images = opened([*files, *mutations(png(), 500)])
    frames = DIGIT.prepare_framed(images)
    assert 60 < len(frames) < len(images) / 2
    for position, frame in frames.items():
        alone = DIGIT.prepare(images[position])
        assert np.array_equal(frame.pixels, alone.pixels)
        assert frame.doubtful == alone.doubtful


def test_only_a_model_of_digits_has_the_short_cut():
    assert Preprocessing("resize", (8, 8)).prepare_framed(opened([png()] * 10)) == {}
