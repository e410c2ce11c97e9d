"""The network on the CPU."""

import numpy as np

from app.arrays import Floats, Pixels
from app.network.mlp import Network

_CHUNK_IMAGES = 512  # keeps a chunk's activations in the processor's cache


class NumpyEngine:
    name = "numpy"
    on_device = False

    def __init__(self, network: Network) -> None:
        self._network = network

    def probabilities(self, pixels: Pixels) -> Floats:
        result = np.empty((len(pixels), self._network.sizes[-1]), np.float32)
        for start in range(0, len(pixels), _CHUNK_IMAGES):
            chunk = slice(start, start + _CHUNK_IMAGES)
            result[chunk] = self._network.probabilities(pixels[chunk].astype(np.float32))
        return result

    def close(self) -> None:
        """There is nothing to give back."""
