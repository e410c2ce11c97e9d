"""The commonest request, answered without the task, scope and futures that ASGI needs for each.

For a small image those cost more than decoding and the network together. So a `POST /predict` that
arrives in one read is tried here, with all the others of this turn of the event loop. Only a plain
success is answered. Anything else is handed back to uvicorn, byte for byte, and takes the ordinary
way through the gate: nothing here refuses a request or words an error.
"""

import asyncio
import time
from contextlib import suppress
from typing import Protocol

import httptools
import orjson

from app.api.payloads import open_upload
from app.api.service import INLINE_BYTES, Service, is_small
from app.imaging.preprocessing import Frame, Preprocessing

_ROUTE = "/predict"
_REQUEST_LINE = f"POST {_ROUTE} HTTP/1.1\r\n".encode()
_RESPONSE = b"HTTP/1.1 200 OK\r\n%bcontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
_REQUESTS_A_TURN = 128  # more gain little, and keep the probes waiting longer
_NEEDS_ASGI = frozenset({b"expect", b"origin", b"transfer-encoding", b"upgrade"})


class Client(Protocol):
    def answer(self, response: bytes) -> None: ...

    def hand_back(self, data: bytes) -> None: ...

    def server_headers(self) -> bytes: ...


class _Request:
    """One read from a socket, and what httptools finds in it."""

    __slots__ = ("arrived", "body", "client", "data", "headers")

    def __init__(self, client: Client, data: bytes) -> None:
        self.client = client
        self.data = data
        self.arrived = time.monotonic()
        self.headers: dict[bytes, bytes] = {}
        self.body = b""

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value

    def on_body(self, body: bytes) -> None:
        self.body = body

    def parse(self) -> bool:
        """Whether the read is exactly one request, on a connection that stays open."""
        httptools.HttpRequestParser(self).feed_data(self.data)
        headers, body_size = self.headers, len(self.data) - self.data.index(b"\r\n\r\n") - 4
        return (
            int(headers[b"content-length"]) == len(self.body) == body_size
            and headers.get(b"connection", b"keep-alive").lower() == b"keep-alive"
            and _NEEDS_ASGI.isdisjoint(headers)
        )


class Express:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._waiting: list[_Request] = []

    def offer(self, client: Client, data: bytes) -> bool:
        """Take what an idle connection has read, if it looks promising."""
        service, waiting = self._service, self._waiting
        if (
            not data.startswith(_REQUEST_LINE)
            or len(data) > INLINE_BYTES
            or len(data) > service.uploads.free_bytes
            or service.in_flight + len(waiting) >= service.settings.max_requests
        ):
            return False
        if not waiting:
            asyncio.get_running_loop().call_soon(self._take_turn)
        waiting.append(_Request(client, data))
        return True

    def flush(self) -> None:
        """Answer or hand back everything that was taken."""
        requests, self._waiting = self._waiting, []
        self._serve(requests)

    def _take_turn(self, seen: int = 1) -> None:
        if seen < len(self._waiting) < _REQUESTS_A_TURN:
            # More may have come while these were read. Left out, they would wait for two batches.
            asyncio.get_running_loop().call_soon(self._take_turn, len(self._waiting))
            return
        requests, self._waiting = self._waiting[:_REQUESTS_A_TURN], self._waiting[_REQUESTS_A_TURN:]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._take_turn)
        self._serve(requests)

    def _serve(self, requests: list[_Request]) -> None:
        answered: set[_Request] = set()
        with suppress(Exception):  # the ordinary way meets the same fault, and reports it
            answered = self._answer(requests)
        for request in requests:
            if request not in answered:
                request.client.hand_back(request.data)

    def _answer(self, requests: list[_Request]) -> set[_Request]:
        classifier, metrics = self._service.rollout.current().classifier, self._service.metrics
        if classifier.engine.on_device or not (
            frames := self._frames(requests, classifier.preprocessing)
        ):
            return set()
        predictions = classifier.predict(list(frames.values()))
        bodies = [orjson.dumps(prediction) for prediction in predictions]
        metrics.count_batch(len(predictions))
        metrics.count_answers(len(predictions), sum([item["uncertain"] for item in predictions]))
        headers, now = requests[0].client.server_headers(), time.monotonic()
        for request, body in zip(frames, bodies, strict=True):
            metrics.count_request(_ROUTE, 200, now - request.arrived)
            request.client.answer(_RESPONSE % (headers, len(body), body))
        return set(frames)

    def _frames(
        self, requests: list[_Request], preprocessing: Preprocessing
    ) -> dict[_Request, Frame]:
        """Each step runs over all the requests in turn, which keeps its code in the cache."""
        settings, access = self._service.settings, self._service.access
        images, frames = {}, {}
        for request in requests:
            try:
                if request.parse() and len(request.body) <= settings.max_body_bytes:
                    access.require_key(request.headers, _ROUTE)
                    content_type = request.headers.get(b"content-type", b"")
                    if is_small(image := open_upload(content_type, settings, request.body)):
                        images[request] = image
            except Exception:
                continue
        framed = preprocessing.prepare_framed(list(images.values()))
        for position, (request, image) in enumerate(images.items()):
            try:
                frames[request] = framed.get(position) or preprocessing.prepare(image)
            except Exception:
                continue
        return frames
