"""Triton through PyTriton: `files` takes a file's bytes, and `digits` a tensor of pixels."""

import signal
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pytriton.decorators import batch
from pytriton.model_config import DynamicBatcher, ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig

from benchmarks.peers.answers import Answers
from benchmarks.peers.launch import HOST, read_launch


def main() -> None:
    port, _, _, tuning = read_launch()
    answers = Answers()

    @batch
    def files(body: NDArray[Any]) -> list[NDArray[Any]]:
        return [np.array(answers.respond(body[:, 0].tolist()), object)[:, None]]

    @batch
    def digits(pixels: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        return [answers.network.probabilities(pixels)]

    config = TritonConfig(http_address=HOST, http_port=port, allow_grpc=False, allow_metrics=False)
    batcher = DynamicBatcher(max_queue_delay_microseconds=1000 * tuning.wait_ms)
    with Triton(config=config) as triton:
        triton.bind(
            "digits",
            digits,
            [Tensor(name="pixels", dtype=np.uint8, shape=(784,))],
            [Tensor(name="probabilities", dtype=np.float32, shape=(10,))],
            config=ModelConfig(max_batch_size=10_000),
        )
        triton.bind(
            "files",
            [files] * tuning.workers,
            [Tensor(name="body", dtype=object, shape=(1,))],
            [Tensor(name="answer", dtype=object, shape=(1,))],
            config=ModelConfig(max_batch_size=tuning.batch, batcher=batcher),
        )
        signal.pause()  # serve() would take being frozen between turns for a fault, and stop


if __name__ == "__main__":
    main()
