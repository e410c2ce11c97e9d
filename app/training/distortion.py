"""Random affine, elastic and stroke-width changes, to many images in one call of OpenCV.

Where each output pixel is read from is linear in a few random numbers: three for an affine map,
and one for each smooth wave of an elastic field. So one matrix product gives every image's map.
"""

import math

import cv2
import numpy as np

from app.arrays import Floats, Pixels
from app.training.recipe import Distortion

_CHUNK_PIXELS = 2**16  # keeps a chunk's maps in cache, and its height within cv2.remap's limit
_MAX_CHUNK_ROWS = 2**14
_WAVES = 24
_WAVE_WIDTH = 0.18  # of the image's side: 5 pixels in 28, near Simard et al., 2003
_STROKE_CORE = 190  # the blurred brightness above which thinning leaves a pixel alone


class Distorter:
    def __init__(self, distortion: Distortion, shape: tuple[int, ...]) -> None:
        self._distortion, self._shape = distortion, shape
        height, width = shape[:2]
        rows, columns = np.indices((height, width)).reshape(2, -1)
        affine = [columns - (width - 1) / 2, rows - (height - 1) / 2, np.ones(height * width)]
        waves = _waves(height, width) if distortion.elastic else []
        self._basis = np.array([*affine, *waves], np.float32)  # [3 + waves, H * W]

    def distort(self, pixels: Pixels, random: np.random.Generator, strength: float = 1) -> Floats:
        """Change each of the images [N, D] in its own way. Values stay within 0..255."""
        result = pixels.astype(np.float32)
        if self._distortion == Distortion():
            return result
        height, width = self._shape[:2]
        coefficients = self._coefficients(len(pixels), random, strength)
        strokes = self._distortion.stroke * strength * _bell(random, len(pixels))
        step = max(1, min(_CHUNK_PIXELS // (height * width), _MAX_CHUNK_ROWS // height))
        for start in range(0, len(pixels), step):
            chunk = slice(start, start + step)
            result[chunk] = self._warp(result[chunk], coefficients[:, chunk])
            if self._distortion.stroke:
                self._change_strokes_in_place(result[chunk], strokes[chunk, None])
        return result

    def _coefficients(self, count: int, random: np.random.Generator, strength: float) -> Floats:
        """How much of each row of the basis goes into the x and y maps: [2, N, basis]."""
        limits, (height, width) = self._distortion, self._shape[:2]
        turn, shear, wide, tall, right, down = strength * _bell(random, 6, count)
        turn, shear = turn * math.radians(limits.rotation), shear * limits.shear
        wide, tall = np.exp(wide * limits.width), np.exp(tall * limits.height)
        if limits.mirror:
            wide *= random.choice((-1, 1), count)
        cos, sin = np.cos(turn), np.sin(turn)
        result = random.standard_normal((2, count, len(self._basis)), np.float32)
        result *= strength * limits.elastic
        result[0, :, :3].T[:] = wide * cos, wide * (shear * cos - sin), right * limits.shift
        result[1, :, :3].T[:] = tall * sin, tall * (shear * sin + cos), down * limits.shift
        result[0, :, 2] += (width - 1) / 2
        result[1, :, 2] += (height - 1) / 2
        return result

    def _warp(self, images: Floats, coefficients: Floats) -> Floats:
        """Stack the images into one tall picture, and resample that."""
        count, (height, width, *channels) = len(images), self._shape
        x, y = coefficients @ self._basis  # each [N, H * W]
        np.clip(y, 0, height - 1, out=y)  # never read from the image above or below
        y += np.arange(0, count * height, height, dtype=np.float32)[:, None]
        warped = cv2.remap(
            images.reshape(-1, width, *channels),
            x.reshape(-1, width),
            y.reshape(-1, width),
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return np.asarray(warped, np.float32).reshape(count, -1)

    def _change_strokes_in_place(self, images: Floats, amounts: Floats) -> None:
        """Adding a blurred copy spreads the ink; less a constant, it wears the edges away."""
        tall = images.reshape(-1, *self._shape[1:])
        blurred = np.asarray(cv2.GaussianBlur(tall, (3, 3), 0), np.float32).reshape(images.shape)
        blurred *= np.abs(amounts)
        blurred += np.minimum(amounts, 0) * _STROKE_CORE
        images += blurred
        np.clip(images, 0, 255, out=images)


def _bell(random: np.random.Generator, *shape: int) -> Floats:
    """Deviation 1 like the normal, but with no tails, which would turn one digit into another."""
    return random.triangular(-math.sqrt(6), 0, math.sqrt(6), shape).astype(np.float32)


def _waves(height: int, width: int) -> list[Floats]:
    """Cosines [H * W] whose normal mixtures are smooth fields, of deviation 1 in the middle."""
    y, x = (np.indices((height, width)).reshape(2, -1) + 0.5) / [[height], [width]]
    middle = np.exp(-((x - 0.5) ** 2 + (y - 0.5) ** 2) / (2 * 0.2**2))
    orders = sorted(np.ndindex(_WAVES, _WAVES), key=lambda order: math.hypot(*order))
    waves = np.array(
        [
            np.cos(math.pi * i * y)
            * np.cos(math.pi * j * x)
            * math.exp(-((math.pi * _WAVE_WIDTH * math.hypot(i, j)) ** 2) / 2)
            for i, j in orders[1 : _WAVES + 1]
        ]
    )
    # A framed digit is always centred, so a field should bend it without carrying it away.
    waves -= np.average(waves, axis=1, weights=middle)[:, None]
    waves /= math.sqrt(np.average(np.square(waves).sum(axis=0), weights=middle))
    return list(waves.astype(np.float32))
