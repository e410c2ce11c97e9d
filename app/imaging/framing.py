"""Ink presented as MNIST presents it: light on black, in a 20x20 box, centred by mass in 28x28."""

import cv2
import numpy as np

from app.arrays import Pixels

SIDE = 28
BOX = 20
_CENTRE = 14  # where MNIST puts the centre of mass, to the nearest whole pixel
_THINNEST_STROKE = 0.11  # of the digit's size; MNIST's median is about an eighth
_DRAWING_SIZE = 80  # strokes are thickened at this size


def frame_ink(ink: Pixels) -> Pixels:
    """Frame one digit's ink [H, W], with anything that is not part of it set to zero."""
    x, y, width, height = cv2.boundingRect(ink)
    if not width:
        return np.zeros((SIDE, SIDE), np.uint8)
    ink = ink[y : y + height, x : x + width]
    size = max(width, height)
    if size < _DRAWING_SIZE:
        zoom = _DRAWING_SIZE / size
        ink = cv2.resize(ink, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR)
        size = _DRAWING_SIZE
    growth = round((_THINNEST_STROKE * size - stroke_width(ink)) / 2)
    if growth > 0:
        ink = cv2.copyMakeBorder(ink, growth, growth, growth, growth, cv2.BORDER_CONSTANT)
        ink = cv2.dilate(ink, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * growth + 1,) * 2))
    return fit_and_centre(ink)


def stroke_width(ink: Pixels) -> float:
    """The mean width of the strokes in pixels: twice their area over their outline."""
    mask = cv2.compare(ink, 100, cv2.CMP_GT)
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    length = sum(cv2.arcLength(outline, True) + 4 for outline in outlines)
    return 2 * cv2.countNonZero(mask) / max(length, 1)


def fit_and_centre(ink: Pixels) -> Pixels:
    """Scale ink [H, W] of any size, zero where there is none, into a 28x28 frame."""
    frame = np.zeros((SIDE, SIDE), np.uint8)
    x, y, width, height = cv2.boundingRect(cv2.compare(ink, int(ink.max()) // 4, cv2.CMP_GT))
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


def is_framed(pixels: Pixels) -> bool:
    """Whether pixels are already what framing would make, and so are best left alone."""
    if pixels.shape != (SIDE, SIDE):
        return False
    _, _, width, height = cv2.boundingRect(pixels)
    if not BOX - 2 <= max(width, height) <= BOX:
        return False
    moments = cv2.moments(pixels)
    mass = moments["m00"]
    return abs(moments["m10"] / mass - _CENTRE) < 1 and abs(moments["m01"] / mass - _CENTRE) < 1
