"""The boxes and combs that keep a form's digits apart. Left in, each wall reads as a one."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from app.imaging import Raster
from app.imaging.marks import above, square
from app.imaging.outlines import Outline, hole_area, trace
from app.imaging.rules import SHORTEST, Rule


class _Strip(NamedTuple):
    """A band of the picture, resampled square to a line that may be tilted."""

    pixels: Raster  # [rows, columns]
    places: NDArray[np.float32]  # [rows, columns, 2], the x and y that each came from

    @classmethod
    def along(cls, contrast: Raster, level: float, slope: float, rises: range) -> "_Strip":
        """The rows at these distances above the line y = level + slope * x."""
        x, rise = np.meshgrid(np.arange(contrast.shape[1]), rises)
        places = np.dstack([x + slope * rise, level + slope * x - rise]).astype(np.float32)
        return cls(cv2.remap(contrast, places[..., 0], places[..., 1], cv2.INTER_LINEAR), places)

    def upright(self, column: int, rows: int, strength: float, thickness: int) -> Rule:
        path = np.rint(self.places[:rows, column][::-1, ::-1]).astype(np.int32)
        return Rule(True, path, strength, thickness)

    def level(self, row: int, columns: slice, strength: float, thickness: int) -> Rule:
        return Rule(False, np.rint(self.places[row, columns]).astype(np.int32), strength, thickness)


def box_walls(contrast: Raster, floor: float) -> list[Rule]:
    """The sides of a row of boxes, joined or apart. One box that is whole gives away the rest."""
    holes = _box_holes(above(contrast, floor))
    if not holes:
        return []
    corners = cv2.boxPoints(cv2.minAreaRect(np.concatenate(holes)))
    left, right = np.split(corners[np.argsort(corners[:, 0])], 2)
    (x0, y0), (x1, y1) = left[left[:, 1].argmax()], right[right[:, 1].argmax()]
    slope, height = (y1 - y0) / max(x1 - x0, 1), int(np.ptp(left[:, 1]))
    if abs(slope) > 0.25 or height < SHORTEST / 2:
        return []
    reach = 3 + height // 8
    strip = _Strip.along(contrast, y0 - slope * x0, slope, range(-reach, height + reach))
    across = np.median(strip.pixels[:, max(int(x0), 0) : int(x1) + 1], axis=1)
    sides = []
    for first in (0, len(across) - 2 * reach):
        profile = across[first : first + 2 * reach]
        rows = first + np.flatnonzero(profile >= profile.max() / 2)
        sides.append((round(rows.mean()), float(profile.max()), len(rows)))
    _, strength, thickness = sides[0]
    if thickness > height / 8:
        return []
    inked = cv2.dilate(above(strip.pixels[reach:-reach], 0.4 * strength), np.ones((1, 2), np.uint8))
    posts = _runs(inked.mean(axis=0) > 0.93 * 255)
    if len(posts) < 2:
        return []
    walls = [
        strip.upright(
            (start + end - 1) // 2,
            len(across),
            max(strength, float(np.median(strip.pixels[:, start:end].max(axis=1)))),
            min(end - start, 2 * thickness + 3),  # the walls of two boxes may run together
        )
        for start, end in posts
    ]
    span = slice(posts[0][0], posts[-1][1])
    return walls + [strip.level(row, span, shade, width) for row, shade, width in sides]


def _box_holes(mask: Raster) -> list[Outline]:
    """Rectangular holes of one height with something written inside, as a square zero has not."""
    holes = []
    for outline in trace(mask):
        x, y, width, height = cv2.boundingRect(outline)
        if height < SHORTEST or width < height / 3 or hole_area(outline) <= 0:
            continue
        middle = mask[y + height // 4 : y + 3 * height // 4, x + width // 4 : x + 3 * width // 4]
        sides = cv2.minAreaRect(outline)[1]
        if middle.any() and cv2.contourArea(cv2.convexHull(outline)) > 0.94 * sides[0] * sides[1]:
            holes.append((height, y, outline))
    if not holes:
        return []
    tallest, level, _ = max(holes, key=lambda hole: hole[0])
    return [
        hole for height, y, hole in holes if height > 0.9 * tallest and abs(y - level) < tallest
    ]


def comb_teeth(base: Rule, contrast: Raster) -> list[Rule]:
    """The uprights on a line that are too much alike to be ones."""
    (x0, y0), (x1, y1) = base.ends
    slope = (y1 - y0) / (x1 - x0)
    strip = _Strip.along(contrast, y0 - slope * x0, slope, range(max(y0, y1) + 3))
    heights = cv2.dilate(above(strip.pixels, 0.4 * base.strength), square(2)).argmin(axis=0)
    posts = {
        (start + end - 1) // 2: int(heights[start:end].max())
        for start, end in _runs(heights >= base.thickness + 5)
        if end - start <= base.thickness + 4
    }

    def alike(height: int) -> list[int]:
        return [foot for foot, other in posts.items() if abs(other - height) <= 1 + height / 16]

    height = max(posts.values(), key=lambda height: len(alike(height)), default=0)
    feet = alike(height)
    at_ends = sum(min(foot - x0, x1 - foot) <= base.thickness + 4 for foot in feet)
    if len(feet) + at_ends < 4:
        return []
    feet += [foot for foot in _between(feet, len(heights)) if heights[foot] > 0.8 * height]
    return [strip.upright(foot, height, base.strength, base.thickness) for foot in feet]


def _between(feet: list[int], width: int) -> list[int]:
    """Where else teeth at this pitch would stand, behind a digit."""
    steps = np.diff(feet)
    pitch = steps.sum() / np.round(steps / steps.min()).sum()
    if len(feet) == 2 or pitch < SHORTEST / 2:
        return []
    expected = np.arange(feet[0] % pitch, width - 1, pitch).round().astype(int).tolist()
    return [place for place in expected if min(abs(place - foot) for foot in feet) > 3]


def _runs(flags: NDArray[np.bool_]) -> list[list[int]]:
    """The start and end of each run of true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    runs: list[list[int]] = edges.reshape(-1, 2).tolist()
    return runs
