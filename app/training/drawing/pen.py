"""From a few points to a framed picture of a pen's or a mouse's trace."""

from collections.abc import Sequence
from functools import cache
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from app.arrays import Pixels
from app.imaging.framing import fit_and_centre

Path: TypeAlias = NDArray[np.float64]  # [points, 2]: x to the right, y downwards

_SAMPLES = 6  # between two points of a curve
_SIDE = 60  # pixels: the drawing's longer side, three times what framing leaves of it
_SUBPIXEL_BITS = 4


def curve(points: Path) -> Path:
    """A Catmull-Rom spline through the points."""
    return _spline_weights(len(points)) @ points


def ink(paths: Sequence[Path], thickness: float, random: np.random.Generator) -> Pixels:
    """Draw the paths, bright on black. `thickness` is a share of the drawing's longer side."""
    points = np.concatenate(paths)
    low, extent = points.min(axis=0), np.ptp(points, axis=0)
    scale = _SIDE / max(extent.max(), 1e-6)
    pen = max(2, round(thickness * _SIDE))
    margin = pen + 2
    width, height = (extent * scale).astype(int) + 2 * margin
    canvas = np.zeros((height, width), np.uint8)
    fixed = [
        (((path - low) * scale + margin) * 2**_SUBPIXEL_BITS).astype(np.int32) for path in paths
    ]
    cv2.polylines(canvas, fixed, False, (255,), pen, cv2.LINE_8, _SUBPIXEL_BITS)
    if random.random() < 0.25:  # a pen that presses unevenly, or skips
        coarse = random.uniform(0.35, 1.5, (6, 6))
        pressure = cv2.resize(coarse, (int(width), int(height)), interpolation=cv2.INTER_LINEAR)
        canvas = (canvas * np.minimum(pressure / pressure[canvas > 0].max() * 1.4, 1)).astype(
            np.uint8
        )
    return canvas


def frame(picture: Pixels) -> Pixels:
    """Frame ink as MNIST does, as one row of 784 pixels."""
    return fit_and_centre(picture).ravel()


def random_thickness(random: np.random.Generator) -> float:
    """Around MNIST's own, which is an eighth of a digit's height."""
    return random.triangular(0.04, 0.11, 0.19)


@cache
def _spline_weights(count: int) -> Path:
    """[samples, count]: each sample of the curve is a fixed mixture of the points."""
    knots = np.eye(count)
    slopes = np.gradient(knots, axis=0) if count > 1 else knots * 0
    t = np.linspace(0, 1, _SAMPLES, endpoint=False)[:, None]
    spans = [
        (1 + 2 * t) * (1 - t) ** 2 * knots[i]
        + t * (1 - t) ** 2 * slopes[i]
        + t**2 * (3 - 2 * t) * knots[i + 1]
        + t**2 * (t - 1) * slopes[i + 1]
        for i in range(count - 1)
    ]
    return np.concatenate([*spans, knots[-1:]])
