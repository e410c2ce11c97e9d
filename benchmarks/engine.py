"""The NumPy engine alone against ONNX Runtime, on one core, from uint8 pixels to probabilities."""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from app.arrays import Floats, Pixels
from app.datasets.mnist import load_test_set
from app.engines.selection import open_engine
from app.store.versions import SHIPPED_VERSION, Store
from benchmarks.machine import describe_machine, export_onnx
from benchmarks.peers.runtime import OnnxNetwork
from benchmarks.tables import figure, table

Network = Callable[[Pixels], Floats]

_GOALS = {1: 1.0, 64: None, 10_000: 1.0}  # batch size: how many times faster the engine is to be
_MOST_BATCHES = 2_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    with TemporaryDirectory() as folder:
        export_onnx(Path(folder, "model.onnx"))
        theirs = OnnxNetwork(str(Path(folder, "model.onnx"))).probabilities
    ours = open_engine("numpy", Store().load(SHIPPED_VERSION).network).probabilities

    machine = describe_machine()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with threadpool_limits(1):
        lines = [compare(ours, theirs, size, rounds) for size in _GOALS]
    heads = [
        "Batch",
        "NumPy, us an image",
        "ONNX Runtime",
        "Times faster (range)",
        "Goal",
        "Result",
    ]
    print(table(heads, lines))
    print(f"\nCPU time; medians of {rounds} rounds taken in turn. {machine}.")


def compare(ours: Network, theirs: Network, size: int, rounds: int) -> list[str]:
    pixels, random = load_test_set().pixels, np.random.default_rng(size)
    pairs = []
    for number in range(rounds):
        shuffled = random.permutation(pixels)
        starts = range(0, len(pixels) - size + 1, size)[:_MOST_BATCHES]
        batches = [shuffled[start : start + size] for start in starts]
        np.testing.assert_allclose(ours(batches[0]), theirs(batches[0]), atol=1e-4)
        order = (theirs, ours) if number % 2 else (ours, theirs)
        taken = {network: microseconds_an_image(network, batches) for network in order}
        pairs.append((taken[ours], taken[theirs]))

    ratios = [their_time / our_time for our_time, their_time in pairs]
    ratio, goal = median(ratios), _GOALS[size]
    return [
        f"{size:,}",
        *(figure(median(times)) for times in zip(*pairs, strict=True)),
        f"{ratio:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
        *((f"{goal:g}x", "met" if ratio >= goal else "missed") if goal else ("", "")),
    ]


def microseconds_an_image(network: Network, batches: Sequence[Pixels]) -> float:
    started = time.process_time()
    for batch in batches:
        network(batch)
    return (time.process_time() - started) * 1e6 / sum(map(len, batches))


if __name__ == "__main__":
    main()
