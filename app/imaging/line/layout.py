"""The one line of writing in a picture's ink: found, levelled, stood upright and scaled."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from app.arrays import Pixels
from app.errors import NoDigitError, SeveralLinesError, TooLargeError
from app.imaging.marks import INKED, stroke_width

HEIGHT = 40  # of a typical digit in a Line, in pixels
MAX_LENGTH = 120  # of a line, in digit heights

_MAX_BLOTS = 2_000  # only the largest are looked at
_TALL = 0.55  # of the typical height: blots that could be a digit by themselves
_THINNEST_STROKE = 2.5  # pixels of a Line; anything finer would break up when resampled
_SLANTS = np.linspace(-0.4, 1, 15)  # columns to the right for each row up


class Line(NamedTuple):
    ink: Pixels
    to_picture: NDArray[np.float64]  # [2, 3], affine
    specks: list[float]  # the areas of blots that were left out, in pixels of this ink
    doubtful: bool  # something large was left out


class _Blot(NamedTuple):
    """Connected ink."""

    left: int
    top: int
    width: int
    height: int
    area: int
    label: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height


def find_line(ink: Pixels) -> Line:
    """Raises SeveralLinesError if there is more than one, and TooLargeError if it is too long."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats((ink >= INKED).view(np.uint8))
    largest = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:_MAX_BLOTS]
    blots = sorted(map(_Blot._make, np.column_stack([stats[largest], largest]).tolist()))
    if not blots:
        raise NoDigitError("The image is blank. Send a picture of a handwritten number.")
    height = _typical_height(blots)
    row = _only_row([blot for blot in blots if blot.height >= _TALL * height], ink.shape[0])
    height = _typical_height(row)
    belongs = _near(blots, row, height)
    members = [blot for blot, near in zip(blots, belongs, strict=True) if near]
    strays = [blot for blot, near in zip(blots, belongs, strict=True) if not near]

    left, right = min(blot.left for blot in members), max(blot.right for blot in members)
    if right - left > MAX_LENGTH * height:
        raise TooLargeError(
            f"The line is {(right - left) // height:,} times as long as its writing is high, and "
            f"the limit is {MAX_LENGTH}. Send it in shorter parts."
        )
    top, bottom = min(blot.top for blot in members), max(blot.bottom for blot in members)
    left, top = max(left - 2, 0), max(top - 2, 0)
    window = np.s_[top : bottom + 2, left : right + 2]
    kept = np.zeros(count, np.uint8)
    kept[[blot.label for blot in members]] = 1
    writing = ink[window] * cv2.dilate(kept[labels[window]], np.ones((3, 3), np.uint8))

    upright, to_window = _stand_up(writing, height, _tilt(row, height))
    to_window[:, 2] += left, top
    specks = [blot.area * (HEIGHT / height) ** 2 for blot in strays]
    doubtful = any(blot.height > _TALL * height for blot in strays)
    return Line(upright, to_window, specks, doubtful)


def _typical_height(blots: list[_Blot]) -> int:
    """The median height, with weights that leave specks, dashes and underlines little say."""
    heights = np.array(sorted((blot.height, blot.area) for blot in blots))
    weights = np.cumsum(heights[:, 0] * np.sqrt(heights[:, 1]))
    return int(heights[np.searchsorted(weights, weights[-1] / 2), 0])


def _only_row(tall: list[_Blot], picture_height: int) -> list[_Blot]:
    """Chain blots from left to right, which follows a line that climbs or sags."""
    rows: list[list[_Blot]] = []
    for blot in tall:
        shares = [max(_shared_height(blot, other) for other in row[-3:]) for row in rows]
        if shares and max(shares) > 0.25:
            rows[shares.index(max(shares))].append(blot)
        elif len(rows) < 50:
            rows.append([blot])
    main = max(rows, key=lambda row: sum(blot.area for blot in row))
    for row in rows:
        # A tight crop often catches the edge of the writing above or below.
        clipped = all(blot.top == 0 or blot.bottom == picture_height for blot in row)
        slight = sum(blot.area for blot in row) < sum(blot.area for blot in main) / 3
        attached = len(row) == 1 and any(_shared_height(row[0], blot) > 0 for blot in main)
        if row is not main and not (slight and clipped) and not attached:
            raise SeveralLinesError(
                "The image holds more than one line of writing. Crop it to one line, and send "
                "each line by itself."
            )
    return main


def _shared_height(one: _Blot, other: _Blot) -> float:
    shared = min(one.bottom, other.bottom) - max(one.top, other.top)
    return shared / min(one.height, other.height)


def _near(blots: list[_Blot], row: list[_Blot], height: int) -> list[bool]:
    """Which blots are close enough to the row to be a digit's part or a separator."""
    left, top, width, tall = np.array(blots).T[:4, :, None]
    row_left, row_top, row_width, row_tall = np.array(row[: 4 * MAX_LENGTH]).T[:4]
    across = np.maximum(left - row_left - row_width, row_left - left - width)
    down = np.maximum(top - row_top - row_tall, row_top - top - tall)
    near: list[bool] = ((across < 1.5 * height) & (down < 0.25 * height)).any(axis=1).tolist()
    return near


def _tilt(row: list[_Blot], height: int) -> float:
    """The line's angle in radians, as far as its tops and its feet agree on one."""
    if len(row) < 3 or row[-1].right - row[0].left < 2 * height:
        return 0
    left, top, width, tall = np.array(row, float).T[:4]
    x = left + width / 2
    x -= x.mean()
    # The second term holds a short line level: its digits merely sit at different heights.
    slopes = [x @ y / (x @ x + height**2) for y in (top, top + tall)]
    slope = float(np.median([0, *slopes]))
    return math.atan(slope) if abs(slope) > 0.04 else 0


def _stand_up(ink: Pixels, height: int, tilt: float) -> tuple[Pixels, NDArray[np.float64]]:
    """The ink level, upright and HEIGHT high, and the affine map back to where it was."""
    zoom = HEIGHT / height
    growth = round(_THINNEST_STROKE / zoom - stroke_width(ink))
    if zoom < 1 and growth > 0:
        ink = cv2.dilate(ink, np.ones((growth + 1, growth + 1), np.uint8))
    size = np.maximum(1, np.round(np.multiply(ink.shape[::-1], zoom))).astype(int)
    zooms = size / ink.shape[::-1]
    ink = cv2.resize(ink, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)

    turn = np.array([[math.cos(tilt), math.sin(tilt)], [-math.sin(tilt), math.cos(tilt)]])
    points = np.argwhere(ink >= min(INKED, ink.max()))[:, ::-1] @ turn.T
    shear = np.array([[1, _excess_slant(points)], [0, 1]])
    points = points @ shear.T
    corner = np.floor(points.min(axis=0)) - 3
    forward = np.column_stack([shear @ turn, -corner])
    upright = cv2.warpAffine(ink, forward, (points.max(axis=0) - corner + 4).astype(int))
    back = np.asarray(cv2.invertAffineTransform(forward), np.float64)
    back[:, 2] += 0.5  # from a pixel's index to its centre
    return upright, back / zooms[:, None]


def _excess_slant(points: NDArray[np.float64]) -> float:
    """How much more the writing leans than the model is used to. Upright ink piles up in columns."""
    x, y = points[::3].T
    columns = x + _SLANTS[:, None] * y
    columns = (columns - columns.min()).astype(int)
    piles = [np.square(np.bincount(sheared)).sum() for sheared in columns]
    slant = float(_SLANTS[np.argmax(piles)])
    return slant - min(max(slant, -0.1), 0.2)
