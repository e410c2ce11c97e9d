"""The network on the CPU."""

import numpy as np

from app.arrays import Floats, Pixels
from app.engines.low_rank import factorise
from app.network.layers import Layer
from app.network.mlp import Network

_CHUNK_IMAGES = 256  # keeps a chunk's activations in the processor's cache


class NumpyEngine:
    name = "numpy"
    on_device = False

    def __init__(self, network: Network) -> None:
        self._network = network
        self._basis: Floats | None = None
        first, *rest = network.layers
        if factors := factorise(first.weights):
            self._basis, weights = factors
            self._network = Network((Layer(weights, first.bias), *rest), network.leaky_slope)

    def probabilities(self, pixels: Pixels) -> Floats:
        if len(pixels) > _CHUNK_IMAGES:
            chunks = np.split(pixels, range(_CHUNK_IMAGES, len(pixels), _CHUNK_IMAGES))
            return np.concatenate([self.probabilities(chunk) for chunk in chunks])
        inputs = pixels.astype(np.float32)
        return self._network.probabilities(inputs if self._basis is None else inputs @ self._basis)

    def close(self) -> None:
        """There is nothing to give back."""
