"""The network on an MLU through pycnnl, the course's wrapper of Cambricon's CNNL.

The library is only ever imported in a worker: see `app.engines.worker` for why.
"""

import math
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from app.arrays import Floats, Pixels
from app.engines.device_engine import DeviceEngine
from app.engines.proof import CANARY_ROWS, GuardedBatch, Proof
from app.engines.timing import median_seconds
from app.engines.worker import WorkerSession
from app.errors import EngineError
from app.network.equivalents import with_plain_relu
from app.network.mlp import Network

# A net's batch size is fixed, and pycnnl converts every pixel as a Python object and then leaks
# it, padding included. That outweighs the cost of a call, so a small batch suits any load.
_BATCH_ROWS = 16
_ELEMENT_LIMIT = 2**31  # CNNL logs an error for a tensor this large, and carries on
_TIMED_ELEMENTS = 2**28  # 1 GiB a tensor, for the net that is only built to be timed


def open_pycnnl_engine(network: Network, max_leaked_bytes: int) -> DeviceEngine:
    if not find_spec("pycnnl"):
        raise EngineError(
            "pycnnl is not installed for this Python. On the course's image, use "
            "/torch/venv3/pytorch/bin/python."
        )

    def method(*, course_shape: bool) -> partial[WorkerSession]:
        return partial(WorkerSession, partial(_Session, network, course_shape), max_leaked_bytes)

    # The first follows from the library's source; the second is what students have run.
    methods = {
        "one copy of the weights": method(course_shape=False),
        "the course's shape": method(course_shape=True),
    }
    return DeviceEngine("pycnnl", methods)


class _Session:
    def __init__(self, network: Network, course_shape: bool) -> None:
        self.leaked_bytes = 0
        self._network = with_plain_relu(network)
        self._course_shape = course_shape
        inputs, *_, self._classes = network.sizes
        rows = min(_BATCH_ROWS, self._rows_below(_ELEMENT_LIMIT))
        if rows <= CANARY_ROWS or self._largest_weights() >= _ELEMENT_LIMIT:
            raise EngineError("A layer of this model is past CNNL's limit of 2^31 elements.")
        proof = Proof(network)
        self._net = self._build(rows)
        self._batch = GuardedBatch(np.zeros((rows, inputs), np.uint8), proof)
        proof.check(self.probabilities, [1, 4 * rows])

    def probabilities(self, pixels: Pixels) -> Floats:
        result = np.empty((len(pixels), self._classes), np.float32)
        for start in range(0, len(pixels), self._batch.capacity):
            chunk = slice(start, start + self._batch.capacity)
            result[chunk] = self._run(self._net, self._batch, pixels[chunk])
        return result

    def forward_seconds(self, pixels: Pixels) -> float:
        passes = math.ceil(len(pixels) / max(self._rows_below(_TIMED_ELEMENTS) - CANARY_ROWS, 1))
        images = pixels[: math.ceil(len(pixels) / passes)]
        buffer = np.zeros((len(images) + CANARY_ROWS, pixels.shape[1]), np.uint8)
        net = self._build(len(buffer))
        self._run(net, GuardedBatch(buffer, Proof(self._network)), images)  # a wrong net is fast
        return passes * median_seconds(net.forward)

    def close(self) -> None:
        """The library has no way to free anything."""

    def _run(self, net: Any, batch: GuardedBatch, pixels: Pixels) -> Floats:
        batch.load(pixels)
        net.setInputData(batch.buffer.ravel().tolist())  # it refuses uint8 and float32 arrays
        self.leaked_bytes += 4 * batch.buffer.size
        net.forward()
        return batch.unload(np.array(net.getOutputData(), np.float32).reshape(-1, self._classes))

    def _largest_weights(self) -> int:
        return max(layer.weights.size for layer in self._network.layers)

    def _rows_below(self, elements: int) -> int:
        """The largest batch whose every tensor has fewer elements than that."""
        per_row = self._largest_weights() if self._course_shape else max(self._network.sizes)
        return (elements - 1) // per_row

    def _build(self, rows: int) -> Any:
        pycnnl = import_module("pycnnl")

        def shape(*sizes: int) -> Any:
            vector = pycnnl.IntVector(len(sizes))
            for axis, size in enumerate(sizes):
                vector[axis] = size
            return vector

        # The library stores one copy of the weights for each entry of the first axis. The course
        # puts the images there; on the third axis they are the rows of one ordinary product.
        copies, matrix_rows = (rows, 1) if self._course_shape else (1, rows)
        net = pycnnl.CnnlNet()
        net.setInputShape(copies, 1, matrix_rows, self._network.sizes[0])
        for depth, layer in enumerate(self._network.layers):
            inputs, outputs = layer.weights.shape
            if depth:
                net.createReLuLayer(f"relu{depth}")
            net.createMlpLayer(
                f"fc{depth + 1}",
                shape(copies, 1, matrix_rows, inputs),
                shape(copies, 1, inputs, outputs),
                shape(copies, 1, matrix_rows, outputs),
            )
        net.createSoftmaxLayer("softmax", shape(rows, 1, self._classes), 2)
        for depth, layer in enumerate(self._network.layers):
            flat = [array.astype(np.float64).ravel() for array in layer]
            net.loadParams(2 * depth, *flat)  # the ReLU layers are counted too
        return net
