"""Fine patterns compress to almost nothing, and must not cost more than their pixels allow."""

import tracemalloc
from contextlib import suppress

import cv2
import numpy as np
import pytest

from app.errors import DigitsError
from app.imaging.decoding import open_image
from app.imaging.line.proposal import propose
from app.imaging.outlines import hole_area, trace
from app.imaging.preprocessing import DIGIT
from tests.imaging.pictures import encode


def checkerboard(height, width):
    return np.uint8(255 * (np.indices((height, width)).sum(axis=0) % 2))


def test_holes_are_those_of_opencvs_own_nesting():
    rng = np.random.default_rng(0)
    for _ in range(100):
        mask = np.uint8(rng.random(rng.integers(1, 40, 2)) < rng.uniform(0.3, 0.9))
        _, family = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        holes = 0 if family is None else np.count_nonzero(family[0, :, 3] >= 0)
        assert sum(hole_area(outline) > 0 for outline in trace(mask)) == holes


def test_a_checkerboard_is_traced_as_one_shape():
    assert len(trace(checkerboard(600, 600))) == 1


@pytest.mark.parametrize("work", [DIGIT.prepare, propose], ids=["digit", "line"])
@pytest.mark.parametrize("shape", [(600, 600), (64, 6000), (6, 60_000)], ids=str)
def test_a_checkerboard_keeps_to_the_memory_reserved_for_it(work, shape):
    image = open_image(encode(checkerboard(*shape)), max_pixels=120_000_000)
    tracemalloc.start()
    try:
        with suppress(DigitsError):
            work(image)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < image.decoding_bytes
