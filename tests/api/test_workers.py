import signal
import socket
import subprocess
import sys

import psutil
import pytest

from app.cores import usable_cores
from tests.api.samples import IMAGES, begin_request, finish_request, metric, npy, photo, png
from tests.servers import serve, wait_for


def workers_of(server):
    children = psutil.Process(server.process.pid).children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if "spawn_main" in " ".join(child.cmdline())]


def is_listening(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_every_accepted_request(workers):
    with serve("--workers", workers) as server:
        body = photo()
        accepted = [begin_request(server, body[:-1], length=len(body)) for _ in range(6)]
        wait_for(lambda: metric(server, "digits_requests_in_flight") >= 7)
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as idle:
            idle.sendall(b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n")
            idle.recv(1)
            server.process.send_signal(signal.SIGTERM)
            finish_request(idle)  # an idle connection is closed when the shutdown begins
        wait_for(lambda: not is_listening(server))
        for connection in accepted:
            connection.sendall(body[-1:])
        assert all(b'"digit":7' in answer for answer in list(map(finish_request, accepted)))
        assert server.process.wait(60) == 0


def test_workers_pool_metrics_are_replaced_and_die_with_their_supervisor():
    with serve("--workers", 2) as server:
        wait_for(lambda: metric(server, "digits_active_model", version="mnist-v1") == 2)
        for body in [png()] * 40 + [b"text"] * 5:
            server.client.post("/predict", content=body, headers={"connection": "close"})
        server.client.post("/predict/batch", content=npy(IMAGES[:3] * 0))

        crashed = workers_of(server)[0]
        crashed.kill()
        wait_for(lambda: len(set(workers_of(server)) - {crashed}) == 2)
        wait_for(lambda: server.log().count("Serving mnist-v1") == 3)
        wait_for(lambda: metric(server, "digits_active_model") == 2)

        assert metric(server, "digits_requests_total", route="/predict", status="200") == 40
        assert metric(server, "digits_request_seconds_count", route="/predict") == 45
        assert metric(server, "digits_refusals_total", code="unsupported_image") == 5
        assert metric(server, "digits_batch_size_bucket", le="1.0") == 40
        assert metric(server, "digits_batch_size_sum") == 43
        assert metric(server, "digits_predictions_total") == 43
        assert metric(server, "digits_uncertain_predictions_total") == 3

        server.process.kill()
        wait_for(lambda: not is_listening(server))


def test_requests_that_arrive_together_share_a_batch():
    with serve() as server:
        server.process.send_signal(signal.SIGSTOP)
        together = [begin_request(server, png(), length=len(png()) + 1) for _ in range(20)]
        server.process.send_signal(signal.SIGCONT)
        wait_for(lambda: metric(server, "digits_requests_in_flight") == 21)
        server.process.send_signal(signal.SIGSTOP)
        for connection in together:
            connection.sendall(b"\0")
        server.process.send_signal(signal.SIGCONT)
        assert all(b'"digit":7' in answer for answer in list(map(finish_request, together)))
        assert metric(server, "digits_batch_size_sum") == 20
        assert metric(server, "digits_batch_size_count") <= 2


def test_a_port_in_use_is_a_clear_error(server, digits):
    assert "--port" in digits("serve", "--port", server.port, succeeds=False).stderr


def test_serving_imports_nothing_heavy():
    check = "import sys, app.main; print({'torch', 'matplotlib', 'onnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "150000 100000\n"}, True),
        ({"cpu.max": "20000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, files, limited):
    unlimited = usable_cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path) == (1 if limited else unlimited)
