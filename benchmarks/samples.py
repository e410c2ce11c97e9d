"""Files such as people send, made from MNIST's test digits so that the right answer is known."""

import io
from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from app.arrays import Floats, Pixels


def framed_png(digit: Pixels) -> bytes:
    """28x28, white on black, as MNIST has it."""
    return _encoded(digit.reshape(28, 28), "PNG")


def canvas_png(digit: Pixels, random: np.random.Generator) -> bytes:
    """280x280 RGBA, black on white, as a browser saves a canvas."""
    grey = (255 * (1 - _ink([digit], 280, 280, random))).astype(np.uint8)
    return _encoded(np.dstack([grey, grey, grey, np.full_like(grey, 255)]), "PNG")


def photo_jpeg(
    digits: Sequence[Pixels], random: np.random.Generator, width: int = 4000, height: int = 3000
) -> bytes:
    """A line of digits in blue ink on unevenly lit paper, with a sensor's noise."""
    ink = _ink(digits, width // 2, height // 2, random)[..., None]
    light = np.linspace(*random.uniform(0.8, 1, 2), width // 2, dtype=np.float32)[:, None]
    paper, pen = np.array([[225, 220, 208], [35, 45, 110]], np.float32)
    scene = ((paper + ink * (pen - paper)) * light).astype(np.uint8)
    noisy = cv2.resize(scene, (width, height)) + _noise(width, height)
    return _encoded(noisy.astype(np.uint8), "JPEG", quality=90)


def npy(pixels: Pixels) -> bytes:
    file = io.BytesIO()
    np.save(file, pixels)
    return file.getvalue()


def _ink(digits: Sequence[Pixels], width: int, height: int, random: np.random.Generator) -> Floats:
    """0..1 [height, width]: the digits side by side, at some size, somewhere near the middle."""
    line = np.hstack([digit.reshape(28, 28) for digit in digits]).astype(np.float32) / 255
    scale = random.uniform(0.7, 0.95) * min(width / line.shape[1], height / 28)
    spare = np.array([width - scale * line.shape[1], height - scale * 28])
    x, y = spare * random.uniform(0.3, 0.7, 2)
    placing = np.array([[scale, 0, x], [0, scale, y]])
    blurred = cv2.warpAffine(line, placing, (width, height), flags=cv2.INTER_CUBIC)
    sharp = (blurred - 0.4) * max(scale / 2, 2) + 0.5  # a pen's edge is a pixel or two wide
    return np.asarray(sharp.clip(0, 1), np.float32)


@cache
def _noise(width: int, height: int) -> NDArray[np.int16]:
    """Enough to give a 12 MP JPEG the size of a phone's, which sets the cost of decoding it."""
    return np.random.default_rng(0).integers(-6, 7, (height, width, 1), np.int16)


def _encoded(pixels: Pixels, file_format: str, **options: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, file_format, **options)
    return file.getvalue()
