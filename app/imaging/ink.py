"""Ink told apart from the paper that it is on."""

import cv2
import numpy as np

from app.arrays import Pixels
from app.errors import NoDigitError
from app.imaging.marks import INKED, Box, Marks, above, quantiles, square, stroke_width
from app.imaging.paper import Contrast, flat_contrast, to_grey, uneven_contrast
from app.imaging.ruling import remove_ruling
from app.imaging.sheets import find_sheet

__all__ = ["INKED", "find_ink"]

_SOFT_EDGE = 0.15  # of a stroke's strength; anything fainter is paper


def find_ink(pixels: Pixels) -> Pixels:
    """How strongly each pixel of a grey or RGB picture is inked: 0 for paper, 255 for a stroke.

    Shadows, ruling and boxes count as paper. Raises NoDigitError if there is nothing else.
    """
    grey = to_grey(pixels)
    contrast = flat_contrast(grey)
    if not (contrast and _is_sparse(contrast)) and (sheet := find_sheet(grey)) is not None:
        inside = Box(*cv2.boundingRect(sheet)).slices
        ink = np.zeros_like(grey)
        ink[inside] = _normalise(_sheet_contrast(to_grey(pixels[inside]), sheet[inside]))
        return ink
    return _normalise(contrast or uneven_contrast(grey))


def _is_sparse(contrast: Contrast) -> bool:
    """Whether what stands on a flat background has too many gaps to be a sheet."""
    mask = above(contrast.pixels, contrast.floor)
    _, _, width, height = cv2.boundingRect(mask)
    return cv2.countNonZero(mask) < 0.55 * width * height


def _sheet_contrast(grey: Pixels, sheet: Pixels) -> Contrast:
    (paper,) = quantiles(grey, 0.5, mask=sheet)
    contrast = uneven_contrast(np.where(sheet, grey, np.uint8(paper)))
    return contrast._replace(pixels=cv2.bitwise_and(contrast.pixels, sheet))


def _normalise(contrast: Contrast) -> Pixels:
    """Scale contrast so that the writing, faint or bold, is at full strength."""
    floor = contrast.floor
    pixels = remove_ruling(contrast.pixels, floor)
    if contrast.grey is None and cv2.minMaxLoc(pixels)[1] > 240 and _is_solid(pixels):
        return cv2.threshold(pixels, _SOFT_EDGE * 255, 0, cv2.THRESH_TOZERO)[1]
    strength, pen = _measure_writing(pixels, contrast)
    pixels = cv2.threshold(pixels, max(0.6 * floor, _SOFT_EDGE * strength), 0, cv2.THRESH_TOZERO)[1]
    # A pen presses unevenly, so each stretch of a stroke is measured against its own crest.
    crest = cv2.dilate(pixels, square(2 * round(pen) + 3))
    crest = np.clip(crest, int(min(strength, max(0.6 * strength, 2 * floor))), strength)
    return cv2.divide(pixels, crest, scale=255)


def _is_solid(pixels: Pixels) -> bool:
    """Whether most of the ink is at full strength already, as on a canvas."""
    return cv2.countNonZero(above(pixels, 220)) > 0.6 * cv2.countNonZero(above(pixels, 40))


def _measure_writing(pixels: Pixels, contrast: Contrast) -> tuple[int, float]:
    """The writing's strength and stroke width. Marks that only looked like it are erased."""
    peak = cv2.minMaxLoc(pixels)[1]
    marks = Marks(above(pixels, max(contrast.floor, _SOFT_EDGE * peak)))
    for mark in marks.ranked(pixels)[:6]:
        box = mark.box.grown(mark.box.size // 8 + 4, pixels.shape)
        writing = cv2.bitwise_and(pixels[box.slices], marks.mask(mark, box))
        core = above(writing, quantiles(writing, 0.97, mask=writing)[0] / 2)
        (strength,) = quantiles(writing, 0.8, mask=core)
        pen = stroke_width(core)
        is_stain = strength < 40 and mark.box.size < 5 * pen and pen > 4
        if (
            strength >= 1.3 * contrast.floor
            and not is_stain
            and (
                contrast.grey is None
                or _has_paper_all_round(core, pen, strength, contrast.grey, box)
            )
        ):
            return strength, pen
        pixels[box.slices] -= writing
    raise _blank()


def _has_paper_all_round(core: Pixels, pen: float, strength: int, grey: Pixels, box: Box) -> bool:
    """A stroke has two edges. The rim of a shadow or of a desk has one."""
    if grey.shape[0] > 2 * grey.shape[1]:  # a one, cropped so close that no paper may be left
        return True
    step = 2 + round(min(pen, box.size / 6) / 2)
    core = cv2.copyMakeBorder(core, step, step, step, step, cv2.BORDER_CONSTANT)
    patch = cv2.copyMakeBorder(grey[box.slices], step, step, step, step, cv2.BORDER_REPLICATE)
    ring = cv2.subtract(*(cv2.dilate(core, square(2 * reach + 1)) for reach in (step, step - 1)))
    rise = cv2.subtract(patch, cv2.erode(patch, square(2 * step + 3)))
    (usual,) = quantiles(rise, 0.75, mask=ring)
    return usual > 0.2 * strength and cv2.mean(above(rise, 0.2 * usual), ring)[0] > 0.68 * 255


def _blank() -> NoDigitError:
    return NoDigitError(
        "There is no writing in the image. Send a picture of one handwritten digit."
    )
