"""The PyTorch engine beside plain eager PyTorch, host to host, and by the course's measure.

python -m benchmarks.accelerator --device cuda
"""

import statistics
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
import typer

from app.arrays import Floats, Pixels
from app.cli.output import console, plain_table
from app.datasets.mnist import load_test_set
from app.engines.timing import median_seconds
from app.engines.torch_engine import open_torch_engine
from app.errors import DigitsError
from app.inference.diagnosis import BATCH_SIZES, FULL_MARKS_RATIO, Baseline
from app.network.mlp import Network
from app.store.versions import Store


def plain_eager(network: Network, device: str) -> Callable[[Pixels], Floats]:
    """What a careful user would write: resident weights, no gradients, pixels sent as uint8."""
    modules: list[torch.nn.Module] = []
    for weights, bias in network.layers:
        linear = torch.nn.Linear(weights.shape[0], weights.shape[1])
        linear.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
        slope = network.leaky_slope
        modules += [linear, torch.nn.LeakyReLU(slope) if slope else torch.nn.ReLU()]
    model = torch.nn.Sequential(*modules[:-1], torch.nn.Softmax(dim=1)).to(device).eval()

    def probabilities(pixels: Pixels) -> Floats:
        with torch.inference_mode():
            answers: Floats = model(torch.from_numpy(pixels).to(device).float()).cpu().numpy()
        return answers

    return probabilities


def measure(network: Network, device: str, rounds: int) -> None:
    pixels = load_test_set().pixels.copy()  # torch wants to be able to write to it
    with closing(open_torch_engine(device, network)) as engine:
        eager = plain_eager(network, device)
        card = "the CPU" if device == "cpu" else getattr(torch, device).get_device_name()
        console.print(f"{network.sizes} on {card}, torch {torch.__version__}, {engine.method}")

        table = plain_table("Batch", "Eager", "Engine", "Ratio", "Same class", "Difference")
        for size in BATCH_SIZES:
            calls = [partial(each, pixels[:size]) for each in (eager, engine.probabilities)]
            in_turn = [[median_seconds(call) for call in calls] for _ in range(rounds)]
            theirs, ours = map(statistics.median, zip(*in_turn, strict=True))
            expected, answers = (call() for call in calls)
            table.add_row(
                f"{size:,}",
                f"{theirs * 1e6:,.0f} us",
                f"{ours * 1e6:,.0f} us",
                f"{theirs / ours:.2f}x",
                f"{(answers.argmax(axis=1) == expected.argmax(axis=1)).sum():,}",
                f"{np.abs(answers - expected).max():.1e}",
            )
        console.print(table)

        float64, forward = Baseline(network, pixels).seconds, engine.forward_seconds(pixels)
        console.print(
            f"The course's measure: {float64 * 1e3:.1f} ms / {forward * 1e3:.3f} ms = "
            f"{float64 / forward:.1f}x (full marks at {FULL_MARKS_RATIO}x)"
        )


def main(
    device: Literal["cuda", "mlu", "cpu"] = "cuda",
    rounds: Annotated[int, typer.Option(min=1)] = 5,
    model: str | None = None,
    store: Path | None = None,
) -> None:
    """Time both in turn, and report medians. `--device cpu` only shows that this script runs."""
    try:
        measure(Store(store).load(model).network, device, rounds)
    except DigitsError as error:
        raise SystemExit(f"Error: {error}") from error


if __name__ == "__main__":
    typer.run(main)
