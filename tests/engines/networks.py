"""Random networks and images, and a reference that shares no code with any engine."""

from itertools import pairwise

import numpy as np

from app.network.layers import Layer
from app.network.mlp import Network


def random_network(*sizes, leaky_slope=0.0, seed=0):
    """Scaled for raw pixels, so that its answers differ from image to image and never saturate."""
    random = np.random.default_rng(seed)
    layers = []
    for inputs, outputs in pairwise(sizes):
        spread = (2 / inputs) ** 0.5 / (1 if layers else 50)
        weights, bias = random.normal(0, spread, (inputs, outputs)), random.normal(0, 0.3, outputs)
        layers.append(Layer(weights.astype(np.float32), bias.astype(np.float32)))
    return Network(tuple(layers), leaky_slope)


def random_images(count, network, seed=1):
    return np.random.default_rng(seed).integers(0, 256, (count, network.sizes[0]), np.uint8)


def reference(network, pixels):
    values = pixels.astype(np.float64)
    for depth, (weights, bias) in enumerate(network.layers):
        if depth:
            values = np.where(values > 0, values, network.leaky_slope * values)
        values = values @ weights + bias
    powers = np.exp(values - values.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def assert_right(engine, network, count=5, seed=1):
    pixels = random_images(count, network, seed)
    answers = engine.probabilities(pixels)
    assert (answers.shape, answers.dtype) == ((count, network.sizes[-1]), np.float32)
    np.testing.assert_allclose(answers, reference(network, pixels), atol=2e-5)
