import numpy as np
import pytest

from app.training.distortion import Distorter
from app.training.recipe import Distortion
from tests.training.sets import some_digits


def distort(images, strength=1, **limits):
    distorter = Distorter(Distortion(**limits), images.shape[1:])
    flat = images.reshape(len(images), -1)
    return distorter.distort(flat, np.random.default_rng(0), strength).reshape(images.shape)


@pytest.fixture
def images():
    return some_digits(300).pixels.reshape(-1, 28, 28)


def test_at_no_strength_nothing_changes(images):
    unchanged = distort(images, 0, shift=2, rotation=20, shear=1, elastic=3, stroke=1)
    np.testing.assert_allclose(unchanged, images, atol=0.01)


def test_shift_is_a_deviation_in_pixels(images):
    def centres(images):
        return images.sum(axis=1) @ np.arange(28) / images.sum(axis=(1, 2))

    moved = centres(distort(images, shift=1)) - centres(images)
    assert (moved.mean(), moved.std()) == pytest.approx((0, 1), abs=0.15)


def test_rotation_is_a_deviation_in_degrees():
    bars = np.zeros((300, 28, 28), np.uint8)
    bars[:, 4:24, 13:15] = 255
    y, x = np.indices((28, 28)) - 13.5
    turned = distort(bars, rotation=10)
    angles = np.arctan2(2 * (turned * x * y).sum((1, 2)), (turned * (y**2 - x**2)).sum((1, 2))) / 2
    assert np.degrees(angles).std() == pytest.approx(10, rel=0.15)


def test_strokes_grow_and_shrink_but_survive(images):
    changed = distort(images, stroke=0.4)
    ink = changed.sum(axis=(1, 2)) / images.sum(axis=(1, 2))
    assert 0.25 < ink.min() < 0.7 < 1.3 < ink.max() < 2
    assert (changed.min(), changed.max()) == (0, 255)


def test_no_image_bleeds_into_its_neighbour():
    images = np.zeros((200, 12, 20, 3), np.uint8)
    images[::2] = 255
    np.testing.assert_allclose(distort(images, shift=6, rotation=40, elastic=3), images, atol=0.1)


def test_mirroring_flips_about_half(images):
    result = distort(images, mirror=True)
    flipped, kept = (
        np.isclose(result, expected, atol=0.01).all(axis=(1, 2))
        for expected in (images[:, :, ::-1], images)
    )
    assert (flipped | kept).all()
    assert 0.4 < flipped.mean() < 0.6
