"""An epoch of 784-512-128-10 at batch 100 beside PyTorch and scikit-learn, and how ours scales.

python -m benchmarks.training [--images 60000] [--rounds 3]

Each library has every core, unless OMP_NUM_THREADS and OPENBLAS_NUM_THREADS say otherwise. The
images are MNIST's test set over and over: only time is measured.
"""

import argparse
import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from app.datasets.labelled import LabelledImages
from app.datasets.mnist import load_test_set
from app.training.examples import Examples, Split
from app.training.recipe import Recipe
from app.training.trainer import Trainer
from benchmarks.datasets import peak_bytes
from benchmarks.tables import figure, table

HIDDEN = (512, 128)
BATCH = 100
RATES = {"sgd": 0.01, "adam": 0.001}

RunEpoch = Callable[[], object]


def ours(dataset: LabelledImages, optimizer: str) -> RunEpoch:
    settings = {"optimizer": optimizer, "learning_rate": RATES[optimizer], "inputs": "unit"}
    recipe = Recipe(hidden=HIDDEN, batch_size=BATCH).changed(settings)
    rows = np.arange(len(dataset))
    return Trainer(Examples(dataset, recipe, Split(rows, rows[:BATCH]))).run_epoch


def pytorch(dataset: LabelledImages, optimizer: str) -> RunEpoch:
    """At its best: ready float tensors, no DataLoader, and the fused optimizers."""
    import torch
    from torch import nn

    inputs, labels = torch.tensor(dataset.pixels) / 255, torch.tensor(dataset.labels)
    first, second = HIDDEN
    network = nn.Sequential(
        nn.Linear(784, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU(), nn.Linear(second, 10)
    )
    rule = torch.optim.SGD if optimizer == "sgd" else torch.optim.Adam
    stepper = rule(network.parameters(), lr=RATES[optimizer], fused=True)

    def run_epoch() -> None:
        for batch in torch.split(torch.randperm(len(labels)), BATCH):
            stepper.zero_grad()
            torch.autograd.backward(
                nn.functional.cross_entropy(network(inputs[batch]), labels[batch])
            )
            stepper.step()

    return run_epoch


def scikit_learn(dataset: LabelledImages, optimizer: str) -> RunEpoch:
    from sklearn.neural_network import MLPClassifier  # type: ignore[import-untyped]

    warnings.simplefilter("ignore")  # that one epoch has not converged
    inputs = dataset.pixels.astype(np.float32) / 255
    network = MLPClassifier(
        HIDDEN,
        solver=optimizer,
        learning_rate_init=RATES[optimizer],
        batch_size=BATCH,
        alpha=0,
        momentum=0,
        nesterovs_momentum=False,
    )
    return lambda: network.partial_fit(inputs, dataset.labels, classes=range(10))


Library = Callable[[LabelledImages, str], RunEpoch]
LIBRARIES: dict[str, Library] = {"Ours": ours, "PyTorch": pytorch, "scikit-learn": scikit_learn}


def measure(library: Library, optimizer: str, images: int, epochs: int) -> tuple[float, float]:
    """Seconds for the quickest epoch, and the peak memory added, in MB, with the images."""
    test_set, before = load_test_set(), peak_bytes()
    rows = np.arange(images) % len(test_set)
    run_epoch = library(
        replace(test_set, pixels=test_set.pixels[rows], labels=test_set.labels[rows]), optimizer
    )
    times = []
    for _ in range(epochs):
        started = time.perf_counter()
        run_epoch()
        times.append(time.perf_counter() - started)
    return min(times), (peak_bytes() - before) / 1e6


def alone(library: Library, optimizer: str, images: int, epochs: int = 2) -> tuple[float, float]:
    """In a process of its own, since one library's idle threads slow the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(measure, library, optimizer, images, epochs).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=60_000)
    parser.add_argument("--rounds", type=int, default=3, help="taken in turn; the median counts")
    options = parser.parse_args()

    rows = []
    for optimizer in RATES:
        rounds = [
            [alone(library, optimizer, options.images)[0] for library in LIBRARIES.values()]
            for _ in range(options.rounds)
        ]
        own, *peers = map(statistics.median, zip(*rounds, strict=True))
        rows.append([optimizer, *map(figure, (own, *peers)), f"{min(peers) / own:.2f}x"])
    print(table(["Seconds an epoch", *LIBRARIES, "Ours against the faster"], rows), flush=True)

    rows = [
        [f"{images:,}", *map(figure, alone(ours, "sgd", images, epochs=1))]
        for images in (options.images, 10 * options.images)
    ]
    print(f"\n{table(['Images', 'Seconds an epoch', 'Peak MB added'], rows)}")


if __name__ == "__main__":
    main()
