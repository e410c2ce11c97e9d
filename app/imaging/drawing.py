"""A short cut for the second commonest upload: one clean stroke on an empty canvas.

It takes only pictures that leave nothing to decide. All others go the long way.
"""

import cv2

from app.imaging import Raster
from app.imaging.digit import Digit
from app.imaging.marks import INKED, Box, above
from app.imaging.outlines import hole_area, stroke_length, trace
from app.imaging.paper import flat_contrast, to_grey


def plain_drawing(pixels: Raster) -> Digit | None:
    if min(pixels.shape[:2]) < 100 or (contrast := flat_contrast(to_grey(pixels))) is None:
        return None
    peak = cv2.minMaxLoc(contrast.pixels)[1]
    box = Box(*cv2.boundingRect(above(contrast.pixels, max(contrast.floor, peak / 5))))
    if peak < 60 or box.height < 40 or box.width > 1.4 * box.height:
        return None
    ink = contrast.pixels[box.slices]
    if peak < 250:
        ink = cv2.convertScaleAbs(ink, alpha=255 / peak)
    mask = above(ink, INKED)
    outlines = trace(mask)
    marks = [outline for outline in outlines if hole_area(outline) <= 0]
    if len(marks) != 1 or len(outlines) > 3:  # an eight has two loops
        return None
    _, _, width, height = cv2.boundingRect(marks[0])
    length = stroke_length(outlines)
    pen = cv2.countNonZero(mask) / length
    if max(box.width - width, box.height - height) > 4 + box.size / 20:  # fainter marks beside it
        return None
    if length > 3.8 * box.size or pen > box.size / 4:  # a scribble, or a blot
        return None
    sides = cv2.minAreaRect(marks[0])[1]
    if len(outlines) > 1 and cv2.contourArea(marks[0]) > 0.85 * sides[0] * sides[1]:  # a box
        return None
    return Digit(ink, box, pen, doubtful=False)
