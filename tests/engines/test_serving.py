"""Real servers on the simulated libraries."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import psutil
import pytest

from app.datasets.mnist import load_test_set
from app.store.versions import Store
from tests.engines.networks import reference
from tests.servers import serve, wait_for


@pytest.fixture(scope="module")
def known():
    pixels = load_test_set().pixels[:400]
    return pixels, reference(Store().load().network, pixels)


def ask(server, known, start, count=3):
    """The status. A 200 must carry NumPy's probabilities, and anything else must be a 503."""
    pixels, expected = (array[start : start + count] for array in known)
    body = io.BytesIO()
    np.save(body, pixels)
    response = server.client.post("/predict/batch", content=body.getvalue())
    if response.is_success:
        answers = [each["probabilities"] for each in response.json()["predictions"]]
        np.testing.assert_allclose(answers, expected, atol=1e-4)
    else:
        assert (response.status_code, response.json()["code"]) == (503, "engine_failed")
        assert "retry-after" in response.headers
    return response.status_code


def test_pycnnl_serves_through_recycling_slowness_and_failure(card, known):
    card.set("memory", 16 * 2**20)
    env = card.environment | {"DIGITS_MAX_LEAKED_BYTES": 4 * 2**20}
    with serve("--engine", "pycnnl", env=env) as server, ThreadPoolExecutor(8) as clients:
        assert server.client.get("/models").json()["engine"] == "pycnnl"
        statuses = clients.map(lambda start: ask(server, known, start, 30), range(150))
        assert set(statuses) == {200}
        assert len({pid for pid, _ in card.events("forward")}) >= 4

        card.set("held")  # a slow device must not hold up the event loop
        slow = clients.submit(ask, server, known, 0)
        wait_for(lambda: card.events("holding"))
        assert server.client.get("/healthz").is_success
        assert not slow.done()
        card.clear("held")
        assert slow.result() == 200

        def fails_with(fault):
            card.set(*fault)  # a successor that is warming up may meet it first
            return ask(server, known, 200) == 503

        for fault in [("skip", "output"), ("crash", "cnnl")]:
            wait_for(partial(fails_with, fault))
            wait_for(lambda: ask(server, known, 300) == 200)
        assert server.client.get("/readyz").is_success
        assert "softmax" not in server.log()


@pytest.mark.heavy
def test_torch_mlu_serves_and_recovers_from_failure(card, known):
    pytest.importorskip("torch")
    env = card.environment | {"ENABLE_FALLBACK_TO_CPU": 1}
    with serve("--engine", "mlu", env=env) as server:
        assert [allowed for _, allowed in card.events("may_fall_back")] == [0]
        assert ask(server, known, 0, 400) == 200
        for fault in ("skip", "error"):
            card.set(fault)
            assert ask(server, known, 10) == 503
            wait_for(lambda: ask(server, known, 20) == 200)
        assert server.client.get("/models").json()["engine"] == "mlu"


def test_only_the_servers_workers_touch_the_device(card, known):
    with serve("--engine", "pycnnl", "--workers", 2, env=card.environment) as server:
        wait_for(lambda: len(card.events("net")) == 3)  # the first is a trial before they start
        assert ask(server, known, 0) == 200
        owners = [psutil.Process(pid).ppid() for pid, _ in card.events("net")[1:]]
        assert len(set(owners)) == len(owners) == 2
        assert server.process.pid not in owners


def test_a_named_engine_that_cannot_run_stops_the_server(card, digits):
    card.set("absent")
    ended = digits("serve", "--port", 0, "--engine", "pycnnl", env=card.environment, succeeds=False)
    assert "The pycnnl engine cannot run here" in ended.stderr
