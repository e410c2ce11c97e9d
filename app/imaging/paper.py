"""What stands out from the paper, whatever its colour and however it is lit."""

from typing import NamedTuple

import cv2
import numpy as np

from app.imaging import Raster
from app.imaging.marks import INKED, above, halve, quantiles, scalar, shrink, square

_FLAT_WITHIN = 3  # grey levels
_FAINTEST = 7  # grey levels: below this, even on a spotless background, nothing is ink
_CUBES = np.arange(256.0) ** 3


class Contrast(NamedTuple):
    pixels: Raster  # [H, W], zero on paper
    floor: float  # the paper's own grain and noise reach this high
    grey: Raster | None = None  # the picture with its ink dark, where the paper is uneven


def to_grey(pixels: Raster) -> Raster:
    """Brightness, unless one colour channel shows much more: yellow on white, red on green."""
    if pixels.ndim == 2:
        return pixels
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    darkest, brightest, _, _ = cv2.minMaxLoc(grey)
    if brightest - darkest > 150:
        return grey
    small = shrink(pixels, 128)
    around = cv2.blur(small, (15, 15))
    brightness = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), cv2.cvtColor(around, cv2.COLOR_RGB2GRAY)
    shown = [channel.max() for channel in cv2.split(cv2.absdiff(small, around))]
    if max(shown) > 2 * cv2.norm(*brightness, cv2.NORM_INF) + _FLAT_WITHIN:
        return cv2.extractChannel(pixels, int(np.argmax(shown)))
    return grey


def flat_contrast(grey: Raster) -> Contrast | None:
    """The short way, for a picture whose whole border is one colour."""
    border = border_of(grey)
    darkest, brightest, _, _ = cv2.minMaxLoc(border)
    if brightest - darkest > _FLAT_WITHIN:
        return None
    least, most, _, _ = cv2.minMaxLoc(grey)
    if most - brightest > darkest - least:
        return Contrast(cv2.subtract(grey, scalar(brightest)), _FAINTEST)
    return Contrast(cv2.subtract(scalar(darkest), grey), _FAINTEST)


def uneven_contrast(grey: Raster) -> Contrast:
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
    floor = 4.0 * (usual - low) + 2
    if min(grey.shape) < 40 or grey.shape[0] > 2 * grey.shape[1]:
        # Cropped this close, the ink's soft edges may cover everything and pass for grain.
        # A floor just over half the peak lets such a digit through, though never without doubt.
        grain = cv2.mean(cv2.absdiff(grey, cv2.medianBlur(grey, 3)))[0]
        if floor > (ceiling := max(0.53 * float(pixels.max()), 5 * grain, 20)):
            floor, usual = ceiling, low
    floor = max(floor, _FAINTEST)
    return Contrast(cv2.subtract(pixels, scalar(usual)), floor, grey)


def is_scenery(pixels: Raster, ink: Raster, pen: float) -> bool:
    """Whether the ground round a mark has detail and many tones, as in a photo of a thing."""
    grey, mask = to_grey(pixels), above(ink, INKED)
    while min(grey.shape) > 64 and pen > 3:  # which averages the paper's grain away
        grey, mask, pen = halve(grey), above(halve(mask), INKED), pen / 2
    ground = cv2.medianBlur(grey, 3)  # without a sensor's noise
    clear = cv2.bitwise_not(cv2.dilate(mask, square(3 + 2 * round(pen / 4))))
    (on_ground,) = quantiles(_slopes(ground), 0.5, mask=clear)
    (at_edges,) = quantiles(_slopes(grey), 0.5, mask=_slopes(mask))
    if on_ground <= 0.1 * at_edges:
        return False
    strength = abs(quantiles(grey, 0.5, mask=mask)[0] - quantiles(ground, 0.5, mask=clear)[0])
    return _unevenness(ground, clear) > 0.24 * strength


def _unevenness(grey: Raster, mask: Raster) -> float:
    """The range of most levels under a mask, beyond what light fading evenly would explain."""
    y, x = np.nonzero(mask)
    places, levels = np.column_stack([x, y, np.ones_like(x)]), grey[y, x]
    fade = places @ np.linalg.lstsq(places, levels, rcond=None)[0]
    return float(np.ptp(np.quantile(levels - fade, [0.1, 0.9])))


def border_of(grey: Raster) -> Raster:
    return np.concatenate((grey[0], grey[-1], grey[:, 0], grey[:, -1]))


def _ink_is_light(grey: Raster) -> bool:
    """Strokes are the minority in their neighbourhood, and the border is mostly paper."""
    small = shrink(_without_slivers(grey), 100)
    span = min(sum(small.shape), 400)
    lighter = darker = 0.0
    for window in {max(3, int(span * share) | 1) for share in (0.04, 0.1, 0.25)}:
        # Narrow windows count for more: wide ones also see the corners of pages and shadows.
        usual = cv2.medianBlur(small, window)
        lighter += _energy(cv2.subtract(small, usual)) / window**3
        darker += _energy(cv2.subtract(usual, small)) / window**3
    by_strokes = (lighter - darker) / (lighter + darker + 1e-9)
    mean, spread = (float(value[0, 0]) for value in cv2.meanStdDev(small))
    (border,) = quantiles(border_of(small), 0.5)
    by_border = min(max((mean - border) / (spread + 1), -0.5), 0.4)
    by_custom = min(max((90 - mean) / 150, -0.4), 0.2)  # light ink is seldom on light paper
    return by_strokes + by_border + by_custom > 0


def _without_slivers(grey: Raster) -> Raster:
    """A screenshot often catches a little of the window round its blank canvas."""
    trim = 1 + min(grey.shape) // 40
    inner = grey[trim:-trim, trim:-trim]
    if min(grey.shape) < 100 or np.ptp(border_of(inner)) > 12:
        return grey
    return inner if abs(quantiles(inner, 0.5)[0] - inner.item(0)) <= 12 else grey


def _reach(grey: Raster) -> int:
    """A window wide enough to close over every stroke, and too narrow to close over a shadow.

    Strokes have sharp edges and shadows soft ones, so the window grows until closing has
    removed nearly all the sharpness that any window can.
    """
    widest: int = min(max(grey.shape) // 2, 2 * min(grey.shape)) | 1
    if widest <= 13:
        return max(widest, 3)
    small = shrink(grey, 200)
    zoom: float = grey.shape[0] / small.shape[0]
    sides = [side for side in (5, 9, 15, 25, 41, 67) if side * zoom < widest] or [3]
    sharpness = _sharpness(small)
    removed = [sharpness - _sharpness(_closed(small, side)) for side in sides]
    for side, now, then in zip(sides, removed, [*removed[1:], 0], strict=True):
        # After a pause, whatever a still wider window removes is a hard shadow or an object.
        has_paused = side > 5 and now > 0.15 * removed[-1] and then - now < 0.05 * now
        if has_paused or now >= 0.9 * removed[-1]:
            return min(int(2.4 * side * zoom) | 1, widest)
    return widest


def _closed(grey: Raster, side: int) -> Raster:
    """A closing in which whatever runs off the picture, such as a desk, goes on for ever."""
    half = side // 2
    padded = cv2.copyMakeBorder(grey, half, half, half, half, cv2.BORDER_REPLICATE)
    return cv2.morphologyEx(padded, cv2.MORPH_CLOSE, square(side))[half:-half, half:-half]


def _sharpness(grey: Raster) -> float:
    return _energy(_slopes(grey))


def _slopes(grey: Raster) -> Raster:
    return cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(3))


def _energy(differences: Raster) -> float:
    """A sum of cubes, in which a few bold pixels outweigh any amount of grain."""
    return float(cv2.calcHist([differences], [0], None, [256], [0, 256]).ravel() @ _CUBES)
