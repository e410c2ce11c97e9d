"""Work too long for the event loop waits in a lane, bounded in threads, memory, length and time."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from app.api.exchange import ClientGoneError, Exchange
from app.errors import OverloadedError
from app.settings import Settings

T = TypeVar("T")


class _Ticket(NamedTuple):
    memory: int
    turn: asyncio.Future[None]


class Lane:
    """First come, first served. A job that needs more than the lane's memory runs alone."""

    def __init__(self, name: str, settings: Settings, *, threads: int, memory: int) -> None:
        self.name = name
        self._settings = settings
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._memory = self._free_memory = memory
        self._free_threads = threads
        self._queue: deque[_Ticket] = deque()

    @property
    def waiting(self) -> int:
        return len(self._queue)

    async def run(self, exchange: Exchange, work: Callable[[], T], *, memory: int = 0) -> T:
        memory = min(memory, self._memory)
        await self._wait_for_turn(memory, exchange.departure())
        job = asyncio.get_running_loop().run_in_executor(self._pool, work)
        # A thread cannot be stopped, so its share comes back when it ends, not its caller.
        job.add_done_callback(lambda _: self._release(memory))
        return await asyncio.shield(job)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    async def _wait_for_turn(self, memory: int, departure: asyncio.Future[None]) -> None:
        if len(self._queue) >= self._settings.max_waiting_jobs:
            raise OverloadedError(f"The {self.name} queue is full. Try again shortly.")
        ticket = _Ticket(memory, asyncio.get_running_loop().create_future())
        self._queue.append(ticket)
        self._admit()
        try:
            if not ticket.turn.done():
                await asyncio.wait(
                    [ticket.turn, departure],
                    timeout=self._settings.queue_timeout,
                    return_when=asyncio.FIRST_COMPLETED,
                )
            if departure.done():
                raise ClientGoneError
            if not ticket.turn.done():
                raise OverloadedError(f"The {self.name} queue is too slow. Try again shortly.")
        except BaseException:
            if ticket.turn.done():
                self._release(memory)
            else:
                self._queue.remove(ticket)
                self._admit()
            raise

    def _release(self, memory: int) -> None:
        self._free_threads += 1
        self._free_memory += memory
        self._admit()

    def _admit(self) -> None:
        spare = self._free_memory
        for ticket in list(self._queue):
            if not self._free_threads:
                return
            if ticket.memory > spare:
                spare = 0  # only jobs that need no memory may pass it, so it cannot be starved
                continue
            spare -= ticket.memory
            self._queue.remove(ticket)
            self._free_threads -= 1
            self._free_memory -= ticket.memory
            ticket.turn.set_result(None)
