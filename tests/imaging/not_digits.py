"""Image files of writing that is not one digit."""

import cv2
import numpy as np

from tests.imaging.pictures import (
    PENS,
    cropped,
    encode,
    photograph,
    sheet,
    strokes,
    write,
)


def scribble(rng):
    """A pen wandering about, far further than any digit takes it."""
    corners = rng.uniform(30, 250, (rng.integers(10, 30), 2)).astype(np.float32)
    path = cv2.resize(corners, (2, 20 * len(corners)), interpolation=cv2.INTER_CUBIC)
    page = np.full((280, 280), 255, np.uint8)
    return encode(cv2.polylines(page, [np.int32(path)], False, 0, rng.integers(2, 12), cv2.LINE_AA))


def side_by_side(digits, rng, gap):
    """Digits in a row, `gap` pixels apart at a height of 80."""
    pieces = [np.pad(cropped(strokes(digit, 112)), 1) for digit in digits]
    page, left = sheet(140, 60 + sum(piece.shape[1] + gap for piece in pieces)), 30
    for piece in pieces:
        write(page, piece, PENS[0], at=(70 - len(piece) // 2 + rng.integers(-6, 7), left))
        left += piece.shape[1] + gap
    return photograph(page, rng)
