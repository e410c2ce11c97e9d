"""The exported network on ONNX Runtime, with one thread."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray

_CHUNK_IMAGES = 512  # faster than one large run, whose activations fall out of the cache


class OnnxNetwork:
    def __init__(self, file: str) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])

    def probabilities(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """[N, 784] to [N, 10]."""
        if len(pixels) > _CHUNK_IMAGES:
            chunks = np.split(pixels, range(_CHUNK_IMAGES, len(pixels), _CHUNK_IMAGES))
            return np.concatenate([self.probabilities(chunk) for chunk in chunks])
        result: NDArray[np.float32]
        (result,) = self._session.run(["probabilities"], {"pixels": pixels.astype(np.float32)})
        return result
