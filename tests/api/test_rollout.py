import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from tests.api.samples import damage, metric, png, refusal, store_with
from tests.servers import serve, wait_for

ADMIN = {"authorization": "Bearer token"}
ENV = {"DIGITS_ADMIN_TOKEN": "token"}


def put(server, version):
    return server.client.put("/models/active", json={"version": version}, headers=ADMIN)


@contextmanager
def traffic(server):
    """Requests for a 7, over ever new connections. Each must be answered by the model it names."""
    stop = threading.Event()

    def send():
        models = set()
        while not stop.wait(0.01):
            response = server.client.post(
                "/predict", content=png(), headers={"connection": "close"}
            )
            answer = response.raise_for_status().json()
            assert answer["model"] in (f"always-{answer['digit']}", "mnist-v1")
            assert (answer["model"] == "mnist-v1") == (answer["digit"] == 7)
            models.add(answer["model"])
        return models

    with ThreadPoolExecutor(4) as pool:
        senders, seen = [pool.submit(send) for _ in range(4)], set()
        try:
            yield seen
        finally:
            stop.set()
        seen.update(*(sender.result() for sender in senders))


def test_every_worker_follows_and_no_request_fails(tmp_path, digits):
    store = store_with(tmp_path / "store", 1, 2, 3)
    damage(store.folder / "always-3" / "w1.npy")

    def all_serve(version):
        wait_for(lambda: metric(server, "digits_active_model", version=version) == 2)

    with serve("--store", store.folder, "--workers", 2, env=ENV) as server:
        all_serve("mnist-v1")
        with traffic(server) as seen:
            digits("models", "activate", "always-1", "--store", store.folder)
            all_serve("always-1")
            assert put(server, "always-2").json()["active"] == "always-2"
            all_serve("always-2")
            assert refusal(put(server, "always-3")) == (422, "bad_model")
            assert refusal(put(server, "../store")) == (404, "model_not_found")
            digits("models", "rollback", "--store", store.folder)
            all_serve("always-1")
    assert seen == {"mnist-v1", "always-1", "always-2"}


def test_the_old_model_serves_on_when_the_pointer_goes_wrong(tmp_path):
    store = store_with(tmp_path, 1, 2)
    store.activate("always-1")
    damage(tmp_path / "always-2" / "b2.npy")
    with serve("--store", tmp_path) as server:
        for pointer, complaint in [('{"active": "always-2"}', "checksum"), ("{", "cannot be read")]:
            (tmp_path / "_active.json").write_text(pointer)
            wait_for(lambda complaint=complaint: complaint in server.log())
            assert server.client.post("/predict", content=png()).json()["model"] == "always-1"


def test_a_hundred_swaps_leak_no_memory(tmp_path):
    store_with(tmp_path, 1, 2, hidden=1024)  # 3 MB each
    with serve("--store", tmp_path, env=ENV) as server:

        def memory_after(swaps):
            for swap in range(swaps):
                put(server, f"always-{swap % 2 + 1}").raise_for_status()
                assert server.client.post("/predict", content=png()).json()["digit"] == swap % 2 + 1
                server.client.post("/predict", content=png()[:90])
            return psutil.Process(server.process.pid).memory_info().rss

        settled = memory_after(20)
        assert memory_after(100) - settled < 40e6


def test_a_pinned_server_ignores_the_pointer(tmp_path):
    store_with(tmp_path, 1, 2).activate("always-2")
    with serve("--store", tmp_path, "--model", "always-1", env=ENV) as server:
        assert refusal(put(server, "always-2")) == (422, "bad_value")
        assert server.client.get("/models").json()["active"] == "always-1"


def test_uvicorn_is_not_ready_until_the_model_verifies(tmp_path):
    store = store_with(tmp_path, 1, 2)
    store.activate("always-1")
    damage(tmp_path / "always-1" / "w1.npy")
    command, env = ("uvicorn", "app.main:app"), {"DIGITS_STORE": tmp_path}
    with serve(command=command, env=env, probe="/healthz") as server:
        assert "w1.npy does not match its checksum" in server.client.get("/readyz").json()["detail"]
        assert refusal(server.client.post("/predict", content=png())) == (503, "not_ready")
        assert server.client.get("/v2/health/ready").status_code == 503
        store.activate("always-2")
        wait_for(lambda: server.client.get("/readyz").is_success)
        assert server.client.post("/predict", content=png()).json()["digit"] == 2


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--store", "absent"], "is not a folder"),
        (["--model", "absent"], "no model 'absent'"),
        (["--model", "always-1"], "checksum"),
        (["--model", "always-1", "--workers", 2], "checksum"),
        (["--engine", "pycnnl", "--workers", 2], "pycnnl"),
        (["--workers", -1], "DIGITS_WORKERS"),
    ],
)
def test_serve_says_why_it_cannot_start(tmp_path, digits, flags, words):
    damage(store_with(tmp_path / "model_store", 1).folder / "always-1" / "w2.npy")
    assert words in digits("serve", "--port", 0, *flags, succeeds=False).stderr
