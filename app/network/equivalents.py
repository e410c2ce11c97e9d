"""Other ways to write the same network, for programs that lack a step of ours."""

from itertools import pairwise

import numpy as np

from app.network.layers import Layer
from app.network.mlp import Network


def with_plain_relu(network: Network) -> Network:
    """The same function without a leak, in hidden layers twice as wide.

    leaky(z) = relu(z) - slope * relu(-z). So each hidden layer gives both z and -z, and the next
    layer weighs the second half by -slope.
    """
    if not network.leaky_slope:
        return network
    layers = list(network.layers)
    for hidden, following in pairwise(range(len(layers))):
        weights, bias = layers[hidden]
        layers[hidden] = Layer(np.hstack([weights, -weights]), np.hstack([bias, -bias]))
        weights, bias = layers[following]
        layers[following] = Layer(np.vstack([weights, -network.leaky_slope * weights]), bias)
    return Network(tuple(layers))


def with_input_transform(network: Network, scale: float, offset: float) -> Network:
    """A network that gives for x what `network` gives for x * scale + offset."""
    (weights, bias), *rest = network.layers
    shift = offset * weights.sum(axis=0, dtype=np.float64)
    first = Layer(weights * np.float32(scale), (bias + shift).astype(np.float32))
    return Network((first, *rest), network.leaky_slope)
