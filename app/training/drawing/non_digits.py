"""Marks that are not one digit. Trained towards equal probabilities, they teach doubt."""

import cv2
import numpy as np
from numpy.random import Generator

from app.arrays import Labels, Pixels
from app.training.drawing import pen
from app.training.drawing.digits import write

# In the notation of `hands.py`. Letters that pass for a digit (B, G, I, O, S, Z) are left out.
# fmt: off
_SYMBOLS = (
    "0,0 80,100 | 80,0 0,100", "50,0 50,100 | 0,50 100,50", "0,50 100,50", "0,52 50,46 100,52",
    "0,30 100,30 | 0,70 100,70", "0,60 30,100! 100,0", "0,0 40,100! 80,0", "80,0 0,50! 80,100",
    "50,0 100,100! 0,100! 50,0", "0,0 110,0! 110,100! 0,100! 0,0 | 0,0 110,100",
    "50,0 80,100! 0,36! 100,36! 20,100! 50,0", "0,50 100,50 | 66,20 100,50! 66,80",
    "50,100 6,44 14,4 50,26! 86,4 94,44 50,100", "0,60 24,36 50,52 76,66 100,40",
    "34,0 24,100 | 74,0 64,100 | 0,32 100,32 | 0,68 100,68",
    "50,0 50,100 | 6,24 94,76 | 94,24 6,76", "0,100 40,0! 80,100 | 16,64 64,64",
    "60,0 0,0! 0,100! 60,100 | 0,50 50,50", "60,0 0,0! 0,100 | 0,48 48,48",
    "0,0 0,100 | 70,0 70,100 | 0,50 70,50", "0,0 0,100 | 64,0 0,56! 66,100",
    "0,100 4,0! 48,70! 92,0! 96,100", "0,100 0,0! 70,100! 70,0", "0,0 26,100! 54,30! 82,100! 110,0",
    "0,100 0,0! 44,4 56,26 40,48 2,52! 60,100", "0,0 90,0 | 45,0 45,100",
    "70,14 40,0 8,18 0,54 14,90 44,100 72,84",
    "50,0 14,14 0,50 14,86 50,100 86,86 100,50 86,14 50,0 "
    "| 34,36 35,40 | 66,36 67,40 | 28,64 50,76 72,64",
)
# fmt: on

# The side that is left when a digit is cut down the middle, where that is not itself a digit:
# the right half of an 8 is a 3, and either half of a 7 may be a 1.
_HALVES = {"left": (0, 2, 3, 4, 5, 8, 9), "right": (0, 6)}


def draw_non_digits(count: int, pixels: Pixels, digits: Labels, random: Generator) -> Pixels:
    """Framed marks [N, 784]. Some are made from the framed `pixels`, whose values are `digits`."""
    writers = np.flatnonzero(pixels.max(axis=1) > 127)
    # Half of a narrow digit would pass for a 1.
    wide = (pixels.reshape(-1, 28, 28).max(axis=1) > 127).sum(axis=1) >= 16
    halves = {side: np.flatnonzero(wide & np.isin(digits, of)) for side, of in _HALVES.items()}

    def some(rows: Labels) -> Pixels:
        return _enlarge(pixels[rows[random.integers(len(rows))]])

    result = np.empty((count, 784), np.uint8)
    for row in result:
        kind, side = random.random(), "left" if random.random() < 0.6 else "right"
        if kind < 0.28 and len(writers):
            neighbours = [some(writers) for _ in range(3 if random.random() < 0.15 else 2)]
            row[:] = pen.frame(_side_by_side(neighbours, random))
        elif kind < 0.38 and len(writers):
            piece = _cut(some(writers), side, random.uniform(0.4, 0.7))
            pair = [some(writers), piece] if side == "left" else [piece, some(writers)]
            row[:] = pen.frame(_side_by_side(pair, random))
        elif kind < 0.45 and len(halves[side]):
            row[:] = pen.frame(_cut(some(halves[side]), side, random.uniform(0.42, 0.56)))
        elif kind < 0.62:
            row[:] = write(_SYMBOLS[random.integers(len(_SYMBOLS))], random)
        elif kind < 0.88:
            row[:] = pen.frame(_doodle(random))
        else:
            row[:] = _texture(random)
    return result


def _enlarge(framed: Pixels) -> Pixels:
    """A framed digit at twice its size, without its side margins."""
    picture = cv2.resize(framed.reshape(28, 28), (56, 56), interpolation=cv2.INTER_LINEAR)
    columns = np.flatnonzero(picture.max(axis=0) > 48)
    return np.asarray(picture[:, columns[0] : columns[-1] + 1], np.uint8)


def _cut(picture: Pixels, side: str, share: float) -> Pixels:
    width = max(1, round(picture.shape[1] * share))
    return picture[:, :width] if side == "left" else picture[:, -width:]


def _side_by_side(pictures: list[Pixels], random: Generator) -> Pixels:
    canvas = np.zeros((64, sum(picture.shape[1] + 6 for picture in pictures)), np.uint8)
    left = 0
    for picture in pictures:
        top, width = random.integers(9), picture.shape[1]
        place = canvas[top : top + 56, left : left + width]
        np.maximum(place, picture, out=place)
        left += width + random.integers(-width // 4, 5)
    growth = random.integers(1, 5)  # framing thickens the strokes of something this wide
    return np.asarray(cv2.dilate(canvas, np.ones((growth, growth), np.uint8)), np.uint8)


def _doodle(random: Generator) -> Pixels:
    kind = random.integers(6)
    if kind <= 1:  # a scribble
        paths = [pen.curve(random.random((random.integers(8, 20), 2)))]
    elif kind == 2:  # a zigzag
        count = random.integers(6, 14)
        corners = np.column_stack([np.linspace(0, 1, count), np.arange(count) % 2.0])
        corners = corners * (1, random.uniform(0.3, 1.2)) + random.normal(0, 0.05, (count, 2))
        paths = [corners if random.random() < 0.6 else pen.curve(corners)]
    elif kind == 3:  # a spiral, or a row of coils
        t = np.linspace(0, 1, 90)
        turned = 2 * np.pi * random.uniform(2.3, 4.5) * t * random.choice((-1, 1))
        radius, drift = (t, 0) if random.random() < 0.6 else (random.uniform(0.2, 0.5), 1.5 * t)
        paths = [np.column_stack([radius * np.cos(turned) + drift, radius * np.sin(turned)])]
    elif kind == 4:  # a heap of sticks
        paths = list(random.random((random.integers(4, 9), 2, 2)))
    else:  # scattered specks
        specks = random.random((random.integers(3, 14), 1, 2))
        paths = list(specks + random.normal(0, 0.03, (len(specks), 2, 2)))
    angle = random.uniform(0, 2 * np.pi) if random.random() < 0.6 else 0
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return pen.ink([path @ turn for path in paths], 0.8 * pen.random_thickness(random), random)


def _texture(random: Generator) -> Pixels:
    """A blot, or what is left of a photograph of something else; now and then, not even framed."""
    height, width = (int(side) for side in random.integers(26, 41, 2))
    kind = random.random()
    if kind < 0.3:
        angles = np.linspace(0, 2 * np.pi, random.integers(4, 12), endpoint=False) + random.random()
        radii = random.uniform(0.7, 1, (len(angles), 1))
        outline = (radii * np.column_stack([np.cos(angles), np.sin(angles)]) + 1) / 2
        blot = np.zeros((height, width), np.uint8)
        cv2.fillPoly(blot, [(outline * (width, height)).astype(np.int32)], (255,))
        return pen.frame(blot)
    grain = random.integers(4, 29)
    field = cv2.resize(
        random.random((grain, grain)), (width, height), interpolation=cv2.INTER_CUBIC
    )
    field -= np.quantile(field, random.uniform(0, 0.7))
    picture = np.clip(field / field.max() * random.uniform(255, 900), 0, 255).astype(np.uint8)
    if kind < 0.85:
        return pen.frame(picture)
    return np.asarray(cv2.resize(picture, (28, 28)) * (random.random() < 0.8), np.uint8).ravel()
