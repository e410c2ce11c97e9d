"""What stands out from the paper, whatever its colour and however it is lit."""

from typing import NamedTuple

import cv2
import numpy as np

from app.arrays import Pixels
from app.imaging.marks import above, quantiles, shrink, square

_FLAT_WITHIN = 3  # grey levels
_FAINTEST = 8  # grey levels: below this, even on a spotless background, nothing is ink


class Contrast(NamedTuple):
    pixels: Pixels  # [H, W], zero on paper
    floor: float  # the paper's own grain and noise reach this high
    flat: bool = False  # the paper is one even colour, as on a canvas or a clean scan


def to_grey(pixels: Pixels) -> Pixels:
    """Brightness, unless one colour channel shows much more: yellow on white, red on green."""
    if pixels.ndim == 2:
        return pixels
    small = shrink(pixels, 128)
    around = cv2.blur(small, (15, 15))
    brightness = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.cvtColor(around, cv2.COLOR_RGB2GRAY)
    shown = [channel.max() for channel in cv2.split(cv2.absdiff(small, around))]
    if max(shown) > 2 * cv2.norm(*brightness, cv2.NORM_INF) + _FLAT_WITHIN:
        return cv2.extractChannel(pixels, int(np.argmax(shown)))
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def flat_contrast(grey: Pixels) -> Contrast | None:
    """The short way, for a picture whose whole border is one colour."""
    border = _border(grey)
    darkest, brightest, _, _ = cv2.minMaxLoc(border)
    if brightest - darkest > _FLAT_WITHIN:
        return None
    least, most, _, _ = cv2.minMaxLoc(grey)
    if most - brightest > darkest - least:
        return Contrast(cv2.subtract(grey, (brightest,)), _FAINTEST, flat=True)
    return Contrast(cv2.subtract((darkest,), grey), _FAINTEST, flat=True)


def uneven_contrast(grey: Pixels) -> Contrast:
    """Estimate the paper by closing over the strokes, and measure each pixel against it."""
    if _ink_is_light(grey):
        grey = cv2.bitwise_not(grey)
    reach = _reach(grey)
    if min(grey.shape) >= 100:
        grey = cv2.GaussianBlur(grey, (0, 0), min(max(reach / 25, 0.7), 2))
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, square(reach))
    # Ink takes away a share of the light, so a stroke in shadow is as strong as one outside it.
    # The constant keeps the noise of very dark areas from being magnified without bound.
    brightest = float(paper.max())
    light = cv2.convertScaleAbs(paper, alpha=0.8, beta=0.2 * brightest)
    pixels = cv2.divide(cv2.subtract(paper, grey), light, scale=brightest)
    # The lower quantiles are paper even when ink covers half of the picture.
    low, usual = quantiles(pixels, 0.08, 0.4)
    return Contrast(cv2.subtract(pixels, (usual,)), max(_FAINTEST, 4 * (usual - low) + 2))


def _border(grey: Pixels) -> Pixels:
    return np.concatenate((grey[0], grey[-1], grey[:, 0], grey[:, -1]))


def _ink_is_light(grey: Pixels) -> bool:
    """Strokes are the minority in their neighbourhood, and the border is mostly paper."""
    small = shrink(grey, 100)
    usual = cv2.medianBlur(small, max(3, min(small.shape) // 2 | 1))
    lighter, darker = (
        float(np.sum(np.float32(cv2.subtract(*pair)) ** 3))
        for pair in ((small, usual), (usual, small))
    )
    by_strokes = (lighter - darker) / (lighter + darker + 1)
    mean, spread = (float(value[0, 0]) for value in cv2.meanStdDev(small))
    border = float(np.median(_border(small)))
    by_border = np.clip((mean - border) / (spread + 1), -0.5, 0.5)
    by_custom = np.clip((90 - mean) / 150, -0.4, 0.2)  # light ink is seldom on light paper
    return bool(by_strokes + by_border + by_custom > 0)


def _reach(grey: Pixels) -> int:
    """A window wide enough to close over every stroke, and too narrow to close over a shadow.

    Strokes have sharp edges and shadows soft ones, so the window grows until closing has
    removed nearly all the sharpness that any window can.
    """
    widest = min(max(grey.shape) // 2, 2 * min(grey.shape)) | 1
    if widest <= 25:
        return max(widest, 3)
    small = shrink(grey, 200)
    zoom = grey.shape[0] / small.shape[0]
    sides = [side for side in (5, 9, 15, 25, 41, 67) if side * zoom < widest] or [3]
    sharpness = [_sharpness(small), *(_sharpness(_closed(small, side)) for side in sides)]
    enough = sharpness[-1] + 0.1 * max(sharpness[0] - sharpness[-1], 0)
    side = next(side for side, left in zip(sides, sharpness[1:], strict=True) if left <= enough)
    return min(int(2 * side * zoom) | 1, widest)


def _closed(grey: Pixels, side: int) -> Pixels:
    """A closing in which whatever runs off the picture, such as a desk, goes on for ever."""
    half = side // 2
    padded = cv2.copyMakeBorder(grey, half, half, half, half, cv2.BORDER_REPLICATE)
    return cv2.morphologyEx(padded, cv2.MORPH_CLOSE, square(side))[half:-half, half:-half]


def _sharpness(grey: Pixels) -> float:
    steps = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(3))
    return float(cv2.calcHist([steps], [0], None, [256], [0, 256]).ravel() @ np.arange(256.0) ** 3)


def find_sheet(grey: Pixels) -> Pixels | None:
    """A mask of the inside of a page on a desk, a card, or a window's canvas, if there is one."""
    if min(grey.shape) < 48:
        return None
    small = shrink(grey, 160)
    level, bright = cv2.threshold(small, 0, 255, cv2.THRESH_OTSU)
    sides = [bright, cv2.bitwise_not(bright)]
    outlines = [
        outline
        for side in sides
        for outline in cv2.findContours(side, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
        if len(outline) > 0.1 * sum(small.shape)
    ]
    for outline in sorted(outlines, key=cv2.contourArea, reverse=True)[:3]:
        if _is_sheet(outline, small, level):
            zoom = grey.shape[0] // small.shape[0]
            mask = np.zeros_like(grey)
            hull = cv2.convexHull(outline) * zoom + zoom // 2
            cv2.fillConvexPoly(mask, hull, (255,))
            return cv2.polylines(mask, [hull], True, (0,), 3 * zoom + 2)
    return None


def _is_sheet(outline: np.ndarray, grey: Pixels, level: float) -> bool:
    area = cv2.contourArea(outline)
    width, height = cv2.minAreaRect(outline)[1]
    if (
        area < 0.04 * grey.size
        or area < 0.85 * width * height
        or 4 * area < max(width, height) ** 2
    ):
        return False
    x, y = outline[:, 0].T
    free = (x > 0) & (y > 0) & (x < grey.shape[1] - 1) & (y < grey.shape[0] - 1)
    if free.mean() < 0.55:  # a shadow can look like this much of a page
        return False
    inside = cv2.drawContours(np.zeros_like(grey), [outline], 0, (255,), cv2.FILLED)
    around = cv2.subtract(cv2.dilate(inside, square(13)), cv2.dilate(inside, square(7)))
    bright = above(grey, level)
    bright_inside, bright_around = (cv2.mean(bright, mask)[0] / 255 for mask in (inside, around))
    # The hole of a zero is surrounded by a stroke, not by a desk.
    beyond = cv2.mean(bright, cv2.bitwise_not(inside))[0] / 255
    return abs(bright_inside - bright_around) > 0.7 and abs(bright_inside - beyond) > 0.65
