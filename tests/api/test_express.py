"""A request that arrives in one read must fare exactly as one that comes the ordinary way."""

import json
import re
import signal
import socket

import httpx
import pytest

from tests.api.samples import metric, mutations, photo, png
from tests.api.test_predict import BAD_UPLOADS, ENVELOPES
from tests.servers import serve


def wire(target="/predict", *, extra=b"", **upload):
    request = httpx.Request("POST", "http://127.0.0.1", **upload)
    headers = b"".join(b"%b: %b\r\n" % header for header in request.headers.raw)
    return b"POST %b HTTP/1.1\r\n%b%b\r\n%b" % (target.encode(), headers, extra, request.read())


class Line:
    """A connection that sends whole requests at once."""

    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        self.file = self.socket.makefile("rb")

    def receive(self):
        head = b"".join(iter(lambda: self.file.readline() or pytest.fail("hung up"), b"\r\n"))
        body = self.file.read(int(re.search(rb"content-length: (\d+)", head)[1]))
        return re.sub(rb"(date|x-request-id): .*", rb"\1", head), body

    def ask(self, request):
        self.socket.sendall(request)
        return self.receive()


UPLOADS = (
    ENVELOPES
    | {name: case[0] for name, case in BAD_UPLOADS.items() if name != "oversized"}
    | {f"{side} pixels": {"content": photo(0, (side, side))} for side in (280, 600)}
)


@pytest.mark.parametrize("name", UPLOADS)
def test_both_ways_give_the_same_bytes(server, name):
    line = Line(server)
    assert line.ask(wire(**UPLOADS[name])) == line.ask(wire("/predict?ordinary", **UPLOADS[name]))


def test_both_ways_agree_on_mutated_images(server):
    line = Line(server)
    for image in mutations(png(), 100):
        assert line.ask(wire(content=image)) == line.ask(wire("/predict?ordinary", content=image))


@pytest.mark.parametrize("together", [True, False])
def test_pipelined_answers_keep_their_order(server, together):
    requests = [wire(content=body) for body in (png(0), photo(1, (600, 600)), png(2), b"x", png(3))]
    line = Line(server)
    for piece in [b"".join(requests)] if together else requests:
        line.socket.sendall(piece)
    bodies = [line.receive()[1][:10] for _ in requests]
    assert bodies == [b'{"digit":7', b'{"digit":2', b'{"digit":1', b'{"detail":', b'{"digit":0']


def test_a_body_that_looks_like_a_request_is_not_taken_for_one(server):
    inner, line = wire(content=png()), Line(server)
    refused = line.ask(b"POST /nowhere HTTP/1.1\r\ncontent-length: %d\r\n\r\n" % len(inner))
    assert b" 404 " in refused[0]
    line.socket.sendall(inner)
    assert b'"digit":2' in line.ask(wire(content=png(1)))[1]


def test_a_request_to_close_is_honoured(server):
    line = Line(server)
    assert b'"digit":7' in line.ask(wire(content=png(), extra=b"Connection: close\r\n"))[1]
    assert line.file.read() == b""


def test_an_offer_of_http_2_is_declined_and_answered(server):
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
    assert b'"digit":7' in Line(server).ask(wire(content=png(), extra=offer))[1]


def test_the_key_the_limits_and_the_metrics_hold():
    env = {"DIGITS_API_KEY": "key", "DIGITS_MAX_BODY_BYTES": 2000, "DIGITS_MAX_PIXELS": 784}
    key = b"Authorization: Bearer key\r\n"
    with serve(env=env) as server:
        line = Line(server)
        requests = [
            wire(content=png(), extra=key),
            wire(content=png()),
            wire(content=png() + bytes(2000), extra=key),
            wire(content=photo(0, (30, 30)), extra=key),
            wire(content=png(), extra=key),
        ]
        statuses = [int(line.ask(request)[0].split()[1]) for request in requests]
        assert statuses == [200, 401, 413, 413, 200]
        server.client.headers["authorization"] = "Bearer key"
        assert metric(server, "digits_request_seconds_count", route="/predict") == 5
        assert metric(server, "digits_predictions_total") == 2


def test_requests_that_arrive_together_get_their_own_answers(server):
    bodies = [b"text" if index % 7 == 3 else png(index) for index in range(80)]
    lines = [Line(server) for _ in bodies]
    alone = [
        json.loads(line.ask(wire(content=body))[1])
        for line, body in zip(lines, bodies, strict=True)
    ]
    server.process.send_signal(signal.SIGSTOP)
    try:
        for line, body in zip(lines, bodies, strict=True):
            line.socket.sendall(wire(content=body))
    finally:
        server.process.send_signal(signal.SIGCONT)
    for line, expected in zip(lines, alone, strict=True):
        answer = json.loads(line.receive()[1])
        assert answer.get("code") == expected.get("code")
        assert answer.get("probabilities") == pytest.approx(expected.get("probabilities"), abs=1e-5)
