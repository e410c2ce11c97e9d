"""The one digit in a picture's ink: which marks are part of it, and whether to trust that."""

from typing import NamedTuple

import cv2
import numpy as np

from app.arrays import Pixels
from app.errors import NoDigitError, SeveralDigitsError
from app.imaging.marks import INKED, Box, Mark, Marks, above, disc, square, stroke_width


class Digit(NamedTuple):
    ink: Pixels  # its own marks alone
    box: Box  # where it is in the picture
    pen: float  # the width of its strokes
    doubtful: bool


def find_digit(ink: Pixels) -> Digit:
    """Raises SeveralDigitsError if there are clearly more, and NoDigitError if clearly none."""
    marks = Marks(above(ink, INKED))
    if not marks.all:
        raise _no_digit()
    main = marks.most_like_writing(ink)
    pen = stroke_width(marks.mask(main))
    parts, box = _gather(marks, main, pen)
    others = [mark for mark in marks.all if mark not in parts]
    margin = box.grown(1 + round(pen / 2), ink.shape)
    mask = np.zeros((margin.height, margin.width), np.uint8)
    for part in parts:
        mask |= marks.mask(part, margin)
    rivals = [mark for mark in others if _is_rival(mark, box, pen, marks, ink)]
    if any(_is_next_digit(mark, box, ink.shape) for mark in rivals) or (
        box.width > 2.2 * box.height > 12 * pen
    ):
        raise SeveralDigitsError(
            "The image holds several digits. Send it to POST /read (`digits read`), "
            "or crop it to one digit."
        )
    area = sum(part.area for part in parts)
    if box.width > 3 * box.height:
        raise _no_digit()
    own = cv2.bitwise_and(ink[margin.slices], cv2.dilate(mask, square(2 * round(pen / 2) + 3)))
    doubtful = (
        any(not mark.box.sides_touched(ink.shape) for mark in rivals)
        or box.width > 1.5 * box.height
        or sum(part.box.height > 0.8 * box.height for part in parts) > 1
        or _could_be_an_edge(box, ink.shape)
        or cv2.minMaxLoc(own)[1] < 250  # barely there
        or _is_tangled(mask, box, pen, area)
        or sum(mark.area for mark in others if mark.box.size > box.size / 5) > 2 * area
    )
    return Digit(own, box, pen if len(parts) == 1 else stroke_width(own), doubtful)


def _gather(marks: Marks, main: Mark, pen: float) -> tuple[list[Mark], Box]:
    """Add to the main mark the strokes that the pen lifted for, and the pieces where it skipped."""
    parts, box = [main], main.box
    waiting = [mark for mark in marks.all if mark is not main]
    for _ in range(6):
        reach = box.grown(round(0.4 * box.size) + 2, marks.labels.shape)
        near = [mark for mark in waiting if _overlap(mark.box, reach)]
        if not near:
            break
        labels = marks.labels[reach.slices]
        is_part = np.zeros(labels.max() + 1 + max(part.label for part in parts), bool)
        is_part[[part.label for part in parts]] = True
        distances = cv2.distanceTransform((~is_part[labels]).view(np.uint8), cv2.DIST_L2, 3)
        inked = labels > 0
        gaps = np.full(max(len(is_part), 1 + max(mark.label for mark in near)), np.inf, np.float32)
        np.minimum.at(gaps, labels[inked], distances[inked])
        joined = [
            mark for mark in near if _belongs(mark, gaps[mark.label], box, pen, marks.labels.shape)
        ]
        if not joined:
            break
        for mark in joined:
            parts.append(mark)
            waiting.remove(mark)
            box = box.union(mark.box)
    return parts, box


def _belongs(mark: Mark, gap: float, digit: Box, pen: float, shape: tuple[int, ...]) -> bool:
    box, whole = mark.box, digit.union(mark.box)
    shared = min(box.right, digit.right) - max(box.left, digit.left)  # columns
    if min(box.height, digit.height) > 0.65 * whole.height and shared < 0.4 * min(
        box.width, digit.width
    ):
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


def _is_rival(mark: Mark, digit: Box, pen: float, marks: Marks, ink: Pixels) -> bool:
    """Whether a mark that is not part of the digit could be another."""
    box = mark.box
    if box.height < 0.5 * digit.height or box.width > 3 * box.height or box.size < 4 * pen:
        return False
    mask = marks.mask(mark)
    return pen / 3.5 < stroke_width(mask) < 3.5 * pen and cv2.mean(ink[box.slices], mask)[0] > 170


def _is_next_digit(mark: Mark, digit: Box, shape: tuple[int, ...]) -> bool:
    box = mark.box
    shared = min(box.bottom, digit.bottom) - max(box.top, digit.top)  # rows
    is_cut = box.left == 0 or box.right == shape[1]
    is_level = shared > 0.6 * max(box.height, digit.height)
    return is_level and (not is_cut or box.width > max(0.8 * digit.width, 0.4 * box.height))


def _could_be_an_edge(box: Box, shape: tuple[int, ...]) -> bool:
    """Whether a one lies so close along the picture's side that it may be the page's."""
    return (
        box.height > 5 * box.width
        and 6 * box.width < shape[1]
        and box.left * (shape[1] - box.right) == 0
    )


def _is_tangled(mask: Pixels, box: Box, pen: float, area: int) -> bool:
    """More line, or more loops, than any digit takes."""
    if area / pen < 3 * box.size:
        return False
    smooth = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, disc(max(1, box.size // 40)))
    outlines, family = cv2.findContours(smooth, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    loops = sum(
        parent >= 0 and cv2.contourArea(outline) > (box.size / 14) ** 2
        for outline, parent in zip(outlines, family[0, :, 3], strict=True)
    )
    length = (
        sum(cv2.arcLength(cv2.approxPolyDP(o, box.size / 40, True), True) for o in outlines) / 2
    )
    return bool(loops > 3 or length > 4.4 * box.size)


def _no_digit() -> NoDigitError:
    return NoDigitError(
        "The marks in the image do not look like a digit. Send a picture of one handwritten digit."
    )
