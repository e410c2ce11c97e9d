"""The sheet that was written on, when the picture shows more than the sheet."""

import cv2
import numpy as np

from app.imaging import Raster
from app.imaging.marks import Box, above, scalar, shrink, square
from app.imaging.paper import border_of


def find_sheet(grey: Raster) -> Raster | None:
    """A mask of the inside of a page on a desk, a card, or a window's canvas, if there is one."""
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
    if strays > 0.12 * (differs.size - inside.size):  # padding is all of one tone
        return None
    mask = np.zeros_like(grey)
    mask[box.grown(-(box.size // 50), grey.shape).slices] = 255
    return mask


def _is_sheet(outline: cv2.typing.MatLike, grey: Raster, level: float) -> bool:
    area = cv2.contourArea(outline)
    width, height = cv2.minAreaRect(outline)[1]
    if (
        area < 0.04 * grey.size
        or area < 0.85 * width * height
        or 4 * area < max(width, height) ** 2
    ):
        return False
    x, y = outline[:, 0].T
    free = (x > 0) & (y > 0) & (x < grey.shape[1] - 1) & (y < grey.shape[0] - 1)
    if free.mean() < 0.55:  # a shadow can look like this much of a page
        return False
    inside = cv2.drawContours(np.zeros_like(grey), [outline], 0, (255,), cv2.FILLED)
    around = cv2.subtract(cv2.dilate(inside, square(13)), cv2.dilate(inside, square(7)))
    outside = cv2.bitwise_not(inside)
    rim = cv2.bitwise_and(inside, cv2.dilate(outside, square(9)))
    on_sheet, off_sheet, on_rim, off_rim = (
        cv2.mean(grey, mask)[0] for mask in (inside, outside, rim, around)
    )
    if abs(on_rim - off_rim) < 0.4 * abs(on_sheet - off_sheet):
        return False  # light that fades across the paper has no edge
    if not free.all() and 0.4 * off_sheet < on_sheet < off_sheet:
        return False  # the shadow of the phone that took the picture
    bright = above(grey, level)
    bright_inside, bright_around = (cv2.mean(bright, mask)[0] / 255 for mask in (inside, around))
    if area < 0.95 * width * height and 0.13 < bright_inside < 0.87:  # a bold zero or eight
        return False
    # The hole of a zero is surrounded by a stroke, not by a desk.
    beyond = cv2.mean(bright, outside)[0] / 255
    return abs(bright_inside - bright_around) > 0.7 and abs(bright_inside - beyond) > 0.65
