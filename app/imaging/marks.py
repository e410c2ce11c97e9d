"""Connected pieces of ink, and their measurements."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from app.imaging import Raster
from app.imaging.outlines import stroke_length, trace

INKED = 100  # ink stronger than this is part of a stroke; weaker ink is a stroke's soft edge


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.left + self.width

    @property
    def bottom(self) -> int:
        return self.top + self.height

    @property
    def size(self) -> int:
        return max(self.width, self.height)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def union(self, other: "Box") -> "Box":
        left, top = min(self.left, other.left), min(self.top, other.top)
        right, bottom = max(self.right, other.right), max(self.bottom, other.bottom)
        return Box(left, top, right - left, bottom - top)

    def grown(self, margin: int, shape: tuple[int, ...]) -> "Box":
        """With a margin on each side, as far as a picture of this shape allows."""
        left, top = max(self.left - margin, 0), max(self.top - margin, 0)
        right, bottom = min(self.right + margin, shape[1]), min(self.bottom + margin, shape[0])
        return Box(left, top, right - left, bottom - top)

    def sides_touched(self, shape: tuple[int, ...]) -> int:
        return (
            (not self.left) + (not self.top) + (self.right == shape[1]) + (self.bottom == shape[0])
        )


class Mark(NamedTuple):
    label: int
    box: Box
    area: int


class Marks:
    """The connected pieces of a mask, largest first."""

    _MOST = 200  # any beyond these are specks

    def __init__(self, mask: Raster) -> None:
        used = Box(*cv2.boundingRect(mask))
        self.labels = np.zeros(mask.shape, np.int32)
        self.all: list[Mark] = []
        if not used.width:
            return
        _, self.labels[used.slices], stats, _ = cv2.connectedComponentsWithStats(mask[used.slices])
        stats[:, :2] += used[:2]
        order = 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[: self._MOST]
        self.all = [
            Mark(label, Box(*row[:4]), row[4])
            for label, row in zip(order.tolist(), stats[order].tolist(), strict=True)
        ]

    def mask(self, mark: Mark, within: Box | None = None) -> Raster:
        is_mark: Raster = self.labels[(within or mark.box).slices] == mark.label
        return is_mark.view(np.uint8) * 255

    def mask_of(self, marks: Sequence[Mark], within: Box | None = None) -> Raster:
        """A mask of several marks, in a box or else in the whole picture."""
        levels = np.zeros(1 + self.labels.max(), np.uint8)
        levels[[mark.label for mark in marks]] = 255
        return levels.take(self.labels[within.slices] if within else self.labels)

    def ranked(self, strength: Raster) -> list[Mark]:
        """The few marks that a person might take for the picture's subject, likeliest first."""
        if len(self.all) < 2:
            return self.all
        longest = sorted(self.all, key=lambda mark: -mark.box.size)[:12]
        return sorted(longest, key=lambda mark: -self._prominence(mark, strength))

    def most_like_writing(self, strength: Raster) -> Mark:
        return self.ranked(strength)[0]

    def _prominence(self, mark: Mark, strength: Raster) -> float:
        box, mask, (height, width) = mark.box, self.mask(mark), strength.shape
        extent = min(box.size, 1.5 * box.height)  # a dash is no digit, however long
        score = extent * math.sqrt(cv2.mean(strength[box.slices], mask)[0])
        score *= min(1, box.size / stroke_width(mask) / 6)  # nor is a blot
        across, down = (box.left + box.right) / width - 1, (box.top + box.bottom) / height - 1
        off_centre = max(abs(across), abs(down))
        score *= 1 - 0.4 * off_centre**2
        is_cut = box.sides_touched(strength.shape) > 0
        if off_centre > 0.6 and box.size > 5 * min(box.width, box.height):  # like a page's edge
            score *= 0.05 if is_cut else 0.4
        elif is_cut:
            breadth, length = sorted(cv2.minAreaRect(cv2.findNonZero(mask))[1])
            is_a_pen = off_centre > 0.45 and length > 7 * breadth  # laid down beside the writing
            score *= 0.15 if is_a_pen else 0.6
        return float(score)


def above(pixels: Raster, level: float) -> Raster:
    """A mask of the pixels brighter than a level."""
    return cv2.threshold(pixels, level, 255, cv2.THRESH_BINARY)[1]


def quantiles(pixels: Raster, *shares: float, mask: Raster | None = None) -> list[int]:
    """The levels below which these shares of the pixels lie."""
    counts = cv2.calcHist([pixels], [0], mask, [256], [0, 256]).cumsum()
    levels: list[int] = counts.searchsorted([share * counts[-1] for share in shares]).tolist()
    return levels


def stroke_width(ink: Raster) -> float:
    """The mean width of the strokes in pixels: their area over their length."""
    mask = above(ink, INKED)
    return cv2.countNonZero(mask) / stroke_length(trace(mask))


def scalar(level: float) -> Raster:
    """One level, in the form that OpenCV's arithmetic takes."""
    return np.full((4, 1), level, np.float64)


def square(side: int) -> Raster:
    return np.ones((side, side), np.uint8)


@lru_cache(maxsize=32)
def disc(radius: int) -> Raster:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def shrink(pixels: Raster, side: int) -> Raster:
    """Halve a picture until its area is at most that of a square with this side."""
    while pixels.shape[0] * pixels.shape[1] > side * side and min(pixels.shape[:2]) >= 16:
        pixels = halve(pixels)
    return pixels


def halve(pixels: Raster) -> Raster:
    even = pixels[: pixels.shape[0] & ~1, : pixels.shape[1] & ~1]
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
