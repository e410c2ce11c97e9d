import io
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.api.samples import (
    IMAGES,
    begin_request,
    finish_request,
    metric,
    npy,
    photo,
    png,
    refusal,
)
from tests.servers import serve, wait_for

SLOW_IMAGE = {"size": (6000, 6000), "format": "PNG"}


@pytest.fixture(scope="module")
def tight():
    limits = {
        "MAX_BODY_BYTES": 1_000_000,
        "MAX_BUFFERED_BYTES": 8_000_000,
        "MAX_PIXELS": 40_000_000,
        "MAX_REQUESTS": 20,
        "MAX_WAITING_JOBS": 4,
        "MAX_DECODING_BYTES": 1,
    }
    with serve(env={f"DIGITS_{name}": value for name, value in limits.items()}) as server:
        yield server


@pytest.fixture(autouse=True)
def _settled(tight):
    wait_for(lambda: metric(tight, "digits_requests_in_flight") == 1)  # the scrape itself


@pytest.fixture(scope="module")
def impatient():
    with serve(env={"DIGITS_UPLOAD_TIMEOUT": 1}) as server:
        yield server


def test_a_declared_size_is_refused_before_the_body_is_sent(tight):
    assert b" 413 " in finish_request(begin_request(tight, b"", length=1_000_001))


def test_a_client_that_sends_all_before_it_reads_still_gets_its_refusal(tight):
    assert b" 413 " in finish_request(begin_request(tight, bytes(30_000_000)))


def test_an_undeclared_size_is_counted_as_it_streams(tight):
    response = tight.client.post("/predict", content=iter([bytes(100_000)] * 11))
    assert refusal(response) == (413, "too_large")


def test_too_many_pixels_are_refused(tight):
    assert refusal(tight.client.post("/predict", content=photo(0, (7000, 6000))))[0] == 413


@pytest.mark.parametrize(("uploads", "sent"), [(20, 1), (8, 999_999)], ids=["requests", "bytes"])
def test_the_excess_is_shed_while_probes_answer(tight, uploads, sent):
    with ExitStack() as held:
        for _ in range(uploads):
            held.enter_context(begin_request(tight, bytes(sent), length=1_000_000))
        wait_for(lambda: metric(tight, "digits_requests_in_flight") == uploads + 1)
        wait_for(lambda: tight.client.post("/predict", content=png()).is_error)
        assert refusal(tight.client.post("/predict", content=png())) == (503, "overloaded")
        head = b"POST /predict HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n" % len(png())
        address = tight.client.base_url.host, tight.client.base_url.port
        with socket.create_connection(address, timeout=30) as whole:
            whole.sendall(head + png())  # in one piece, as the express way takes it
            assert b" 503 " in whole.recv(100)
        assert tight.client.get("/readyz").is_success
    wait_for(lambda: tight.client.post("/predict", content=png()).is_success)


def test_a_full_photo_queue_sheds_photos_but_not_drawings(tight):
    with ThreadPoolExecutor(10) as pool:
        content = photo(**SLOW_IMAGE)
        photos = [pool.submit(tight.client.post, "/predict", content=content) for _ in range(10)]
        wait_for(lambda: metric(tight, "digits_queue_depth", queue="photo") >= 3)
        for drawing in (png(), photo(0, (600, 600))):
            assert tight.client.post("/predict", content=drawing).json()["digit"] == 7
        assert not all(future.done() for future in photos)
    outcomes = {future.result().json().get("code", "read") for future in photos}
    assert outcomes == {"read", "overloaded"}


def test_work_for_a_client_that_has_gone_is_dropped(tight):
    before = metric(tight, "digits_predictions_total")
    with ExitStack() as clients:
        for _ in range(5):
            clients.enter_context(begin_request(tight, photo(**SLOW_IMAGE)))
        wait_for(lambda: metric(tight, "digits_queue_depth", queue="photo") >= 3)
    wait_for(lambda: metric(tight, "digits_requests_in_flight") == 1)
    assert metric(tight, "digits_predictions_total") - before <= 3
    assert metric(tight, "digits_requests_total", route="/predict", status="499") >= 2


def test_an_evaluation_stops_when_its_client_goes(impatient):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as folders:
        for index in range(40):
            folders.writestr(f"{index % 2}/{index}.png", photo(**SLOW_IMAGE))
    files = {"files": ("set.zip", archive.getvalue())}
    with pytest.raises(httpx.ReadTimeout):
        impatient.client.post("/evaluate", files=files, timeout=httpx.Timeout(60, read=1))
    wait_for(lambda: metric(impatient, "digits_requests_total", route="/evaluate"))
    assert metric(impatient, "digits_requests_total", route="/evaluate", status="499") == 1


def test_a_long_wait_ends_in_503():
    env = {"DIGITS_QUEUE_TIMEOUT": 0.05, "DIGITS_MAX_DECODING_BYTES": 1}
    with serve(env=env) as server:
        waiting = [begin_request(server, photo(**SLOW_IMAGE)) for _ in range(4)]
        assert any(b"too slow" in answer for answer in list(map(finish_request, waiting)))


def test_predictions_are_answered_during_evaluations(tight):
    evaluations = [begin_request(tight, b"", path="/evaluate", method="GET") for _ in range(4)]
    wait_for(lambda: metric(tight, "digits_requests_in_flight") > 2)
    assert tight.client.post("/predict", content=png()).json()["digit"] == 7
    assert metric(tight, "digits_requests_in_flight") > 1
    assert all(b" 200 " in answer[:15] for answer in list(map(finish_request, evaluations)))


def test_a_stalled_upload_times_out(impatient):
    answer = finish_request(begin_request(impatient, png()[:20], length=1000))
    assert b" 408 " in answer
    assert b"upload_timeout" in answer


@pytest.mark.parametrize("sent", [b"", b"POST /predict HTTP/1.1\r\nhost"])
def test_a_request_that_never_begins_is_hung_up_on(impatient, sent):
    with socket.create_connection(("127.0.0.1", impatient.port), timeout=30) as connection:
        connection.sendall(sent)
        with suppress(ConnectionResetError):
            assert connection.recv(1) == b""


CHUNKED = b"POST /predict HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n"


@pytest.mark.parametrize("start", [b"GET / HTTP/1.1\r\n", CHUNKED + b"1\r\nx\r\n0\r\n"])
def test_endless_headers_or_trailers_are_cut_off(tight, start):
    with socket.create_connection(("127.0.0.1", tight.port), timeout=30) as connection:
        connection.sendall(start + b"x: ")
        with pytest.raises(ConnectionError):
            connection.sendall(b"a" * 50_000_000)


def test_a_client_that_stops_reading_is_hung_up_on(impatient):
    batch = npy(IMAGES.repeat(4, axis=0))
    with begin_request(impatient, batch, path="/predict/batch") as connection:
        wait_for(lambda: connection.recv(1, socket.MSG_PEEK))
        open_sockets = psutil.Process(impatient.process.pid).net_connections
        wait_for(lambda: connection.getsockname() not in [item.raddr for item in open_sockets()])
