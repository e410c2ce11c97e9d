"""Ink told apart from the paper that it is on."""

import cv2
import numpy as np

from app.arrays import Pixels
from app.errors import NoDigitError

INKED = 100  # ink at least this strong is part of a stroke; weaker ink is a stroke's soft edge


def find_ink(pixels: Pixels) -> Pixels:
    """How strongly each pixel of a grey or RGB picture is inked: 0 for paper, 255 for a stroke.

    Shadows, ruling and boxes count as paper. Raises NoDigitError if there is nothing else.
    """
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    if np.median(grey) < grey.mean():
        grey = 255 - grey
    kernel = np.ones((min(grey.shape) // 3 | 1,) * 2, np.uint8)
    contrast = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, kernel)
    if contrast.max() < 12:
        raise NoDigitError("The image is blank. Send a picture of one handwritten digit.")
    level, mask = cv2.threshold(contrast, 0, 255, cv2.THRESH_OTSU)
    contrast[contrast < 0.7 * level] = 0
    return cv2.convertScaleAbs(contrast, alpha=255 / cv2.mean(contrast, mask)[0])
