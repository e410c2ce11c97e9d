"""Ink presented as MNIST presents it: light on black, in a 20x20 box, centred by mass in 28x28."""

from typing import Any

import cv2
import numpy as np

from app.imaging import Raster
from app.imaging.marks import Box, above, disc, halve, square, stroke_width

SIDE = 28
BOX = 20
_CENTRE = 14  # where MNIST puts the centre of mass, to the nearest whole pixel
_THINNEST_STROKE = 0.115  # of the digit's size; MNIST's median is about an eighth
_DRAWING_SIZE = 80  # strokes are thickened at this size

# Enlarging a small digit blurs it, and MNIST's digits were black and white before they were shrunk.
_CRISP = np.interp(np.arange(256), (45, 185), (0, 255)).astype(np.uint8)

# Rows that give a frame's mass, and its moments about the centre in x and y.  [3, 784]
_ROWS, _COLUMNS = np.indices((SIDE, SIDE), np.float32).reshape(2, -1) - _CENTRE
_MOMENTS = np.stack([np.ones_like(_ROWS), _COLUMNS, _ROWS])
_LINE = np.ones(SIDE, np.float32)


def frame_ink(ink: Raster, pen: float | None = None) -> Raster:
    """Frame one digit's ink [H, W], with anything that is not part of it set to zero.

    `pen` is the width of its strokes, for a caller that has measured it already.
    """
    box = Box(*cv2.boundingRect(ink))
    if not box.width:
        return np.zeros((SIDE, SIDE), np.uint8)
    ink, size = ink[box.slices], box.size
    if size < _DRAWING_SIZE:
        zoom = _DRAWING_SIZE / size
        ink = cv2.resize(_padded(ink, 1), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        ink = cv2.LUT(ink, _CRISP)
        size, pen = _DRAWING_SIZE, None
    pen = pen or stroke_width(ink)
    while size > 1.5 * _DRAWING_SIZE:
        if pen < 6:  # or halving would fade it
            ink, pen = cv2.dilate(_padded(ink, 1), square(3)), pen + 2
        ink, size, pen = halve(_padded(ink, 1)), size // 2, pen / 2
    growth = round((_THINNEST_STROKE * size - pen) / 2)
    if growth > 0:
        ink = cv2.dilate(_padded(ink, growth), disc(growth))
    return fit_and_centre(ink)


def _padded(ink: Raster, margin: int) -> Raster:
    return cv2.copyMakeBorder(ink, margin, margin, margin, margin, cv2.BORDER_CONSTANT)


def fit_and_centre(ink: Raster) -> Raster:
    """Scale ink [H, W] of any size, zero where there is none, into a 28x28 frame."""
    frame = np.zeros((SIDE, SIDE), np.uint8)
    x, y, width, height = cv2.boundingRect(above(ink, cv2.minMaxLoc(ink)[1] / 4))
    if not width:
        return frame
    scale = BOX / max(width, height)
    columns, rows = max(1, round(width * scale)), max(1, round(height * scale))
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    digit = cv2.resize(ink[y : y + height, x : x + width], (columns, rows), interpolation=method)
    moments = cv2.moments(digit)
    if not (mass := moments["m00"]):
        return frame
    left = min(max(round(_CENTRE - moments["m10"] / mass), 0), SIDE - columns)
    top = min(max(round(_CENTRE - moments["m01"] / mass), 0), SIDE - rows)
    frame[top : top + rows, left : left + columns] = cv2.convertScaleAbs(
        digit, alpha=255 / int(digit.max())
    )
    return frame


def as_framed(pixels: Raster) -> Raster | None:
    """The frame, if a picture is already one or the negative of one, and so is best left alone.

    The bounds are those that every image of MNIST's test set keeps.
    """
    if pixels.shape != (SIDE, SIDE):
        if pixels.shape[:2] != (SIDE, SIDE) or np.ptp(pixels, axis=2).any():
            return None
        pixels = cv2.extractChannel(pixels, 0)
    if pixels.item(0) == 255:
        pixels = cv2.bitwise_not(pixels)
    _, _, width, height = cv2.boundingRect(pixels)
    mass, across, down = _MOMENTS.dot(pixels.ravel()).tolist()
    inked, levels = cv2.countNonZero(pixels), pixels.tobytes()
    if not (
        _is_set(max(width, height), mass, across, down, inked) and (255 in levels or 254 in levels)
    ):
        return None
    if _is_hard_edged(mass, inked) and not 1.8 < stroke_width(pixels) < 7:  # a hairline or a blot
        return None
    return pixels


def plainly_framed(pictures: Raster) -> Raster:
    """Which of many grey pictures [N, 28, 28] `as_framed` would pass untouched, at a glance."""
    rows = pictures.reshape(len(pictures), -1)
    mass, across, down = _MOMENTS @ rows.T
    ink = (pictures > 0).astype(np.float32)
    lines = np.stack([ink @ _LINE, _LINE @ ink])  # inked pixels in each row and column: [2, N, 28]
    used = lines > 0
    size = (SIDE - used.argmax(axis=2) - used[..., ::-1].argmax(axis=2)).max(axis=0)
    inked = lines[0] @ _LINE
    is_soft_and_bright = ~_is_hard_edged(mass, inked) & (rows.max(axis=1) >= 254)
    return np.asarray(
        _is_set(size, mass, across, down, inked) & is_soft_and_bright & (rows[:, 0] < 255)
    )


# These two rules take one picture's measures, or arrays of them.
def _is_set(size: Any, mass: Any, across: Any, down: Any, inked: Any) -> Any:
    fits = (size == BOX) | (size == BOX - 1)
    is_centred = (abs(across) <= 0.53 * mass) & (abs(down) <= 0.53 * mass)
    is_neither_faint_nor_noise = (0.37 * 255 * inked < mass) & (inked < 0.9 * BOX * BOX)
    return fits & is_centred & is_neither_faint_nor_noise


def _is_hard_edged(mass: Any, inked: Any) -> Any:
    return mass > 0.9 * 255 * inked
