"""Holding an engine to NumPy: in full when it opens, and by two known rows in every batch."""

from collections.abc import Callable, Iterable

import numpy as np

from app.arrays import Floats, Pixels
from app.errors import EngineError
from app.network.layers import softmax
from app.network.mlp import Network

CANARY_ROWS = 2

_PROBE_IMAGES = 61  # prime, so that a row in the wrong place seldom meets its own copy
_TOLERANCE = 1e-3  # of a probability: far above rounding, and far below any lost step


def probe_images(count: int, width: int) -> Pixels:
    """Noise from faint to bright, so that some of it leaves any network undecided."""
    random = np.random.default_rng(0)
    ceilings = np.geomspace(4, 256, count).astype(int)[:, None]
    pixels = random.integers(0, ceilings, (count, width), np.uint8)
    pixels[random.random((count, width), np.float32) < 0.7] = 0
    return pixels


class Proof:
    """Images, and what float64 NumPy answers for them."""

    def __init__(self, network: Network) -> None:
        self._pixels = probe_images(_PROBE_IMAGES, network.sizes[0])
        with np.errstate(all="ignore"):
            exact = network.logits(self._pixels.astype(np.float64))
            rounding = np.abs(network.logits(self._pixels.astype(np.float32)) - exact).max()
        if not np.isfinite(rounding):
            raise EngineError("The model's weights overflow float32, so no engine can run it.")
        self._answers = softmax(exact).astype(np.float32)
        # Huge logits cost float32 itself some precision, which is no fault of an engine's.
        self.tolerance = min(_TOLERANCE + 4 * float(rounding), 0.1)

    def check(self, probabilities: Callable[[Pixels], Floats], batch_sizes: Iterable[int]) -> None:
        for turn, size in enumerate(batch_sizes):
            rows = (np.arange(size) + turn) % _PROBE_IMAGES
            difference = np.abs(probabilities(self._pixels[rows]) - self._answers[rows]).max()
            if not difference <= self.tolerance:  # true of NaN too
                raise EngineError(
                    f"Its probabilities differ from NumPy's by {difference:.2g} at batch {size}."
                )

    def canaries(self) -> tuple[Pixels, Floats]:
        """Two images [2, in] and their answers: a close call, which any fault upsets, and the
        image whose answer is farthest from it."""
        closest = self._answers.max(axis=1).argmin()
        farthest = np.abs(self._answers - self._answers[closest]).max(axis=1).argmax()
        pair = np.array([closest, farthest])
        return self._pixels[pair], self._answers[pair]


class GuardedBatch:
    """A device's input of fixed size: a canary, the images, padding, and another canary.

    A device can skip a step in silence and hand back the previous batch's numbers. The canaries
    trade places on every load, so stale numbers fail as surely as meaningless ones.
    """

    def __init__(self, buffer: Pixels, proof: Proof) -> None:
        self.buffer = buffer
        self.capacity = len(buffer) - CANARY_ROWS
        self._ends = slice(None, None, len(buffer) - 1)  # the first row and the last
        self._canaries, self._answers = proof.canaries()
        self._tolerance = proof.tolerance
        self._images = slice(0)

    def load(self, pixels: Pixels) -> None:
        self._canaries, self._answers = self._canaries[::-1], self._answers[::-1]
        self._images = slice(1, 1 + len(pixels))
        self.buffer[self._ends] = self._canaries
        self.buffer[self._images] = pixels

    def unload(self, outputs: Floats) -> Floats:
        """The loaded images' rows of the device's outputs, if those can be trusted."""
        if not np.abs(outputs[self._ends] - self._answers).max() <= self._tolerance:
            raise EngineError("The device gave a wrong answer for a known image.")
        answers = outputs[self._images]
        if not abs(answers.sum() - len(answers)) < 0.5:  # one row of zeros or NaN is enough
            raise EngineError("The device gave probabilities that do not add up.")
        return answers
