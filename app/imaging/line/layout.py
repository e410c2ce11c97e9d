"""The one line of writing in a picture's ink: found, levelled, stood upright and scaled."""

import math
from functools import reduce
from itertools import compress
from statistics import median_low
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from app.errors import NoDigitError, SeveralLinesError, TooLargeError
from app.imaging import Raster
from app.imaging.marks import INKED, Box, Mark, Marks, above, square, stroke_width
from app.imaging.outlines import hole_area, trace

HEIGHT = 40  # of a typical digit in a Line, in pixels
LEGIBLE = 7  # the least height of writing, in the picture's pixels
MAX_DIGITS = 100
MAX_LENGTH = 150  # of a line, in digit heights

_TALL = 0.55  # of the typical height: blots that could be a digit by themselves
_THINNEST_STROKE = 2.5  # pixels of a Line; anything finer would break up when resampled
_SLANTS = np.linspace(-0.4, 1, 15)  # columns to the right for each row up


class Line(NamedTuple):
    ink: Raster
    to_picture: NDArray[np.float64]  # [2, 3], affine
    box: Box  # in the picture
    height: int  # of a typical digit there
    specks: list[float]  # the areas of blots that were left out, in pixels of this ink
    doubtful: bool  # something that may matter was left out


def find_line(ink: Raster) -> Line:
    """Raises SeveralLinesError if there is more than one, and TooLargeError if it is too long."""
    marks = Marks(above(ink, INKED))
    if not marks.all:
        raise no_number()
    height = typical_height(marks.all)
    tall = [mark for mark in marks.all if mark.box.height >= _TALL * height]
    row = _only_row(sorted(tall, key=lambda mark: mark.box), ink.shape)
    height = typical_height(row)
    if height < 4:
        raise no_number()
    near = _near(marks.all, row, height)
    clipped = np.array([mark.box.sides_touched(ink.shape) > 0 for mark in marks.all])
    # A crop round one digit catches bits of its neighbours, which are not its separators.
    clipped &= near & (len(row) == 1 and not row[0].box.sides_touched(ink.shape))
    near &= ~clipped
    members = list(compress(marks.all, near))
    strays = list(compress(marks.all, ~near))

    box = reduce(Box.union, (mark.box for mark in members))
    if box.width > MAX_LENGTH * height or len(row) > MAX_DIGITS:
        raise too_long()
    box = box.grown(2, ink.shape)
    kept = np.isin(marks.labels[box.slices], [mark.label for mark in members], kind="table")
    writing = ink[box.slices] * cv2.dilate(kept.view(np.uint8), square(3))
    writing[_moats(marks, members, height, box)] = 0
    upright, to_picture = _stand_up(writing, height, _tilt(row, height))
    to_picture[:, 2] += box.left, box.top
    specks = [mark.area * (HEIGHT / height) ** 2 for mark in strays]
    doubtful = any(mark.box.height > _TALL * height for mark in strays) or any(
        _shared_height(mark, other) > 0 for mark in compress(marks.all, clipped) for other in row
    )
    return Line(upright, to_picture, box, height, specks, doubtful)


def no_number() -> NoDigitError:
    return NoDigitError(
        "The marks in the image do not look like digits. Send a picture of a handwritten number, "
        f"at least {LEGIBLE} pixels tall."
    )


def too_long() -> TooLargeError:
    return TooLargeError(
        f"The line is too long or too tangled: the limit is {MAX_DIGITS} digits, and a length of "
        f"{MAX_LENGTH} times their height. Crop the image to one number."
    )


def typical_height(marks: list[Mark]) -> int:
    """The median height, with weights that leave specks, dashes and underlines little say."""
    heights, areas = np.array(sorted((mark.box.height, mark.area) for mark in marks)).T
    weights = np.cumsum(heights * np.sqrt(areas))
    return int(heights[np.searchsorted(weights, weights[-1] / 2)])


def _only_row(tall: list[Mark], shape: tuple[int, ...]) -> list[Mark]:
    """Chain marks from left to right, which follows a line that climbs or sags."""
    rows: list[list[Mark]] = []
    for mark in tall:
        shares = [max(_shared_height(mark, other) for other in row[-3:]) for row in rows]
        if shares and max(shares) > 0.25:
            rows[shares.index(max(shares))].append(mark)
        else:
            rows.append([mark])
    main = max(rows, key=_area)
    for row in rows:
        # A tight crop often catches the edge of the writing above or below.
        clipped = all(mark.box.top == 0 or mark.box.bottom == shape[0] for mark in row)
        attached = len(row) == 1 and any(_is_part(row[0], mark) for mark in main)
        if not (row is main or attached or (clipped and _area(row) < _area(main) / 2)):
            raise SeveralLinesError(
                "The image holds more than one line of writing. Crop it, and send each line by "
                "itself."
            )
    return main


def _area(marks: list[Mark]) -> int:
    return sum(mark.area for mark in marks)


def _is_part(mark: Mark, of: Mark) -> bool:
    """Whether a mark above or below another is a loose stroke, not a digit of the next line."""
    return _shared_height(mark, of) > 0 and mark.area < 0.6 * of.area


def _shared_height(one: Mark, other: Mark) -> float:
    shared = min(one.box.bottom, other.box.bottom) - max(one.box.top, other.box.top)
    return shared / min(one.box.height, other.box.height)


def _near(marks: list[Mark], row: list[Mark], height: int) -> NDArray[np.bool_]:
    """Which marks are close enough to the row to be a digit's part or a separator."""
    left, top, width, tall = np.array([mark.box for mark in marks]).T[:, :, None]
    row_left, row_top, row_width, row_tall = np.array([mark.box for mark in row]).T
    across = np.maximum(left - row_left - row_width, row_left - left - width)
    down = np.maximum(top - row_top - row_tall, row_top - top - tall)
    return np.asarray(((across < 1.5 * height) & (down < 0.25 * height)).any(axis=1))


def _moats(marks: Marks, members: list[Mark], height: int, box: Box) -> NDArray[np.bool_]:
    """A margin to clear round each small mark, or shrinking would fuse a point with its digit."""
    moats = np.zeros((box.height, box.width), bool)
    small = [
        mark for mark in members if height / 20 < mark.box.size and mark.box.height < height / 2
    ]
    if height > HEIGHT and 0 < len(small) <= len(members) / 2:  # any more are a dry pen's crumbs
        labels = marks.labels[box.slices]
        own = np.isin(labels, [mark.label for mark in small], kind="table").view(np.uint8)
        near = cv2.dilate(own, square(2 * math.ceil(3 * height / HEIGHT) + 1))
        moats = (near > 0) & (own == 0) & ((labels > 0) | (cv2.dilate(own, square(3)) == 0))
    return moats


def _tilt(row: list[Mark], height: int) -> float:
    """The line's angle in radians, as far as its tops and its feet agree on one."""
    if len(row) < 3:
        return 0
    left, top, width, tall = np.array([mark.box for mark in row], float).T
    x = left + width / 2
    x -= x.mean()
    # The second term holds a short line level: its digits merely sit at different heights.
    slopes = [x @ y / (x @ x + height**2) for y in (top, top + tall)]
    slope = sorted([0, *slopes])[1]
    return math.atan(slope) if abs(slope) > 0.04 else 0


def _stand_up(ink: Raster, height: int, tilt: float) -> tuple[Raster, NDArray[np.float64]]:
    """The ink level, upright and HEIGHT high, and the affine map back to where it was."""
    zoom = HEIGHT / height
    growth = min(round(_THINNEST_STROKE / zoom - stroke_width(ink)), *ink.shape)
    if zoom < 1 and growth > 0:
        ink = cv2.dilate(ink, np.ones((growth + 1, growth + 1), np.uint8))
    size = np.maximum(1, np.round(np.multiply(ink.shape[::-1], zoom))).astype(int)
    zooms = size / ink.shape[::-1]
    ink = cv2.resize(
        ink, size.tolist(), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    )

    turn = np.array([[math.cos(tilt), math.sin(tilt)], [-math.sin(tilt), math.cos(tilt)]])
    points = np.argwhere(ink >= min(INKED, ink.max()))[:, ::-1] @ turn.T
    shear = np.array([[1, _excess_slant(points)], [0, 1]])
    shear[0] /= _excess_width(ink)
    points = points @ shear.T
    corner = np.floor(points.min(axis=0)) - 3
    forward = np.column_stack([shear @ turn, -corner])
    upright = cv2.warpAffine(ink, forward, (points.max(axis=0) - corner + 4).astype(int).tolist())
    back = np.asarray(cv2.invertAffineTransform(forward), np.float64)
    back[:, 2] += 0.5  # from a pixel's index to its centre
    return upright, back / zooms[:, None]


def _excess_width(ink: Raster) -> float:
    """How much more the writing sprawls than the model is used to, going by its larger loops."""
    loops = [
        Box(*cv2.boundingRect(outline))
        for outline in trace(above(ink, INKED))
        if hole_area(outline) > 0.12 * HEIGHT**2
    ]
    if len(loops) < 2:
        return 1
    return min(max(median_low(loop.width / loop.height for loop in loops) / 0.9, 1), 2)


def _excess_slant(points: NDArray[np.float64]) -> float:
    """How much more the writing leans than the model is used to. Upright ink piles up."""
    x, y = points[::3].T
    columns = x + _SLANTS[:, None] * y
    columns = (columns - columns.min()).astype(int)
    piles = [np.square(np.bincount(sheared)).sum() for sheared in columns]
    slant = float(_SLANTS[np.argmax(piles)])
    return slant - min(max(slant, -0.1), 0.2)
