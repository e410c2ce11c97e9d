"""Pen, paper and camera: what the tests make their pictures with."""

import io

import cv2
import numpy as np
from PIL import Image

PENS = [(20, 20, 25), (25, 40, 140), (170, 30, 35), (20, 100, 50), (70, 70, 70)]


def encode(pixels, kind="PNG", **options):
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def strokes(digit, size, pen=None):
    """Coverage from 0 to 1 in a square. With `pen`, the digit is retraced at that width."""
    if pen is None:
        return cv2.resize(digit, (size, size), interpolation=cv2.INTER_CUBIC) / np.float32(255)
    path = _skeleton(cv2.resize(digit, (84, 84), interpolation=cv2.INTER_CUBIC) > 120)
    drawn, zoom = np.zeros((size, size), np.uint8), size / 84
    for y, x in np.argwhere(path):
        for v, u in ((y, x + 1), (y + 1, x - 1), (y + 1, x), (y + 1, x + 1)):
            if max(u, v) < 84 and path[v, u]:
                ends = (round(x * zoom), round(y * zoom)), (round(u * zoom), round(v * zoom))
                cv2.line(drawn, *ends, 255, int(pen), cv2.LINE_AA)
    return drawn / np.float32(255)


def _skeleton(mask):
    """Zhang and Suen's thinning, which keeps strokes connected and grows few spurs."""
    steps = [(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)]
    for turn in range(14):
        ring = np.stack([np.roll(mask, step, (0, 1)) for step in steps])
        north, east, south, west = np.roll(ring[::2], 2 * (turn % 2), 0)
        is_edge = (~ring & np.roll(ring, -1, 0)).sum(0) == 1
        is_spare = is_edge & (abs(ring.sum(0) - 4) <= 2) & ~(east & south & (north | west))
        mask = mask & ~is_spare
    return mask


def sheet(height, width, colour=(236, 233, 226)):
    return np.full((height, width, 3), colour, np.float32)


def write(page, coverage, colour, rng=None, at=None):
    """Put ink on the page: at a corner's position, anywhere (given `rng`), or in the middle."""
    room = np.subtract(page.shape[:2], coverage.shape)
    y, x = at or (rng.integers(0, room + 1) if rng else room // 2)
    patch = page[y : y + coverage.shape[0], x : x + coverage.shape[1]]
    patch += coverage[..., None] * (np.float32(colour) - patch)
    return page


def grain(shape, rng, size):
    noise = rng.standard_normal((shape[0] // size + 2, shape[1] // size + 2), np.float32)
    return cv2.resize(noise, shape[1::-1], interpolation=cv2.INTER_CUBIC)[..., None]


def photograph(page, rng, *, noise=3, tilt=0, light=0.06, quality=85):
    height, width = page.shape[:2]
    if tilt:
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-tilt, tilt), 1)
        page = cv2.warpAffine(page, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
    lit = cv2.GaussianBlur(page, (0, 0), 0.7) * (0.9 + light * grain(page.shape, rng, 9_999))
    return encode(as_bytes(lit + noise * grain(page.shape, rng, 1)), "JPEG", quality=quality)


def as_bytes(page):
    return page.clip(0, 255).round().astype(np.uint8)


def cropped(coverage):
    x, y, width, height = cv2.boundingRect(np.uint8(coverage > 0.3))
    return coverage[y : y + height, x : x + width] if width else coverage
