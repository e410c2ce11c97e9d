"""The promises of `Engine`, held against every engine. A new engine adds one name here."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np
import pytest

from app.engines.selection import open_engine
from app.engines.torch_engine import open_torch_engine
from app.errors import EngineError
from tests.engines.networks import assert_right, random_images, random_network, reference

ENGINES = [
    "numpy",
    *(
        pytest.param(name, marks=pytest.mark.heavy)
        for name in ("torch on its CPU device", "simulated mlu", "simulated cuda")
    ),
    "simulated pycnnl",
    "simulated pycnnl in the course's shape",
    *(pytest.param(name, marks=pytest.mark.hardware) for name in ("mlu", "cuda", "pycnnl")),
]
NETWORKS = {
    "leaky 512-128": random_network(784, 512, 128, 10, leaky_slope=0.1),
    "no hidden layer": random_network(784, 10),
    "deep, narrow and leaky": random_network(7, 9, 3, 11, 5, 20, leaky_slope=0.25),
    "colour images, two classes": random_network(3072, 16, 2),
}
SMALL = random_network(24, 16, 12, 10)


@pytest.fixture(params=ENGINES)
def start(request):
    name = request.param

    def open_simulated(network):
        return open_engine(name.split()[1], network)

    def open_real(network):
        try:
            return open_engine(name, network)
        except EngineError as error:
            if any(absent in str(error) for absent in ("is not installed", "finds no")):
                pytest.skip(str(error))
            raise

    def open_on_cpu(network):
        pytest.importorskip("torch")
        return open_torch_engine("cpu", network)

    match name.split():
        case ["simulated", "pycnnl", *course_shape]:
            card, opener = request.getfixturevalue("card"), open_simulated
            if course_shape:
                card.set("matrix_rows", "wrong")
        case ["simulated", device]:
            request.getfixturevalue("simulate_torch")(device)
            opener = open_simulated
        case ["torch", *_]:
            opener = open_on_cpu
        case _:
            opener = open_real
    with ExitStack() as engines:
        yield lambda network: engines.enter_context(closing(opener(network)))


@pytest.mark.parametrize("shape", NETWORKS)
def test_any_network_matches_float64(start, shape):
    assert_right(start(NETWORKS[shape]), NETWORKS[shape], count=70)


def test_any_batch_size_in_any_order(start):
    engine = start(SMALL)
    for size in (0, 1, 2, 8, 9, 14, 15, 64, 65, 513, 2047, 2048, 2049, 4097, 10_000, 1, 0):
        assert_right(engine, SMALL, size, seed=size)


def test_the_caller_owns_both_arrays(start):
    engine = start(SMALL)
    pixels = random_images(12, SMALL)
    pixels[0], pixels[2] = 0, 255
    pixels.flags.writeable = False
    layouts = [pixels[::2], np.asfortranarray(pixels), pixels[::-1], pixels[1::2]]

    kept = [engine.probabilities(layout) for layout in layouts]

    for layout, answers in zip(layouts, kept, strict=True):
        np.testing.assert_allclose(answers, reference(SMALL, layout), atol=2e-5)
        assert answers.flags.writeable


def test_threads_and_a_second_model_do_not_disturb_it(start):
    engine, other = start(SMALL), random_network(24, 8, 10, seed=5)
    with ThreadPoolExecutor(4) as threads:
        opening = threads.submit(start, other)
        list(threads.map(lambda seed: assert_right(engine, SMALL, seed % 20, seed), range(60)))
    engine.close()
    engine.close()
    assert_right(opening.result(), other)
