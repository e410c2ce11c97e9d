from itertools import pairwise

import numpy as np
import pytest

from app.network.layers import Layer, cross_entropy, softmax
from app.network.mlp import Network
from app.network.parameters import Parameters


@pytest.mark.parametrize("leaky_slope", [0, 0.1])
@pytest.mark.parametrize("depth", range(5))
def test_gradients_match_finite_differences(depth, leaky_slope):
    random = np.random.default_rng(depth)
    sizes = random.integers(2, 7, depth + 2)
    layers = [Layer(random.normal(size=s), random.normal(size=s[1])) for s in pairwise(sizes)]
    network = Network(tuple(layers), leaky_slope)  # float64, so that differences are accurate
    inputs = random.normal(size=(6, sizes[0]))
    targets = random.dirichlet(np.ones(sizes[-1]), 6)

    gradients = [Layer(*map(np.empty_like, layer)) for layer in layers]
    activations = network.forward(inputs)
    network.backward(activations, cross_entropy(activations[-1], targets)[1], out=gradients)

    for array, gradient in zip(sum(layers, ()), sum(gradients, ()), strict=True):
        for index in np.ndindex(array.shape):
            original, losses = array[index], []
            for nudge in (1e-6, -1e-6):
                array[index] = original + nudge
                losses.append(cross_entropy(network.logits(inputs), targets)[0])
            array[index] = original
            assert gradient[index] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-6)


def test_huge_logits_give_exact_probabilities_and_a_finite_loss():
    logits = np.array([[1e30, 0, -1e30], [5000, 5000, 0]], np.float32)
    assert softmax(logits).tolist() == [[1, 0, 0], [0.5, 0.5, 0]]
    loss, _ = cross_entropy(logits[1:], np.array([[0, 0, 1]], np.float32))
    assert loss == pytest.approx(5000 + np.log(2))


@pytest.mark.parametrize(
    ("method", "deviation"),
    [("fixed", 1), ("lecun", 400**-0.5), ("xavier", (2 / 500) ** 0.5), ("he", (2 / 400) ** 0.5)],
)
def test_initial_weights_have_their_methods_deviation(method, deviation):
    parameters = Parameters((400, 100, 10))
    parameters.initialise(method, 0.5, np.random.default_rng(0))
    weights, bias = parameters.layers[0]
    assert weights.std() == pytest.approx(0.5 * deviation, rel=0.02)
    assert not bias.any()
