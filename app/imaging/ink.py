"""Ink told apart from the paper that it is on."""

from collections.abc import Callable

import cv2
import numpy as np

from app.errors import NoDigitError
from app.imaging import Raster
from app.imaging.crops import crop_contrast
from app.imaging.marks import (
    INKED,
    Box,
    Mark,
    Marks,
    above,
    quantiles,
    scalar,
    shrink,
    square,
    stroke_width,
)
from app.imaging.paper import Contrast, flat_contrast, to_grey, uneven_contrast
from app.imaging.ruling import remove_ruling
from app.imaging.sheets import find_sheet

__all__ = ["INKED", "find_ink"]

Eraser = Callable[[Raster, float], Raster]  # takes printed lines off a contrast map with a floor

_SOFT_EDGE = 0.15  # of a stroke's strength; anything fainter is paper


def find_ink(pixels: Raster, remove_printing: Eraser = remove_ruling) -> Raster:
    """How strongly each pixel of a grey or RGB picture is inked: 0 for paper, 255 for a stroke.

    Shadows, ruling and boxes count as paper. Raises NoDigitError if there is nothing else.
    """
    if min(pixels.shape[:2]) < 2 or max(pixels.shape[:2]) < 5:
        raise _blank()
    grey = to_grey(pixels)
    contrast = flat_contrast(grey)
    if contrast and _is_sparse(contrast):
        return _normalise(contrast, remove_printing)
    if cropped := crop_contrast(grey):
        return _normalise(cropped, remove_printing)
    if (sheet := find_sheet(grey)) is not None:
        inside = Box(*cv2.boundingRect(sheet)).slices
        contrast = _sheet_contrast(to_grey(pixels[inside]), sheet[inside])
        ink = np.zeros_like(grey)
        ink[inside] = _normalise(contrast, remove_printing)
        return ink
    return _normalise(contrast or uneven_contrast(grey), remove_printing)


def _is_sparse(contrast: Contrast) -> bool:
    """Whether what stands on a flat background has too many gaps to be a sheet."""
    mask = above(contrast.pixels, contrast.floor)
    _, _, width, height = cv2.boundingRect(mask)
    return cv2.countNonZero(mask) < 0.55 * width * height


def _sheet_contrast(grey: Raster, sheet: Raster) -> Contrast:
    # The paper's own shading is carried outwards, so that the sheet's edge casts no false ink.
    small, known = shrink(grey, 48), above(shrink(sheet, 48), 254)
    paper = cv2.inpaint(small, cv2.bitwise_not(known), 2, cv2.INPAINT_NS)
    around = cv2.resize(paper, grey.shape[::-1])
    contrast = uneven_contrast(np.where(sheet, grey, around))
    return contrast._replace(pixels=cv2.bitwise_and(contrast.pixels, sheet))


def _normalise(contrast: Contrast, remove_printing: Eraser) -> Raster:
    """Scale contrast so that the writing, faint or bold, is at full strength."""
    floor = contrast.floor
    pixels = remove_printing(contrast.pixels, floor)
    strength, pen = _measure_writing(pixels, contrast)
    pixels = cv2.threshold(pixels, max(0.6 * floor, _SOFT_EDGE * strength), 0, cv2.THRESH_TOZERO)[1]
    # A pen presses unevenly, so each stretch of a stroke is measured against its own crest.
    crest = cv2.dilate(pixels, square(2 * round(pen) + 3))
    # Ink that barely clears the paper's grain is left short of full strength.
    crest = cv2.max(cv2.min(crest, scalar(strength)), scalar(max(0.6 * strength, 2 * floor)))
    return cv2.divide(pixels, crest, scale=255)


def _measure_writing(pixels: Raster, contrast: Contrast) -> tuple[int, float]:
    """The writing's strength and stroke width. Marks that only looked like it are erased."""
    peak = cv2.minMaxLoc(pixels)[1]
    marks = Marks(above(pixels, max(contrast.floor, _SOFT_EDGE * peak)))
    stains = 0
    for mark in marks.ranked(pixels)[:6]:
        box = mark.box.grown(mark.box.size // 8 + 4, pixels.shape)
        writing = cv2.bitwise_and(pixels[box.slices], marks.mask(mark, box))
        core = above(writing, quantiles(writing, 0.97, mask=writing)[0] / 2)
        (strength,) = quantiles(writing, 0.8, mask=core)
        pen = stroke_width(core)
        if strength < 1.3 * contrast.floor or (strength < 40 and _is_stain(mark, marks, core)):
            stains += 1
        elif _has_paper_all_round(core, pen, strength, contrast.grey, box):
            return strength, pen
        if stains == 2:  # what ranks below these is more of the same
            break
        pixels[box.slices] -= writing
    raise _blank()


def _is_stain(mark: Mark, marks: Marks, core: Raster) -> bool:
    """Whether a faint mark is a patch rather than a line, or is lost in the paper's mottling."""
    depth = cv2.minMaxLoc(cv2.distanceTransform(core, cv2.DIST_L2, 3))[1]
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(marks.mask(mark))))
    is_compact = mark.area > max(0.7 * hull, 0.15 * mark.box.size**2)
    is_patch = depth > 3 and (is_compact or depth > mark.box.size / 7)
    is_one_of_many = sum(other.area > mark.area / 3 for other in marks.all) > 4
    return is_patch or (is_one_of_many and mark.box.size < 0.3 * min(marks.labels.shape))


def _has_paper_all_round(
    core: Raster, pen: float, strength: int, grey: Raster | None, box: Box
) -> bool:
    """A stroke has two edges. The rim of a shadow or of a desk has one."""
    if grey is None or grey.shape[0] > 2 * grey.shape[1]:
        return True  # the paper is flat, or a one is cropped so close that none may be left
    height, width = core.shape
    middle = core[height // 3 : -height // 3, width // 3 : -width // 3]
    if core.shape == grey.shape and pen < box.size / 8 and middle.any():
        return True  # a digit that fills the picture, and whose strokes may follow the border
    step = 2 + round(min(pen, box.size / 6) / 2)
    core = cv2.copyMakeBorder(core, step, step, step, step, cv2.BORDER_CONSTANT)
    patch = cv2.copyMakeBorder(grey[box.slices], step, step, step, step, cv2.BORDER_REPLICATE)
    ring = cv2.subtract(
        cv2.dilate(core, square(2 * step + 1)), cv2.dilate(core, square(2 * step - 1))
    )
    rise = cv2.subtract(patch, cv2.erode(patch, square(2 * step + 3)))
    (usual,) = quantiles(rise, 0.75, mask=ring)
    return usual > 0.2 * strength and cv2.mean(above(rise, 0.2 * usual), ring)[0] > 0.68 * 255


def _blank() -> NoDigitError:
    return NoDigitError(
        "There is no writing in the image. Send a picture of one handwritten digit."
    )
