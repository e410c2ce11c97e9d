"""Bytes in, bytes out: the work of every peer, done the quickest way that we know.

It has none of the product's limits, checks or metrics, and trusts what it is sent.
"""

import gc
import io
import json
from collections.abc import Sequence
from typing import Any

import cv2
import imagecodecs
import numpy as np
import orjson
from numpy.typing import NDArray

from benchmarks.peers.launch import read_launch
from benchmarks.peers.runtime import OnnxNetwork

_PNG, _NPY, _V2 = b"\x89PNG", b"\x93NUMPY", b"{"


class Answers:
    def __init__(self) -> None:
        launch = read_launch()
        self.network = OnnxNetwork(launch.model_file)
        self._model_name = launch.model_name
        self._jpeg_mode = (
            cv2.IMREAD_GRAYSCALE if launch.tuning.full_size else cv2.IMREAD_REDUCED_GRAYSCALE_8
        )
        cv2.setNumThreads(1)
        calm_collector()

    def respond(self, bodies: Sequence[bytes]) -> list[bytes]:
        """Answer a batch of requests, all of one kind: images, .npy files or V2 messages."""
        if bodies[0].startswith(_NPY):
            return [self._respond_to_npy(body) for body in bodies]
        if bodies[0].startswith(_V2):
            return [self._respond_to_v2(body) for body in bodies]
        pixels = np.array([self._frame(body) for body in bodies]).reshape(-1, 784)
        return [orjson.dumps(prediction) for prediction in self._predict(pixels)]

    def _respond_to_npy(self, body: bytes) -> bytes:
        stream = io.BytesIO(body)
        np.lib.format.read_magic(stream)
        np.lib.format.read_array_header_1_0(stream)
        pixels = np.frombuffer(body, np.uint8, offset=stream.tell())  # np.load would copy them
        return orjson.dumps({"predictions": self._predict(pixels.reshape(-1, 784))})

    def _respond_to_v2(self, body: bytes) -> bytes:
        # Not every peer shows its program the headers, so the JSON's end is found by parsing it.
        _, end = json.JSONDecoder().raw_decode(body[:1024].decode("latin-1"))
        pixels = np.frombuffer(body, np.uint8, offset=end).reshape(-1, 784)
        rows = self.network.probabilities(pixels)
        output = {
            "name": "probabilities",
            "datatype": "FP32",
            "shape": rows.shape,
            "parameters": {"binary_data_size": rows.nbytes},
        }
        return orjson.dumps({"model_name": "digits", "outputs": [output]}) + rows.tobytes()

    def _frame(self, file: bytes) -> NDArray[Any]:
        image: Any
        if file.startswith(_PNG):
            image = imagecodecs.png_decode(file)
        else:
            image = cv2.imdecode(np.frombuffer(file, np.uint8), self._jpeg_mode)
        if image.ndim == 3:
            image = cv2.cvtColor(image, cv2.COLOR_RGBA2GRAY)
        return np.asarray(image) if image.shape == (28, 28) else _usual_steps(image)

    def _predict(self, pixels: NDArray[np.uint8]) -> list[dict[str, object]]:
        probabilities = self.network.probabilities(pixels)
        rows = probabilities.astype(np.float64).round(6).tolist()
        return [
            {
                "digit": digit,
                "label": str(digit),
                "confidence": row[digit],
                "uncertain": row[digit] < 0.8,
                "probabilities": row,
                "model": self._model_name,
            }
            for row, digit in zip(rows, probabilities.argmax(axis=1).tolist(), strict=True)
        ]


def calm_collector() -> None:
    """The product does this after start-up, so the peers do too."""
    gc.freeze()
    gc.set_threshold(50_000)


def _usual_steps(grey: NDArray[Any]) -> NDArray[Any]:
    """Invert, threshold, crop, fit into 20x20 and centre by mass in 28x28."""
    _, ink = cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    left, top, width, height = cv2.boundingRect(ink)
    size = [max(1, round(20 * side / max(width, height))) for side in (width, height)]
    digit = cv2.resize(
        ink[top : top + height, left : left + width], size, interpolation=cv2.INTER_AREA
    )
    mass = cv2.moments(digit)
    x, y = (round(14 - mass[moment] / mass["m00"]) for moment in ("m10", "m01"))
    return cv2.warpAffine(digit, np.array([[1, 0, x], [0, 1, y]], np.float32), (28, 28))
