"""Working out what a course weight file leaves unsaid: its input scale and its activation.

A wrong guess often keeps most of the accuracy, but it shows plainly in the loss.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.arrays import Labels, Pixels
from app.network.equivalents import with_input_transform
from app.network.mlp import Network

_MNIST_MEAN, _MNIST_DEVIATION = 0.1307, 0.3081

# What students do to a pixel x, as (scale, offset). The lab's own comes first.
_SCALINGS = {
    (1.0, 0.0): "raw pixels",
    (1 / 255, 0.0): "pixels / 255",
    (2 / 255, -1.0): "pixels scaled to -1..1",
    (1 / 255 / _MNIST_DEVIATION, -_MNIST_MEAN / _MNIST_DEVIATION): "standardised pixels",
}
_SLOPES = (0.0, 0.01, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)

# "Clearly beaten": by this share of the loss, and by this many standard errors of the gain.
_CLEAR_SHARE = 0.05
_CLEAR_ERRORS = 3


class Convention(NamedTuple):
    """The network was trained on pixels * input_scale + input_offset."""

    input_scale: float = 1.0
    input_offset: float = 0.0
    leaky_slope: float = 0.0

    def apply(self, network: Network) -> Network:
        """The network that reads raw pixels and means the same."""
        scaled = with_input_transform(network, self.input_scale, self.input_offset)
        return replace(scaled, leaky_slope=self.leaky_slope)

    def __str__(self) -> str:
        scale, offset, slope = self
        spelled_out = f"pixels * {scale:g}" + (f" + {offset:g}" if offset else "")
        activation = f"leaky ReLU of slope {slope:g}" if slope else "plain ReLU"
        return f"{_SCALINGS.get((scale, offset), spelled_out)} and {activation}"


class Trial(NamedTuple):
    convention: Convention
    losses: NDArray[np.float64]  # [N]
    correct: int

    @property
    def loss(self) -> float:
        return float(self.losses.mean())

    def clearly_beats(self, other: "Trial") -> bool:
        gains = other.losses - self.losses  # paired, since the same images are hard for both
        noise = gains.std() / math.sqrt(len(gains))
        return bool(gains.mean() > max(_CLEAR_SHARE * other.loss, _CLEAR_ERRORS * noise))


def try_convention(
    network: Network, convention: Convention, pixels: Pixels, labels: Labels
) -> Trial:
    with np.errstate(all="ignore"):  # a wrong guess may overflow, and then simply loses
        logits = convention.apply(network).logits(pixels.astype(np.float32))
    exact = np.nan_to_num(logits, nan=0, posinf=0, neginf=0).astype(np.float64)
    losses = np.logaddexp.reduce(exact, axis=1) - exact[np.arange(len(labels)), labels]
    return Trial(convention, losses, int((exact.argmax(axis=1) == labels).sum()))


def choose_convention(
    network: Network,
    pixels: Pixels,
    labels: Labels,
    *,
    scaling: tuple[float, float] | None = None,
    slope: float | None = None,
) -> Trial:
    """The lowest loss, unless the lab's defaults come close. What is given is not in question."""
    scalings = list(_SCALINGS) if scaling is None else [scaling]
    slopes = _SLOPES if slope is None else (slope,)

    @cache
    def trial(convention: Convention) -> Trial:
        return try_convention(network, convention, pixels, labels)

    def lowest(conventions: Iterable[Convention]) -> Convention:
        return min(conventions, key=lambda convention: trial(convention).loss)

    best = default = Convention(*scalings[0], slopes[0])
    for _ in range(2):  # one question at a time costs a third of the whole grid
        best = lowest([Convention(*each, best.leaky_slope) for each in scalings])
        best = lowest([best._replace(leaky_slope=each) for each in slopes])
    # Each default stands or falls alone: scaled pixels are no evidence of a leak.
    for plainer in (
        default,
        best._replace(leaky_slope=default.leaky_slope),
        default._replace(leaky_slope=best.leaky_slope),
    ):
        if not trial(best).clearly_beats(trial(plainer)):
            return trial(plainer)
    return trial(best)
