import numpy as np
import pytest

from app.engines.low_rank import factorise
from app.engines.numpy_engine import NumpyEngine
from app.store.versions import Store
from tests.api.samples import IMAGES, reference


def matrix(rank, seed=0):
    random = np.random.default_rng(seed)
    return (random.normal(size=(300, rank)) @ random.normal(size=(rank, 200))).astype(np.float32)


@pytest.mark.parametrize("rank", [1, 7, 60])
def test_the_rank_is_found_and_nothing_is_lost(rank):
    basis, coefficients = factorise(weights := matrix(rank))
    assert basis.shape == (300, rank)
    np.testing.assert_allclose(basis @ coefficients, weights, atol=1e-5 * np.abs(weights).max())


@pytest.mark.parametrize(
    "weights",
    [matrix(200), matrix(100), matrix(7) + matrix(200, seed=1) * 1e-5, matrix(1) * 0],
    ids=["full rank", "too little to gain", "nearly low rank", "zeros"],
)
def test_other_matrices_are_left_alone(weights):
    assert factorise(weights) is None


def test_the_shipped_model_factorises_and_keeps_every_answer():
    network = Store().load("mnist-v1").network
    assert factorise(network.layers[0].weights)
    found = NumpyEngine(network).probabilities(IMAGES.reshape(-1, 784))
    np.testing.assert_allclose(found, reference(IMAGES), atol=2e-5)
