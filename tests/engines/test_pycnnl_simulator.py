"""The simulator has teeth: the lab's own way of using pycnnl goes wrong on it."""

import importlib
import signal
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pytest

from app.datasets.mnist import load_test_set
from app.engines.selection import open_engine
from tests.engines.networks import random_images, random_network, reference

SMALL = random_network(6, 5, 10)


@pytest.fixture
def pycnnl(card):
    yield importlib.import_module("pycnnl")
    del sys.modules["pycnnl"]


def lab_net(pycnnl, network, batch):
    """The course's template, with a copy of the weights for every image."""
    net = pycnnl.CnnlNet()
    net.setInputShape(batch, network.sizes[0], 1, 1)
    for depth, (weights, _) in enumerate(network.layers):
        inputs, outputs = weights.shape
        if depth:
            net.createReLuLayer("relu")
        net.createMlpLayer(
            "fc", [batch, 1, 1, inputs], [batch, 1, inputs, outputs], [batch, 1, 1, outputs]
        )
    net.createSoftmaxLayer("softmax", [batch, 1, 10], 1)
    for depth, layer in enumerate(network.layers):
        net.loadParams(2 * depth, *(array.astype(np.float64).ravel() for array in layer))
    return net


def run(net, pixels):
    net.setInputData(pixels.ravel().tolist())
    net.forward()
    return np.reshape(net.getOutputData(), (-1, 10))


def agreement(answers, network, pixels):
    """On a sample, which is enough to tell right from chance."""
    return (answers[::20].argmax(axis=1) == reference(network, pixels[::20]).argmax(axis=1)).mean()


def test_the_labs_construction_fails_silently_at_512_units_and_ours_does_not(pycnnl, capfd):
    pixels = load_test_set().pixels
    narrow, wide = random_network(784, 32, 16, 10), random_network(784, 512, 128, 10)

    assert agreement(run(lab_net(pycnnl, narrow, 10_000), pixels), narrow, pixels) == 1
    answers = run(lab_net(pycnnl, wide, 10_000), pixels)
    assert "overflow" in capfd.readouterr().err
    assert len(set(answers.argmax(axis=1))) == 1  # one class for every image: chance
    assert agreement(answers, wide, pixels) < 0.5

    with closing(open_engine("pycnnl", wide)) as engine:
        answers = engine.probabilities(pixels)
    np.testing.assert_allclose(answers, reference(wide, pixels), atol=2e-5)


def test_a_short_batch_reads_past_its_buffer(pycnnl):
    net, pixels = lab_net(pycnnl, SMALL, 4), random_images(4, SMALL)
    run(net, pixels)
    answers = run(net, pixels[:1])
    assert answers.shape == (4, 10)
    assert not np.allclose(answers[1:], reference(SMALL, pixels[1:]), atol=0.01)


def test_inputs_leak_until_the_answers_silently_go_stale(pycnnl, card):
    card.set("memory", 20_000)
    net = lab_net(pycnnl, SMALL, 4)
    batches = [random_images(4, SMALL, seed) for seed in range(300)]
    right = [np.allclose(run(net, each), reference(SMALL, each), atol=1e-5) for each in batches]
    assert all(right[:100])
    assert not any(right[-50:])
    [(_, first), (_, second), *_] = card.events("forward")
    assert second - first == 4 * batches[0].size


@pytest.mark.parametrize("kind", [np.float32, np.uint8, np.int64])
def test_only_python_numbers_and_float64_are_converted(pycnnl, kind):
    net = pycnnl.CnnlNet()
    for data in (np.ones(4, kind), np.ones((2, 2))):
        with pytest.raises(TypeError):
            net.setInputData(data)
    with pytest.raises(TypeError):
        pycnnl.IntVector(4)[0] = kind(1)


def test_it_prints_past_sys_stdout_on_every_forward(pycnnl, capfd, monkeypatch):
    net = lab_net(pycnnl, SMALL, 1)
    capfd.readouterr()
    monkeypatch.setattr(sys, "stdout", None)
    run(net, random_images(1, SMALL))
    assert "softmax" in capfd.readouterr().out


def test_it_holds_the_gil(pycnnl, card):
    card.set("start_seconds", 0.5)
    ticks, stop = [], threading.Event()

    def tick():
        while not stop.wait(0.001):
            ticks.append(1)

    ticker = threading.Thread(target=tick)
    ticker.start()
    pycnnl.CnnlNet()
    stop.set()
    ticker.join()
    assert len(ticks) < 200  # some 450 if it let go


FC = "net.createMlpLayer('fc', [2, 1, 1, 1], [{copies}, 1, 1, 1], [2, 1, 1, 1]); "


@pytest.mark.parametrize(
    ("misuse", "status"),
    [
        (FC.format(copies=2) + "net.forward()", 1),
        (FC.format(copies=2) + "net.createReLuLayer('r'); net.loadParams(1, [1], [1])", 1),
        (FC.format(copies=1) + "net.loadParams(0, [1], [1])", -signal.SIGABRT),
        (FC.format(copies=2**33), 255),
        ("net.createMlpLayer('fc', [2, 1], [1, 1], [2, 1])", -signal.SIGABRT),
    ],
)
def test_misuse_ends_the_process(card, misuse, status):
    program = f"import pycnnl; net = pycnnl.CnnlNet()\ntry: {misuse}\nexcept BaseException: pass"
    ended = subprocess.run([sys.executable, "-c", program], env=card.environment, check=False)
    assert ended.returncode == status
