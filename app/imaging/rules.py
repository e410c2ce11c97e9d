"""Long straight lines in a contrast map: finding, measuring and erasing them."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from app.imaging import Raster

SHORTEST = 20  # pixels

_TILT = np.radians(12)  # the most by which a line may miss being level or upright
_WOBBLE = 3  # pixels by which it may stray from straight
_MOST_LINES = 80  # in each direction


@dataclass(frozen=True, eq=False)
class Rule:
    """A straight line. An upright one is described in the transposed picture, as if level."""

    upright: bool
    path: NDArray[np.int32]  # [length, 2] of x and y
    strength: float
    thickness: int

    @property
    def length(self) -> int:
        return len(self.path)

    @property
    def is_thin(self) -> bool:
        return self.length > 12 * self.thickness

    @property
    def ends(self) -> list[list[int]]:
        ends: list[list[int]] = self.path[[0, -1]].tolist()
        return ends

    def view(self, pixels: Raster) -> Raster:
        return pixels.T if self.upright else pixels

    def under(self, labels: NDArray[np.int32]) -> NDArray[np.int32]:
        """What lies along the line in a map of the picture."""
        x, y = self.path.T
        return np.asarray(labels[x, y] if self.upright else labels[y, x])

    def is_no_bolder_than(self, other: "Rule") -> bool:
        return self.strength < 1.3 * other.strength and self.thickness <= other.thickness + 1

    def crosses(self, point: list[int], slack: int) -> bool:
        """Whether this line passes a point of one that runs the other way."""
        level, along = point
        x, y = self.path[min(max(along - self.path[0, 0], 0), self.length - 1)].tolist()
        return bool(max(abs(x - along), abs(y - level)) <= slack + self.thickness)


def trace_rules(contrast: Raster, floor: float, extent: int, *, upright: bool) -> list[Rule]:
    """Find the long, nearly level lines."""
    smooth = cv2.blur(contrast, (5, 3), borderType=cv2.BORDER_CONSTANT)
    padded = cv2.copyMakeBorder(smooth, 1, 1, 0, 0, cv2.BORDER_CONSTANT)
    crests = (smooth >= padded[:-2]) & (smooth > padded[2:]) & (smooth > floor / 2)
    shortest = max(SHORTEST, extent // 3)
    found = cv2.HoughLines(
        crests.view(np.uint8),
        rho=2,
        theta=min(np.radians(1), 3 / min(extent, 1500)),
        threshold=int(0.7 * shortest),
        min_theta=np.pi / 2 - _TILT,
        max_theta=np.pi / 2 + _TILT,
    )
    rules: list[Rule] = []
    taken = np.zeros_like(contrast)
    columns = np.arange(contrast.shape[1])
    for distance, angle in [] if found is None else found.reshape(-1, 2)[: 4 * _MOST_LINES]:
        rows = np.rint((distance - columns * np.cos(angle)) / np.sin(angle)).astype(np.int32)
        if np.count_nonzero(taken[rows.clip(0, len(taken) - 1), columns]) > shortest / 2:
            continue
        if rule := _follow(contrast, rows, floor, shortest, upright):
            cv2.polylines(taken, [rule.path[::4].copy()], False, (255,), rule.thickness + 4)
            rules.append(rule)
    return rules[:_MOST_LINES]


def _follow(
    contrast: Raster, rows: NDArray[np.int32], floor: float, shortest: int, upright: bool
) -> Rule | None:
    """Measure the longest unbroken stretch of ink along a line."""
    height, width = contrast.shape
    reach = min(max(2 * _WOBBLE, max(height, width) // 16), 48)
    across = rows + np.arange(-reach, reach + 1)[:, None]
    inside = (across >= 0) & (across < height)
    strip = contrast[across.clip(0, height - 1), np.arange(width)] * inside  # [2 * reach + 1, W]
    wobble = min(_WOBBLE, 1 + width // 80)
    core = strip[reach - wobble : reach + wobble + 1]
    crest = core.max(axis=0)
    inked = np.flatnonzero(crest > floor)
    run = max(np.split(inked, 1 + np.flatnonzero(np.diff(inked) > 2 + width // 50)), key=len)
    if len(run) < shortest:
        return None
    strength = float(np.median(crest[run]))
    solid = strip[:, run] > strength / 2
    thickness = int(np.median(solid.sum(axis=0) - _beyond_a_gap(solid, reach, wobble)))
    weights = core[:, run].astype(np.float32) ** 2
    centres = rows[run] + np.arange(-wobble, wobble + 1) @ weights / weights.sum(axis=0)
    columns = np.arange(run[0], run[-1] + 1)
    curve = np.polyval(np.polyfit(run, centres, 2), columns)  # pages bend, and so do lenses
    path = np.stack([columns, np.rint(curve).clip(0, height - 1)], axis=1).astype(np.int32)
    return Rule(upright, path, strength, max(thickness, 1))


def _beyond_a_gap(solid: NDArray[np.bool_], middle: int, wobble: int) -> NDArray[np.int64]:
    """How many inked pixels of each column are cut off from the line in the middle."""
    halves = solid[middle + wobble :], solid[middle - wobble :: -1]
    counts = [half.sum(axis=0) - np.logical_and.accumulate(half).sum(axis=0) for half in halves]
    return np.asarray(counts[0] + counts[1])


def erase_rules(contrast: Raster, rules: list[Rule]) -> Raster:
    """Along each line, keep only what is darker or thicker than the line."""
    if rules:
        contrast = contrast.copy()
    for rule in rules:
        reach = rule.thickness // 2 + 3
        rows = slice(max(rule.path[:, 1].min() - 3 * reach, 0), rule.path[:, 1].max() + 3 * reach)
        band = rule.view(contrast)[rows]
        pixels = np.ascontiguousarray(band)
        path = rule.path - (0, rows.start)
        path[[0, -1], 0] += (-reach, reach)
        covered = cv2.polylines(np.zeros_like(pixels), [path], False, (1,), 2 * reach)
        across = np.ones((rule.thickness + 2 | 1, 1), np.uint8)
        thicker = cv2.morphologyEx(
            pixels, cv2.MORPH_OPEN, across, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)
        )
        thicker[thicker < 0.55 * rule.strength] = 0
        np.copyto(band, thicker, where=covered.view(bool) & (pixels < 1.4 * rule.strength + 4))
    return contrast
