"""Ink told apart from the paper that it is on."""

import cv2
import numpy as np

from app.arrays import Pixels
from app.errors import NoDigitError
from app.imaging.marks import INKED, Box, Marks, above, quantiles, square, stroke_width
from app.imaging.paper import Contrast, find_sheet, flat_contrast, to_grey, uneven_contrast
from app.imaging.ruling import remove_ruling

__all__ = ["INKED", "find_ink"]

_SOFT_EDGE = 0.15  # of a stroke's strength; anything fainter is paper


def find_ink(pixels: Pixels) -> Pixels:
    """How strongly each pixel of a grey or RGB picture is inked: 0 for paper, 255 for a stroke.

    Shadows, ruling and boxes count as paper. Raises NoDigitError if there is nothing else.
    """
    grey = to_grey(pixels)
    if (sheet := find_sheet(grey)) is not None:
        box = Box(*cv2.boundingRect(sheet))
        ink = np.zeros_like(grey)
        ink[box.slices] = _ink(to_grey(pixels[box.slices]), sheet[box.slices])
        return ink
    return _ink(grey)


def _ink(grey: Pixels, sheet: Pixels | None = None) -> Pixels:
    if sheet is not None:
        grey = np.where(sheet, grey, np.uint8(quantiles(grey, 0.5, mask=sheet)[0]))
        contrast = uneven_contrast(grey)
        contrast.pixels[sheet == 0] = 0
    else:
        contrast = flat_contrast(grey) or uneven_contrast(grey)
    return _normalise(contrast._replace(pixels=remove_ruling(contrast.pixels, contrast.floor)))


def _normalise(contrast: Contrast) -> Pixels:
    """Scale contrast so that the writing, faint or bold, is at full strength."""
    pixels, floor, _ = contrast
    peak = cv2.minMaxLoc(pixels)[1]
    marks = Marks(above(pixels, max(floor, _SOFT_EDGE * peak)))
    if not marks.all:
        raise _blank()
    mark = marks.most_like_writing(pixels)
    writing = cv2.bitwise_and(pixels[mark.box.slices], marks.mask(mark))
    (darkest,) = quantiles(writing, 0.97, mask=writing)
    core = above(writing, darkest / 2)
    (strength,) = quantiles(writing, 0.8, mask=core)
    if strength < 1.3 * floor:
        raise _blank()
    pixels = cv2.threshold(pixels, max(0.6 * floor, _SOFT_EDGE * strength), 0, cv2.THRESH_TOZERO)[1]
    # A pen presses unevenly, so each stretch of a stroke is measured against its own crest.
    crest = cv2.dilate(pixels, square(2 * round(stroke_width(core)) + 3))
    crest = np.clip(crest, int(min(strength, max(0.6 * strength, 2 * floor))), strength)
    return cv2.divide(pixels, crest, scale=255)


def _blank() -> NoDigitError:
    return NoDigitError(
        "There is no writing in the image. Send a picture of one handwritten digit."
    )
