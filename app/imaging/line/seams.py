"""Where touching digits might part: paths from top to bottom that cross little ink."""

from itertools import accumulate, pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from app.arrays import Floats, Pixels
from app.imaging.line.layout import HEIGHT

_SPACING = round(0.2 * HEIGHT)  # the least between two seams, at half height
_MARGIN = round(0.16 * HEIGHT)  # the least between a seam and the shape's side
_INSIDE = 0.35  # the cost of paper with ink above and below it; ink costs 1
_LOOP = 0.7  # the cost of paper inside a closed loop
_SIDESTEP = 0.8  # the cost of moving one column


def find_seams(shapes: list[Pixels]) -> list[NDArray[np.intp]]:
    """For each shape [H, W] of zeros and ones, seams [S, H]: a column for each row, left to right.

    The shapes have the same height, and are searched side by side in one pass.
    """
    if not shapes:
        return []
    strip = np.hstack([np.pad(shape, ((0, 0), (1, 1))) for shape in shapes])
    inside = np.maximum.accumulate(strip) & np.maximum.accumulate(strip[::-1])[::-1]
    regions = cv2.connectedComponents(np.pad(1 - strip, 1, constant_values=1), connectivity=4)[1]
    costs = np.select([strip > 0, regions[1:-1, 1:-1] > 1, inside > 0], [1, _LOOP, _INSIDE]).astype(
        np.float32
    )
    starts = list(accumulate((shape.shape[1] + 2 for shape in shapes), initial=1))[:-1]
    for start, shape in zip(starts, shapes, strict=True):
        costs[:, [start - 1, start + shape.shape[1]]] = np.inf
    downward, upward = _cheapest(costs), _cheapest(costs[::-1])[::-1]

    anchors = []  # row and column
    counts = []
    for start, shape in zip(starts, shapes, strict=True):
        rows = np.flatnonzero(shape.any(axis=1))
        middle = (rows[0] + rows[-1]) // 2
        span = np.s_[middle, start + _MARGIN : start + shape.shape[1] - _MARGIN]
        columns = _spaced_minima(downward[span] + upward[span] - costs[span])
        anchors += [(middle, start + _MARGIN + column) for column in columns]
        counts.append(len(columns))
    seams = np.array(
        [
            [
                *_trace(downward[:row][::-1], column)[::-1],
                column,
                *_trace(upward[row + 1 :], column),
            ]
            for row, column in anchors
        ]
    )
    groups = np.split(seams, np.cumsum(counts)[:-1])
    return [np.maximum.accumulate(group - at) for group, at in zip(groups, starts, strict=True)]


def _cheapest(costs: Floats) -> Floats:
    """The least cost of reaching each pixel from the first row."""
    totals = costs.copy()
    for above, row in pairwise(totals):
        row[1:-1] += np.minimum(above[1:-1], np.minimum(above[:-2], above[2:]) + _SIDESTEP)
    return totals


def _trace(totals: Floats, column: int) -> list[int]:
    path = []
    for row in range(len(totals)):
        left, ahead, right = totals[row, column - 1 : column + 2].tolist()
        if min(left, right) + _SIDESTEP < ahead:
            column += -1 if left < right else 1
        path.append(column)
    return path


def _spaced_minima(costs: Floats) -> list[int]:
    chosen: list[int] = []
    free = np.ones(len(costs), bool)
    walled = np.pad(costs, 1)
    is_slope = (costs > walled[:-2]) | (costs > walled[2:])
    for column in np.lexsort((costs, is_slope)).tolist():  # valleys first, then whatever fills in
        if free[column]:
            chosen.append(column)
            free[max(column - _SPACING + 1, 0) : column + _SPACING] = False
    return sorted(chosen)
