import numpy as np
import pytest

from app.store.versions import SHIPPED_VERSION, Store
from app.training.drawing.digits import draw_digits
from app.training.drawing.non_digits import draw_non_digits
from benchmarks.model_card import calibration_error
from tests.training.sets import some_digits


@pytest.fixture(scope="module")
def model():
    return Store().load(SHIPPED_VERSION)


def drawn(draw):
    source = some_digits()
    return draw(400, source.pixels, source.labels, np.random.default_rng(2024))


def test_it_is_accurate_and_calibrated_on_mnist(model):
    test_set = some_digits(10_000)
    probabilities = model.network.probabilities(test_set.pixels.astype(np.float32))
    assert len(model.network.layers) == 3
    assert np.mean(probabilities.argmax(axis=1) == test_set.labels) >= 0.995
    assert calibration_error(probabilities, test_set.labels) < 0.005


def test_it_reads_freshly_drawn_hands(model):
    pixels, labels = drawn(draw_digits)
    assert np.mean(model.network.logits(pixels.astype(np.float32)).argmax(axis=1) == labels) > 0.97


def test_it_doubts_freshly_drawn_non_digits(model):
    confidence = model.network.probabilities(drawn(draw_non_digits).astype(np.float32)).max(axis=1)
    assert np.mean(confidence < model.manifest.calibration.uncertain_below) > 0.93


def test_drawn_digits_are_framed_as_mnist_is():
    images = drawn(draw_digits)[0].reshape(-1, 28, 28).astype(float)
    profiles = np.stack([images.sum(axis=1), images.sum(axis=2)])
    assert np.median(np.count_nonzero(profiles, axis=2).max(axis=0)) == 20
    centres = profiles @ np.arange(28) / profiles.sum(axis=2)
    assert np.mean(np.abs(centres - 14) <= 0.51) > 0.98
