import numpy as np
import pytest

from app.network.descent import descend, descend_sparsely
from app.network.mlp import Network
from app.network.optimizers import SGD
from app.network.parameters import Parameters


@pytest.mark.parametrize("sizes", [(40, 3), (40, 16, 8, 3)])
@pytest.mark.parametrize("density", [0, 0.1, 1])
def test_leaving_out_blank_pixels_changes_nothing(sizes, density):
    results = []
    for step in (descend, descend_sparsely):
        random, parameters = np.random.default_rng(0), Parameters(sizes)
        parameters.initialise("he", 1, random)
        network, optimizer = Network(parameters.layers, 0.1), SGD(parameters)
        for _ in range(5):
            inputs = random.random((6, 40), np.float32) * (random.random((6, 40)) < density)
            targets = np.eye(3, dtype=np.float32)[random.integers(3, size=6)]
            loss, _ = step(network, optimizer, inputs, targets, 0.1)
        results.append([loss, optimizer.steps, *parameters.values])
    np.testing.assert_allclose(*results, atol=1e-5)
