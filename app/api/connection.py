"""uvicorn's connection, with the express way for small predictions and the bounds that it lacks."""

import asyncio
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.api.application import Application

_MAX_HEAD_BYTES = 64 * 1024


class Connection(HttpToolsProtocol):
    """Hangs up on a client that never finishes its headers, or stops reading its answer."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        application = cast(Application, self.app)
        self._express = application.express
        self._patience = application.service.settings.upload_timeout
        self._with_express = False  # it holds this connection's latest read
        self._mid_request = False  # uvicorn's parser has read part of one
        self._head_bytes = 0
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

    def on_message_complete(self) -> None:
        self._mid_request = False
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
        super().data_received(data)
        if self.cycle and self.cycle.scope is self.scope:  # the latest request's head is whole
            self._head_bytes = 0
        elif self._head_bytes > _MAX_HEAD_BYTES:
            self.send_400_response("The request's headers are too long.")
        else:
            self._head_bytes += len(data)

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
