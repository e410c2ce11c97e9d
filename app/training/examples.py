"""What a run learns from: a set less its validation part, plus drawn images, all kept as uint8."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Labels, Pixels
from app.datasets.labelled import DIGIT_CLASSES, LabelledImages
from app.errors import BadValueError, DatasetError
from app.imaging.preprocessing import DIGIT
from app.training.distortion import Distorter
from app.training.drawing.digits import draw_digits
from app.training.drawing.non_digits import draw_non_digits
from app.training.recipe import Recipe
from app.training.streams import Stream

NO_CLASS = -1  # the label of a non-digit

_BLOCK_IMAGES = 500  # small batches are prepared together, to share the cost of each call
_MAX_DRAWN = 120_000  # of each kind; distortion supplies the rest of the variety
_SAMPLE_VALUES = 2**23
_MAX_SAMPLE_IMAGES = 10_000


class Block(NamedTuple):
    pixels: Floats  # [N, D], distorted
    labels: Labels  # [N]


class Split(NamedTuple):
    """Rows of a set, shuffled."""

    training: Labels
    validation: Labels


class Examples:
    """Rows number the set's own images, then the drawn digits, then the non-digits."""

    def __init__(self, dataset: LabelledImages, recipe: Recipe, rows: Split) -> None:
        self.dataset, self.recipe = dataset, recipe
        self._distorter = Distorter(recipe.distortion, dataset.preprocessing.shape)
        self.training_rows, self.validation_rows = rows

        shares = (recipe.drawn_digits, recipe.non_digits)
        self._drawn_per_epoch = [math.ceil(share * len(self.training_rows)) for share in shares]
        self._pool_sizes = [
            max(count, min(count * recipe.epochs, _MAX_DRAWN)) for count in self._drawn_per_epoch
        ]
        self._drawn, drawn_labels = self._draw(*self._pool_sizes)
        self._labels = np.concatenate([dataset.labels, drawn_labels])

        self.per_epoch = len(self.training_rows) + sum(self._drawn_per_epoch)
        self.batch_size = min(recipe.batch_size, math.ceil(self.per_epoch / recipe.min_batches))
        self.batches_per_epoch = math.ceil(self.per_epoch / self.batch_size)

    def blocks(self, epoch: int) -> Iterator[Block]:
        """An epoch's images in a new order, a whole number of batches at a time."""
        random = Stream.EPOCH.open(self.recipe.seed, epoch)
        progress = (epoch - 1) / max(1, self.recipe.epochs - 1)
        strength = 1 - self.recipe.distortion.fade * progress**2
        rows = self._shuffled_rows(random)
        size = self.batch_size * max(1, _BLOCK_IMAGES // self.batch_size)
        for start in range(0, len(rows), size):
            block = rows[start : start + size]
            pixels = self._distorter.distort(self._pixels(block), random, strength)
            yield Block(pixels, self._labels[block])

    def sample(self) -> Floats:
        """Enough of what the network will see to fit a scaling to."""
        random = Stream.SAMPLE.open(self.recipe.seed)
        count = min(_MAX_SAMPLE_IMAGES, _SAMPLE_VALUES // self.dataset.pixels.shape[1] + 256)
        return self._distorter.distort(self._pixels(self._shuffled_rows(random)[:count]), random)

    def _shuffled_rows(self, random: np.random.Generator) -> Labels:
        parts, first = [self.training_rows], len(self.dataset)
        for count, pool_size in zip(self._drawn_per_epoch, self._pool_sizes, strict=True):
            parts.append(first + random.choice(pool_size, count, replace=False))
            first += pool_size
        return random.permutation(np.concatenate(parts))

    def _pixels(self, rows: Labels) -> Pixels:
        pixels: Pixels = self.dataset.pixels.take(rows, axis=0, mode="clip")
        drawn = rows >= len(self.dataset)
        pixels[drawn] = self._drawn[rows[drawn] - len(self.dataset)]
        return pixels

    def _draw(self, digit_count: int, non_digit_count: int) -> tuple[Pixels, Labels]:
        dataset, seed = self.dataset, self.recipe.seed
        if not digit_count + non_digit_count:
            return dataset.pixels[:0], dataset.labels[:0]
        if dataset.preprocessing != DIGIT or dataset.classes != DIGIT_CLASSES:
            raise BadValueError(
                "drawn_digits and non_digits need a set of handwritten digits with all ten "
                "classes, 0 to 9. Set both to 0, or choose another recipe."
            )
        rows = self.training_rows[:_MAX_DRAWN]
        own = dataset.pixels[rows], dataset.labels[rows]
        digits, labels = draw_digits(digit_count, *own, Stream.DRAWN_DIGITS.open(seed))
        non_digits = draw_non_digits(non_digit_count, *own, Stream.NON_DIGITS.open(seed))
        no_labels = np.full(non_digit_count, NO_CLASS)
        return np.concatenate([digits, non_digits]), np.concatenate([labels, no_labels])


def spread(rows: Labels, count: int) -> Labels:
    """Up to `count` rows from all through a split, whose first few favour some classes."""
    return rows[:: max(1, len(rows) // count)][:count]


def split(dataset: LabelledImages, recipe: Recipe) -> Split:
    """Hold out the same share of every class, but never a class's last image."""
    order = Stream.SPLIT.open(recipe.seed).permutation(len(dataset))
    labels, held = dataset.labels[order], np.zeros(len(dataset), bool)
    present = np.unique(labels)
    for label in present:
        members = np.flatnonzero(labels == label)
        count = min(max(1, round(recipe.validation * len(members))), len(members) - 1)
        held[members[:count]] = True
    if len(present) < 2 or not held.any():
        raise DatasetError(
            f"The set has {len(dataset)} usable images in {len(present)} class(es). Training needs "
            "at least two classes, and a second image in one of them to validate on."
        )
    return Split(order[~held], order[held])
