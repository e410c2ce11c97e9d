"""One step of training on one batch: forward, loss, backward, update."""

from typing import NamedTuple

import numpy as np

from app.arrays import Floats
from app.network.layers import Layer, cross_entropy
from app.network.mlp import Network
from app.network.optimizers import Optimizer


class Outcome(NamedTuple):
    """How the network did on the batch, before the update."""

    loss: float
    logits: Floats  # [N, C]


def descend(
    network: Network, optimizer: Optimizer, inputs: Floats, targets: Floats, rate: float
) -> Outcome:
    activations = network.forward(inputs)
    loss, gradient = cross_entropy(activations[-1], targets)
    network.backward(activations, gradient, out=optimizer.gradients.layers)
    optimizer.step(rate)
    return Outcome(loss, activations[-1])


def descend_sparsely(
    network: Network, optimizer: Optimizer, inputs: Floats, targets: Floats, rate: float
) -> Outcome:
    """The same step for plain SGD, leaving out the pixels that are blank in the whole batch.

    Their weights neither affect the outputs nor change, and in 100 digits they are 3 in 10.
    """
    inked = np.flatnonzero(inputs.any(axis=0))
    (weights, bias), *rest = network.layers
    narrow = Network((Layer(weights.take(inked, axis=0), bias), *rest), network.leaky_slope)
    first_step, *other_steps = optimizer.gradients.layers
    steps = (Layer(first_step.weights[: len(inked)], first_step.bias), *other_steps)

    activations = narrow.forward(inputs.take(inked, axis=1))
    loss, gradient = cross_entropy(activations[-1], targets)
    narrow.backward(activations, rate * gradient, out=steps)  # linear, so the rate carries through
    for layer, step in zip(narrow.layers, steps, strict=True):
        for values, change in zip(layer, step, strict=True):
            values -= change
    weights[inked] = narrow.layers[0].weights
    optimizer.steps += 1
    return Outcome(loss, activations[-1])
