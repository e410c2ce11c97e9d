"""The sheet that was written on, when the picture shows more than the sheet."""

from typing import NamedTuple

import cv2
import numpy as np

from app.imaging import Raster
from app.imaging.marks import Box, above, scalar, shrink, square
from app.imaging.outlines import Outline
from app.imaging.paper import border_of


class _Means(NamedTuple):
    """A picture's mean level on each side of an outline."""

    inside: float
    outside: float
    rim: float  # just inside
    around: float  # just outside


def find_sheet(grey: Raster) -> Raster | None:
    """A mask of the inside of a page or scrap on a desk, or a window's canvas, if there is one."""
    if min(grey.shape) < 48:  # too coarse for outlines
        return _inside_padding(grey, tolerance=20, narrowest=0.6)
    small = shrink(grey, 160)
    level, bright = cv2.threshold(small, 0, 255, cv2.THRESH_OTSU)
    sides = [bright, cv2.bitwise_not(bright)]
    outlines = [
        outline
        for side in sides
        for outline in cv2.findContours(side, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        if len(outline) > 0.1 * sum(small.shape)
    ]
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:3]:
        if _is_sheet(outline, small, level):
            zoom = grey.shape[0] // small.shape[0]
            mask = np.zeros_like(grey)
            hull = cv2.convexHull(outline) * zoom + zoom // 2
            cv2.fillConvexPoly(mask, hull, (255,))
            return cv2.polylines(mask, [hull], True, (0,), 3 * zoom + 2)
    return _inside_padding(grey, tolerance=8, narrowest=0.3)


def _inside_padding(grey: Raster, *, tolerance: int, narrowest: float) -> Raster | None:
    """A picture that a program padded or framed, in a tone that may be close to the paper's.

    `tolerance` is in grey levels. Anything under `narrowest` of the whole may be a one instead.
    """
    differs = above(cv2.absdiff(grey, scalar(grey[0, 0])), tolerance)
    # Rows and columns that differ only here and there hold JPEG's ripples, not the picture.
    columns, rows = (cv2.reduce(differs, axis, cv2.REDUCE_AVG) for axis in (0, 1))
    left, _, width, _ = cv2.boundingRect(above(columns, 0.7 * columns.max()))
    _, top, _, height = cv2.boundingRect(above(rows, 0.7 * rows.max()))
    box = Box(left, top, width, height)
    if box.sides_touched(grey.shape) or min(width, height) < max(12, narrowest * max(grey.shape)):
        return None
    inside = differs[box.slices]
    if border_of(inside).mean() < 230 or inside.mean() < 0.65 * 255:  # a square zero is mostly hole
        return None
    strays = cv2.countNonZero(differs) - cv2.countNonZero(inside)
    if strays > 0.12 * min(inside.size, differs.size - inside.size):  # padding is all of one tone
        return None
    mask = np.zeros_like(grey)
    mask[box.grown(-(box.size // 50), grey.shape).slices] = 255
    return mask


def _is_sheet(outline: Outline, grey: Raster, level: float) -> bool:
    area, hull = cv2.contourArea(outline), cv2.contourArea(cv2.convexHull(outline))
    width, height = cv2.minAreaRect(outline)[1]
    if area < 0.04 * grey.size or 4 * area < max(width, height) ** 2:
        return False
    is_oblong = area > 0.85 * width * height
    could_be_a_scrap = area > max(0.1 * grey.size, 0.9 * hull)
    x, y = outline[:, 0].T
    free = (x > 0) & (y > 0) & (x < grey.shape[1] - 1) & (y < grey.shape[0] - 1)
    if not (is_oblong or could_be_a_scrap) or free.mean() < 0.55:  # a shadow runs off the picture
        return False

    zones = _zones(outline, grey)
    tone = _means(grey, zones)
    sharpness = 0.4 if is_oblong else 0.85
    if abs(tone.rim - tone.around) < sharpness * abs(tone.inside - tone.outside):
        return False  # glare, or light that fades across the paper, has no edge
    could_be_a_shadow = not free.all() and tone.inside > 0.4 * tone.outside  # such as the phone's
    if tone.inside < tone.outside and (could_be_a_shadow or not is_oblong):
        return False

    bright = _means(above(grey, level) // 255, zones)
    if area < 0.95 * width * height and 0.13 < bright.inside < 0.87:  # a bold zero or eight
        return False
    # The hole of a zero is surrounded by a stroke, not by a desk.
    return abs(bright.inside - bright.around) > 0.7 and abs(bright.inside - bright.outside) > 0.65


def _zones(outline: Outline, grey: Raster) -> list[Raster]:
    """Masks, in the order of the fields of `_Means`."""
    inside = cv2.drawContours(np.zeros_like(grey), [outline], 0, (255,), cv2.FILLED)
    outside = cv2.bitwise_not(inside)
    rim = cv2.bitwise_and(inside, cv2.dilate(outside, square(9)))
    around = cv2.subtract(cv2.dilate(inside, square(13)), cv2.dilate(inside, square(7)))
    return [inside, outside, rim, around]


def _means(pixels: Raster, zones: list[Raster]) -> _Means:
    return _Means(*(cv2.mean(pixels, zone)[0] for zone in zones))
