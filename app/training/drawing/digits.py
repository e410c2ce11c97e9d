"""Digits in the hands of `hands.py`, each with its own slant, proportions, tremor and pen."""

import numpy as np

from app.arrays import Labels, Pixels
from app.training.drawing import pen
from app.training.drawing.clutter import add_clutter
from app.training.drawing.hands import HANDS

# Most go to the digits that the rest of the world writes differently from MNIST's Americans.
_SHARES = np.array([6, 20, 9, 7, 13, 8, 5, 13, 6, 13]) / 100


def draw_digits(
    count: int, pixels: Pixels, digits: Labels, random: np.random.Generator
) -> tuple[Pixels, Labels]:
    """Framed digits [N, 784] and their values. Some are the given ones, with stray marks added."""
    values = random.choice(10, count, p=_SHARES).astype(np.int64)
    result = np.empty((count, 784), np.uint8)
    for row in range(count):
        kind = random.random()
        if kind < 0.14:
            source = random.integers(len(pixels))
            result[row], values[row] = add_clutter(pixels[source], random), digits[source]
            continue
        hands = HANDS[str(values[row])]
        parts = hands[random.integers(len(hands))]
        written = write(" ".join(part[random.integers(len(part))] for part in parts), random)
        result[row] = add_clutter(written, random) if kind < 0.26 else written
    return result, values


def write(description: str, random: np.random.Generator) -> Pixels:
    """Write a path, given in the notation of `hands.py`, as some person might."""
    with_mouse = random.random() < 0.2
    unsteadiness = random.uniform(1.5, 4)
    paths = [
        _trace(stroke.split(), unsteadiness, with_mouse, random)
        for stroke in description.split("|")
        if stroke.strip()
    ]

    width = np.exp(random.normal(0.05, 0.2))
    slant, tilt = random.normal(0.08, 0.15), random.normal(-0.03, 0.09)
    waist, taper = random.normal(0, 0.16), random.normal(0, 0.25)
    if random.random() < 0.1:  # the steep lean of older and cursive hands
        slant += random.uniform(0.2, 0.5)
    placed = []
    for path in paths:
        x, y = (path / 100 - (0.3, 0.5)).T
        y = y + waist * (0.25 - y**2) * 1.5
        x = x * width * (1 + taper * y)
        placed.append(np.column_stack([x - slant * y, y + tilt * x]))
    return pen.frame(pen.ink(placed, pen.random_thickness(random), random))


def _trace(
    words: list[str], unsteadiness: float, with_mouse: bool, random: np.random.Generator
) -> pen.Path:
    points = np.array([word.rstrip("!").split(",") for word in words], float)
    points += random.normal(0, unsteadiness, points.shape)
    corners = [index for index, word in enumerate(words[:-1]) if word.endswith("!")]
    runs = zip([0, *corners], [*corners, len(points) - 1], strict=True)
    path = np.concatenate([pen.curve(points[start : end + 1]) for start, end in runs])
    if random.random() < 0.1:  # the pen lands, or leaves, on the move
        path = np.vstack([path[0] + random.normal(0, 6, 2), path])
    if random.random() < 0.1:
        path = np.vstack([path, path[-1] + random.normal(0, 6, 2)])
    if with_mouse:  # few samples, joined by straight lines that wander
        kept = random.random(len(path)) < 0.5
        kept[[0, -1]] = True
        kept[1:] |= (path[1:] == path[:-1]).all(axis=1)  # a corner ends one run and starts the next
        path = path[kept] + random.normal(0, 1.6, (kept.sum(), 2))
    return path
