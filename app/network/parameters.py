"""A network's parameters as views of one flat array, so that an update is one sweep of memory."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np

from app.network.layers import Layer

Initialisation = Literal["fixed", "lecun", "xavier", "he"]


class Parameters:
    """Zeros, laid out as every layer's weights and then every layer's bias."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = tuple(sizes)
        shapes = list(pairwise(sizes))
        lengths = [math.prod(shape) for shape in shapes] + list(sizes[1:])
        self.values = np.zeros(sum(lengths), np.float32)
        self.weight_count = sum(lengths[: len(shapes)])
        pieces = np.split(self.values, np.cumsum(lengths[:-1]))
        self.layers = tuple(
            Layer(pieces[depth].reshape(shape), pieces[len(shapes) + depth])
            for depth, shape in enumerate(shapes)
        )

    def initialise(self, method: Initialisation, scale: float, random: np.random.Generator) -> None:
        """Draw normal weights, whose deviation is `scale` times the method's own."""
        for weights, _ in self.layers:
            fan_in, fan_out = weights.shape
            variance = {
                "fixed": 1,
                "lecun": 1 / fan_in,
                "xavier": 2 / (fan_in + fan_out),
                "he": 2 / fan_in,
            }[method]
            weights[:] = random.normal(0, scale * math.sqrt(variance), weights.shape)

    def assign(self, layers: Sequence[Layer]) -> None:
        for own, given in zip(self.layers, layers, strict=True):
            own.weights[:], own.bias[:] = given
