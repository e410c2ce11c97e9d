"""The one digit in a picture's ink: which marks are part of it, and whether to trust that."""

from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from app.errors import NoDigitError, SeveralDigitsError
from app.imaging import Raster
from app.imaging.marks import INKED, Box, Mark, Marks, above, disc, square, stroke_width
from app.imaging.outlines import hole_area, stroke_length, trace


class Digit(NamedTuple):
    ink: Raster  # its own marks alone
    box: Box  # where it is in the picture
    pen: float  # the width of its strokes
    doubtful: bool


def find_digit(ink: Raster) -> Digit:
    """Raises SeveralDigitsError if there are clearly more, and NoDigitError if clearly none."""
    marks = Marks(above(ink, INKED))
    if not marks.all:
        raise _no_digit()
    if len(marks.all) >= 10 and (joined := _join_the_dots(ink, marks)) is not None:
        ink, marks = joined, Marks(above(joined, INKED))
    main = marks.most_like_writing(ink)
    if enclosed := _enclosed(main, marks):
        marks.all.remove(main)
        main = enclosed
    marks.all = _without_speckle(marks.all, main, ink.shape)
    pen = stroke_width(marks.mask(main))
    parts, box = _gather(marks, main, pen)
    others = [mark for mark in marks.all if mark not in parts]
    rivals = [mark.box for mark in others if _is_rival(mark, box, pen, marks, ink)]
    is_a_row = box.width > 2.2 * box.height and box.height > 5.5 * pen
    if is_a_row or any(_is_next_digit(rival, box, ink.shape) for rival in rivals):
        raise SeveralDigitsError(
            "The image holds several digits. Send it to POST /read (`digits read`), "
            "or crop it to one digit."
        )
    if box.width > 3 * box.height:
        raise _no_digit()

    margin = box.grown(1 + round(pen / 2), ink.shape)
    mask = marks.mask_of(parts, margin)
    own = cv2.bitwise_and(ink[margin.slices], cv2.dilate(mask, square(2 * round(pen / 2) + 3)))
    area = sum(part.area for part in parts)
    around = box.grown(3 * box.size // 4, ink.shape)
    neighbours = [mark for mark in others if _overlap(mark.box, around)]
    clutter = sum(mark.area for mark in neighbours if mark.box.size > box.size / 5)
    may_be_two = (
        box.width > 1.5 * box.height
        or sum(part.box.height > 0.8 * box.height for part in parts) > 1
        or any(not rival.sides_touched(ink.shape) for rival in rivals)
    )
    may_be_none = (
        clutter > 2 * area
        or cv2.minMaxLoc(own)[1] < 250  # barely clear of the paper's grain
        or _could_be_an_edge(mask, box, ink.shape)
        or _is_tangled(mask, box, pen, area)
    )
    return Digit(own, box, pen if len(parts) == 1 else stroke_width(own), may_be_two or may_be_none)


def _join_the_dots(ink: Raster, marks: Marks) -> Raster | None:
    """Fatten ink that is all crumbs, from a dry pen or a quick mouse, until it is one mark."""
    if marks.all[0].area > 0.4 * sum(mark.area for mark in marks.all):
        return None
    size = Box(*cv2.boundingRect(marks.mask_of(marks.all))).size
    for radius in sorted({min(max(1, size // share), 16) for share in (60, 35, 22, 16)}):
        fattened = cv2.dilate(ink, disc(radius))
        joined = Marks(above(fattened, INKED)).all
        largest = joined[0]
        if largest.area > 0.85 * sum(mark.area for mark in joined):
            is_speckle = len(marks.all) > 150 and largest.box.sides_touched(ink.shape) > 1
            return None if is_speckle or largest.box.width >= 1.5 * largest.box.height else fattened
    return None


def _enclosed(ring: Mark, marks: Marks) -> Mark | None:
    """The digit inside a mark, if that mark is a circle or a box drawn round it."""
    for mark in marks.all:
        box = mark.box
        if mark is ring or ring.box.union(box) != ring.box or box.height < 0.3 * ring.box.height:
            continue
        outline = trace(marks.mask(ring), holes=False)[0]
        is_closed = cv2.contourArea(outline) > 0.65 * ring.box.width * ring.box.height
        if is_closed and ring.box.width > 0.7 * ring.box.height:  # a zero is narrower
            return mark
    return None


def _without_speckle(marks: list[Mark], main: Mark, shape: tuple[int, ...]) -> list[Mark]:
    """Where specks are everywhere, as thresholding leaves them, those by the digit are not its."""
    around = main.box.grown(main.box.size // 6, shape)
    areas = [mark.area for mark in marks if not _overlap(mark.box, around)]  # largest first
    if len(areas) < 25:
        return marks
    largest_speck = min(2 * areas[len(areas) // 10], main.area / 20)
    return [mark for mark in marks if mark.area > largest_speck]


def _gather(marks: Marks, main: Mark, pen: float) -> tuple[list[Mark], Box]:
    """Add to the main mark the strokes that the pen lifted for, and the pieces where it skipped."""
    parts, box, shape = [main], main.box, marks.labels.shape
    for _ in range(6):
        reach = box.grown(round(0.4 * box.size) + 2, shape)
        near = [mark for mark in marks.all if _overlap(mark.box, reach) and mark not in parts]
        if not near:
            break
        distances = cv2.distanceTransform(~marks.mask_of(parts, reach), cv2.DIST_L2, 3)
        labels = marks.labels[reach.slices]
        gaps = np.full(1 + marks.labels.max(), np.inf, np.float32)  # each mark's nearest approach
        np.minimum.at(gaps, labels[labels > 0], distances[labels > 0])
        joined = [mark for mark in near if _belongs(mark, gaps[mark.label], box, pen, shape)]
        if not joined:
            break
        parts += joined
        box = reduce(Box.union, [mark.box for mark in joined], box)
    return parts, box


def _belongs(mark: Mark, gap: float, digit: Box, pen: float, shape: tuple[int, ...]) -> bool:
    box, whole = mark.box, digit.union(mark.box)
    shared = min(box.right, digit.right) - max(box.left, digit.left)  # columns
    are_both_tall = min(box.height, digit.height) > 0.65 * whole.height
    if are_both_tall and shared < 0.4 * min(box.width, digit.width):
        # Side by side and both tall: two digits, unless they all but touch and are narrow together.
        return gap < 0.1 * whole.height and whole.width < 1.2 * whole.height
    if box.size < max(2.5 * pen, 0.12 * digit.size):  # a speck, a full stop, or a dry pen's crumb
        is_stop = box.top > digit.top + 0.6 * digit.height and box.right > digit.right
        if is_stop and mark.area > 0.6 * pen**2 and pen > digit.size / 16:
            return False
        return gap <= max(2.3, 0.06 * digit.size) or (
            box.size > 1.5 * pen and gap < 0.15 * digit.size
        )
    is_flag = box.width > 2 * box.height and box.bottom < digit.top + 0.35 * digit.height
    if is_flag and digit.left < box.left and box.top > 0:  # of a five, often written well apart
        return gap < 0.4 * digit.size and whole.width < 2.2 * whole.height
    if box.sides_touched(shape) > digit.sides_touched(shape) and gap > max(2.3, 0.08 * digit.size):
        return False  # the edge of a neighbour, cut by the crop
    if whole.width > 1.4 * whole.height and whole.width > digit.width:
        return gap < 0.08 * whole.size
    return gap < (0.3 if shared > 0 else 0.2) * digit.size


def _overlap(one: Box, other: Box) -> bool:
    return (
        one.left < other.right
        and other.left < one.right
        and one.top < other.bottom
        and other.top < one.bottom
    )


def _is_rival(mark: Mark, digit: Box, pen: float, marks: Marks, ink: Raster) -> bool:
    """Whether a mark that is not part of the digit could be another."""
    box = mark.box
    if box.height < 0.5 * digit.height or box.width > 3 * box.height or box.size < 4 * pen:
        return False
    mask = marks.mask(mark)
    return pen / 3.5 < stroke_width(mask) < 3.5 * pen and cv2.mean(ink[box.slices], mask)[0] > 170


def _is_next_digit(box: Box, digit: Box, shape: tuple[int, ...]) -> bool:
    shared = min(box.bottom, digit.bottom) - max(box.top, digit.top)  # rows
    is_cut = box.left == 0 or box.right == shape[1]
    is_level = shared > 0.6 * max(box.height, digit.height)
    return is_level and (not is_cut or box.width > max(0.8 * digit.width, 0.4 * box.height))


def _could_be_an_edge(mask: Raster, box: Box, shape: tuple[int, ...]) -> bool:
    """Whether ink follows the picture's border so closely that it may be a page's or a window's."""
    if not box.sides_touched(shape):
        return False
    if box.size > 0.8 * max(shape) and min(box.width, box.height) > 40:
        inner = mask[box.height // 8 : -box.height // 8, box.width // 8 : -box.width // 8]
        return cv2.countNonZero(inner) < 0.05 * cv2.countNonZero(mask)
    is_at_a_side = box.left == 0 or box.right == shape[1]
    return is_at_a_side and box.height > 5 * box.width and shape[1] > 6 * box.width


def _is_tangled(mask: Raster, box: Box, pen: float, area: int) -> bool:
    """More line, or more loops, than any digit takes."""
    if area / pen < 3 * box.size:
        return False
    smooth = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disc(min(max(1, box.size // 40), 8)))
    outlines = trace(smooth)
    loops = sum(hole_area(outline) > (box.size / 14) ** 2 for outline in outlines)
    length = stroke_length([cv2.approxPolyDP(line, box.size / 40, True) for line in outlines])
    return bool(loops > 3 or length > 4.4 * box.size)


def _no_digit() -> NoDigitError:
    return NoDigitError(
        "The marks in the image do not look like a digit. Send a picture of one handwritten digit."
    )
