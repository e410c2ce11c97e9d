"""uvicorn's connection, with the express way for small predictions and the bounds that it lacks."""

import asyncio
import re
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.api.application import Application

_MAX_HEAD_BYTES = 64 * 1024
_MAX_PIPELINED = 1000
_H2C = re.compile(rb"\r\nupgrade: *h2c(?=\r\n)", re.I)


class Connection(HttpToolsProtocol):
    """Hangs up on a client that never finishes its headers, or stops reading its answer."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        application = cast(Application, self.app)
        self._express = application.express
        self._patience = application.service.settings.upload_timeout
        self._with_express = False  # it holds this connection's latest read
        self._mid_request = False  # uvicorn's parser has read part of one
        self._head_bytes = 0  # read since any body: headers, or a chunked body's trailers
        self._rest_until = 0.0  # the end of keep-alive, after an express answer
        self._last_seen: object = None
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._with_express:  # answers must leave in the order of their requests
            self._express.flush()
        busy = self._mid_request or self._working() or self.flow.write_paused
        if not busy and self._express.offer(self, data):
            self._with_express = True
            self._unset_keepalive_if_required()
        else:
            self.hand_back(data)

    def on_message_begin(self) -> None:
        self._mid_request = True
        super().on_message_begin()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._mid_request, self._head_bytes = False, 0
        super().on_message_complete()

    def shutdown(self) -> None:
        if self._with_express:
            self._express.flush()
        super().shutdown()

    def server_headers(self) -> bytes:
        return b"".join([b"%b: %b\r\n" % header for header in self.server_state.default_headers])

    def answer(self, response: bytes) -> None:
        self._with_express = False
        self._rest_until = self.loop.time() + self.timeout_keep_alive
        if not self.transport.is_closing():
            self.transport.write(response)

    def hand_back(self, data: bytes) -> None:
        """Give bytes to uvicorn, to be served through ASGI."""
        self._with_express, self._rest_until = False, 0.0
        if self.transport.is_closing():
            return
        self._head_bytes += len(data)
        super().data_received(data if self._mid_request else _without_h2c(data))
        if self._head_bytes > _MAX_HEAD_BYTES:
            self.send_400_response("The request's headers are too long.")
        elif len(self.pipeline) > _MAX_PIPELINED:
            self.transport.abort()

    def _working(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _watch(self) -> None:
        """Drop a client that we were waiting on last time, and that has done nothing since."""
        unsent = self.transport.get_write_buffer_size()
        resting = self.timeout_keep_alive_task or self.loop.time() < self._rest_until
        waiting = unsent or not (self._working() or self._with_express or resting)
        seen = (self.cycle, self._rest_until, unsent) if waiting else None
        if seen and seen == self._last_seen:
            self.transport.abort()
        self._last_seen = seen
        self._watchdog = self.loop.call_later(self._patience, self._watch)


def _without_h2c(data: bytes) -> bytes:
    """Decline HTTP/2, which Java and `curl --http2` ask for. uvicorn would drop their bodies."""
    offer = _H2C.search(data, 0, data.find(b"\r\n\r\n") + 2)
    return data[: offer.start()] + data[offer.end() :] if offer else data
