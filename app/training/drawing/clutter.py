"""The stray marks that framing sometimes lets through beside a digit."""

import cv2
import numpy as np

from app.arrays import Pixels
from app.training.drawing import pen

_SIDE = 72  # a frame at twice its size, with room around it; the digit spans about 16..56


def add_clutter(framed: Pixels, random: np.random.Generator) -> Pixels:
    """Add specks, remains of a ruled line or smudges to a framed digit, and frame it again."""
    digit = np.pad(cv2.resize(framed.reshape(28, 28), (56, 56)), 8)
    left, top, width, height = cv2.boundingRect(digit)
    middle = np.array([left + width / 2, top + height / 2])
    reach = np.array([width, height]) / 2
    marks = np.zeros_like(digit)
    for _ in range(random.integers(1, 3)):
        kind, axis = random.random(), int(random.random() < 0.45)
        # Just outside one of the digit's four sides.
        offset = reach * random.uniform(-1, 1, 2)
        offset[axis] = random.choice((-1, 1)) * (reach[axis] + random.uniform(-2, 8))
        if kind < 0.55:
            half, thickness = random.normal(0, 1.8, 2), random.integers(2, 6)
            brightness = random.uniform(120, 255)
        elif kind < 0.8:
            half, thickness = random.normal(0, 0.6, 2), random.integers(1, 4)
            # An upright line as bright as the digit would be a 1 beside it.
            half[1 - axis], brightness = (
                random.uniform(5, 24),
                random.uniform(60, 220 if axis else 140),
            )
            offset[1 - axis] /= 3
        else:
            coarse = random.uniform(-1.2, 1, (random.integers(6, 24),) * 2)
            smudge = cv2.resize(coarse, (_SIDE, _SIDE)).clip(0) * random.uniform(40, 110)
            near = cv2.dilate(digit, np.ones((11, 11), np.uint8)) > 64
            np.maximum(marks, (smudge * near).astype(np.uint8), out=marks)
            continue
        ends = (middle + offset + [-half, half]).astype(np.int32)
        cv2.polylines(marks, [ends], False, (brightness,), int(thickness))
    return pen.frame(np.maximum(digit, marks))
