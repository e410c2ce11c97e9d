"""The bounds that uvicorn does not put on a connection: they lie outside any request."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD_BYTES = 64 * 1024


class BoundedConnection(HttpToolsProtocol):
    """Hangs up on a client that never finishes its headers, or stops reading its answer."""

    patience: float  # seconds; a stalled client is dropped after one to two times this

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0
        self._last_seen: object = None
        self._watch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and self.cycle.scope is self.scope:  # the latest request's head is whole
            self._head_bytes = 0
        elif self._head_bytes > _MAX_HEAD_BYTES:
            self.send_400_response("The request's headers are too long.")
        else:
            self._head_bytes += len(data)

    def _watch(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        working = self.cycle and not self.cycle.response_complete
        resting = self.timeout_keep_alive_task is not None  # uvicorn bounds this wait itself
        seen = (self.cycle, unsent) if unsent or not (working or resting) else None
        if seen and seen == self._last_seen:
            self.transport.abort()
        self._last_seen = seen
        self._watchdog = self.loop.call_later(self.patience, self._watch)
