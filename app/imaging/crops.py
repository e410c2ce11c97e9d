"""A picture that is cropped to one mark, as a program that finds contours cuts it out.

Ink may cover more of it than paper does, so neither the border nor the majority says which is
which. The ink is the tone that is all of one piece, and is a line.
"""

import cv2

from app.imaging import Raster
from app.imaging.marks import Box, Marks, quantiles, scalar, shrink, square
from app.imaging.outlines import trace
from app.imaging.paper import Contrast, border_of

_LEAST_CONTRAST = 40  # grey levels


def crop_contrast(grey: Raster) -> Contrast | None:
    """For one mark that spans the picture, with nothing else on its paper."""
    small = shrink(grey, 160)
    bright = cv2.threshold(small, 0, 255, cv2.THRESH_OTSU)[1]
    tones = {True: bright, False: cv2.bitwise_not(bright)}
    spanning = [is_light for is_light, mask in tones.items() if _is_one_spanning_line(mask)]
    if not spanning:
        return None
    is_light = min(spanning, key=lambda is_light: border_of(tones[is_light]).mean())
    mask, levels = tones[is_light], small if is_light else cv2.bitwise_not(small)
    soft_edge = 1 + min(max(mask.shape) // 50, 4)  # pixels
    clear = cv2.bitwise_not(cv2.dilate(mask, square(2 * soft_edge + 1)))
    if cv2.countNonZero(clear) < 0.01 * clear.size:
        return None
    low, paper, high = quantiles(levels, 0.002, 0.5, 0.998, mask=clear)
    usual, boldest = quantiles(levels, 0.7, 0.998, mask=mask)
    strength = usual - paper
    # A third tone on either side may be the digit, and the mark a shadow that lies across it.
    if strength < max(_LEAST_CONTRAST, 4 * max(high - paper, paper - low, boldest - usual)):
        return None
    pixels = cv2.subtract(grey if is_light else cv2.bitwise_not(grey), scalar(paper))
    return Contrast(pixels, max(high - paper, strength / 6))


def _is_one_spanning_line(mask: Raster) -> bool:
    box, (height, width) = Box(*cv2.boundingRect(mask)), mask.shape
    spans = box.size > 0.8 * max(mask.shape) and box.height > 0.8 * height
    if not (spans and box.left <= width // 2 < box.right):
        return False
    # A one may fill its picture almost solidly.
    is_a_one = height > 2 * width and mask[:, width // 2].mean() > 0.7 * 255
    if not is_a_one and (_follows_the_border(mask) or _is_a_box_or_shadow(mask, box.size)):
        return False
    main, *rest = Marks(mask).all
    return (
        main.box.size > 0.95 * box.size
        and main.area > 19 * sum(mark.area for mark in rest)
        and all(mark.box.size <= box.size / 5 for mark in rest)
    )


def _follows_the_border(mask: Raster) -> bool:
    """As the edges of a page do. A seven does for a short way, and a bold digit for longer."""
    height, width = mask.shape
    inner = mask[Box(width // 6, height // 6, 2 * width // 3, 2 * height // 3).slices]
    reaches_in = cv2.countNonZero(inner) > 0.1 * cv2.countNonZero(mask)
    return bool(border_of(mask).mean() > (0.55 if reaches_in else 0.3) * 255)


def _is_a_box_or_shadow(mask: Raster, size: int) -> bool:
    outlines = trace(mask)
    outline = max(outlines, key=cv2.contourArea)
    width, height = cv2.minAreaRect(outline)[1]
    if min(width, height) > size / 4 and cv2.contourArea(outline) > 0.88 * width * height:
        return True
    hull = cv2.contourArea(cv2.convexHull(outline))
    is_solid = len(outlines) == 1 and cv2.countNonZero(mask) > 0.88 * hull
    padded = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    thickest = 2 * cv2.minMaxLoc(cv2.distanceTransform(padded, cv2.DIST_L2, 3))[1]
    _, _, across, down = cv2.boundingRect(outline)
    is_tight = across > 0.85 * mask.shape[1] and down > 0.85 * mask.shape[0]
    return thickest > (0.5 if is_tight and not is_solid else 0.18) * size
