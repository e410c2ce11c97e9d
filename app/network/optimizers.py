"""Rules that turn gradients into steps. Each matches its namesake in PyTorch.

A rule makes up to a dozen passes over its arrays, so it works in place, on one chunk at a time.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from app.arrays import Floats
from app.network.parameters import Parameters

_CHUNK = 2**15  # values: a chunk of each of four arrays fits in a core's own cache
_EPSILON = 1e-8

# A running mean that gets no gradient (a border pixel, a dead unit) decays into the denormal
# numbers, on which many processors are tens of times slower. It is zeroed before it gets there.
_NEGLIGIBLE = 1e-30
_FLUSH_STEPS = 64


class Optimizer(ABC):
    """`l2` adds to the gradient; `weight_decay` shrinks the weights directly. Biases are spared."""

    running_means = 0

    def __init__(
        self,
        parameters: Parameters,
        *,
        momentum: float = 0.9,
        square_decay: float = 0.999,
        l2: float = 0.0,
        weight_decay: float = 0.0,
    ) -> None:
        self.parameters = parameters
        self.gradients = Parameters(parameters.sizes)  # filled by the caller, spoiled by `step`
        self.state = np.zeros((self.running_means, len(parameters.values)), np.float32)
        self.steps = 0
        self._momentum, self._square_decay = momentum, square_decay
        self._l2, self._weight_decay = l2, weight_decay

    def step(self, rate: float) -> None:
        self.steps += 1
        values, gradients = self.parameters.values, self.gradients.values
        for span in self._spans():
            value, gradient = values[span], gradients[span]
            if span.start < self.parameters.weight_count:
                if self._l2:
                    gradient += self._l2 * value
                if self._weight_decay:
                    value *= 1 - rate * self._weight_decay
            self._make_step_in_place(gradient, span, rate)
            value -= gradient
        if self.running_means and self.steps % _FLUSH_STEPS == 0:
            self.state *= np.abs(self.state) > _NEGLIGIBLE

    def _spans(self) -> list[slice]:
        weights = self.parameters.weight_count
        chunks = [slice(at, min(at + _CHUNK, weights)) for at in range(0, weights, _CHUNK)]
        return [*chunks, slice(weights, None)]

    @abstractmethod
    def _make_step_in_place(self, gradient: Floats, span: slice, rate: float) -> None:
        """Overwrite the gradient of this span of the parameters with what to take from them."""


class SGD(Optimizer):
    def _make_step_in_place(self, gradient: Floats, span: slice, rate: float) -> None:
        gradient *= rate


class Momentum(Optimizer):
    running_means = 1

    def _make_step_in_place(self, gradient: Floats, span: slice, rate: float) -> None:
        velocity = self.state[0, span]
        velocity *= self._momentum
        velocity += gradient
        np.multiply(velocity, rate, out=gradient)


class RMSProp(Optimizer):
    running_means = 1

    def _make_step_in_place(self, gradient: Floats, span: slice, rate: float) -> None:
        square = self.state[0, span]
        square *= self._square_decay
        square += (1 - self._square_decay) * np.square(gradient)
        gradient /= np.sqrt(square) + _EPSILON
        gradient *= rate


class Adam(Optimizer):
    """Kingma and Ba, 2015. With `weight_decay` it is AdamW."""

    running_means = 2

    def _make_step_in_place(self, gradient: Floats, span: slice, rate: float) -> None:
        # The state holds decaying sums. The factors that make unbiased means of them are
        # scalars, and applying those to the rate and to epsilon saves four passes.
        to_mean = (1 - self._momentum) / (1 - self._momentum**self.steps)
        to_root = math.sqrt((1 - self._square_decay) / (1 - self._square_decay**self.steps))
        total, square = self.state[0, span], self.state[1, span]
        total *= self._momentum
        total += gradient
        square *= self._square_decay
        square += np.square(gradient, out=gradient)
        np.sqrt(square, out=gradient)
        gradient += _EPSILON / to_root
        np.divide(total, gradient, out=gradient)
        gradient *= rate * to_mean / to_root


OPTIMIZERS: dict[str, type[Optimizer]] = {
    "sgd": SGD,
    "momentum": Momentum,
    "rmsprop": RMSProp,
    "adam": Adam,
    "adamw": Adam,
}
