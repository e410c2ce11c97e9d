"""A mixed load at twice the server's capacity: is every answer right, and is memory flat?

Requests are offered at a fixed rate, whether or not earlier ones have been answered. The active
model changes every few seconds, between two that give the same answers.
"""

import argparse
import asyncio
import random
import shutil
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import orjson
import psutil

from app.datasets.mnist import load_test_set
from app.store.versions import SHIPPED_VERSION, Store
from benchmarks import samples
from tests.servers import Server, serve

_MOST_CONNECTIONS = 900  # under the usual limit of 1,024 open files
_SWAP_SECONDS = 5


class Case(NamedTuple):
    request: bytes
    status: int
    numbers: list[float]  # the answer that an idle server gave, as `fingerprint` puts it


class Outcome(NamedTuple):
    capacity: float  # requests a second
    offered: float
    counts: Counter[str]
    memory: list[int]  # resident bytes, once a second


def fingerprint(body: Any) -> list[float]:
    """The numbers that tell one request's answer from any other's."""
    if "probabilities" in body:
        return list(body["probabilities"])
    parts = body.get("predictions") or body.get("digits") or []
    return [number for part in parts for number in fingerprint(part)] or [body.get("correct", 0)]


def mix(server: Server) -> tuple[list[Case], list[float]]:
    """Different requests, and how often each is sent."""
    digits, chance = load_test_set().pixels, np.random.default_rng(0)
    kinds = [
        (60, "POST /predict", [samples.framed_png(digit) for digit in digits[:200]]),
        (20, "POST /predict", [samples.canvas_png(digit, chance) for digit in digits[200:230]]),
        (4, "POST /predict", [samples.photo_jpeg([digit], chance) for digit in digits[230:233]]),
        (4, "POST /predict", [b"", b"text", samples.framed_png(digits[0])[:90]]),
        (
            5,
            "POST /read",
            [samples.photo_jpeg(list(digits[n : n + 5]), chance, 600, 200) for n in (0, 5)],
        ),
        (6, "POST /predict/batch", [samples.npy(digits[n : 2 * n]) for n in (3, 50, 300)]),
        (0.2, "GET /evaluate", [b""]),
    ]
    cases, weights = [], []
    for share, line, bodies in kinds:
        for body in bodies:
            answer = server.client.request(*line.split(), content=body)
            head = f"{line} HTTP/1.1\r\nhost: soak\r\ncontent-length: {len(body)}\r\n\r\n"
            cases.append(Case(head.encode() + body, answer.status_code, fingerprint(answer.json())))
            weights.append(share / len(bodies))
    return cases, weights


class Load:
    def __init__(self, server: Server) -> None:
        self.counts: Counter[str] = Counter()
        self._port = server.port
        self._cases, self._weights = mix(server)
        self._random = random.Random(0)
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def capacity(self, seconds: float) -> float:
        """Requests a second when 32 clients each wait for one answer before they ask again."""
        started = time.monotonic()

        async def client() -> None:
            while time.monotonic() - started < seconds:
                await self.ask()

        await asyncio.gather(*(client() for _ in range(32)))
        return self.counts["right"] / (time.monotonic() - started)

    async def offer(self, rate: float, seconds: float) -> None:
        started, offered = time.monotonic(), 0
        pending: set[asyncio.Task[None]] = set()
        while (elapsed := time.monotonic() - started) < seconds:
            for _ in range(due := int(elapsed * rate) - offered):
                if len(pending) < _MOST_CONNECTIONS:
                    pending.add(task := asyncio.create_task(self.ask()))
                    task.add_done_callback(pending.discard)
                else:
                    self.counts["not sent"] += 1
            offered += due
            await asyncio.sleep(0.005)
        await asyncio.gather(*pending)
        for _, writer in self._idle:
            writer.close()

    async def ask(self) -> None:
        [case] = self._random.choices(self._cases, self._weights)
        try:
            self.counts[await asyncio.wait_for(self._exchange(case), 120)] += 1
        except (OSError, EOFError, asyncio.TimeoutError):
            self.counts["unanswered"] += 1

    async def _exchange(self, case: Case) -> str:
        while self._idle and self._idle[-1][0].at_eof():  # closed by the server's keep-alive limit
            self._idle.pop()[1].close()
        if self._idle:
            reader, writer = self._idle.pop()
        else:
            reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(case.request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        await writer.drain()
        self._idle.append((reader, writer))
        status, numbers = int(head.split()[1]), fingerprint(orjson.loads(body))
        if status == 503 and b"retry-after" in head:
            return "shed"
        alike = (status, len(numbers)) == (case.status, len(case.numbers))
        return "right" if alike and np.allclose(numbers, case.numbers, 0, 2e-5) else "wrong"


async def _soak(server: Server, store: Store, seconds: float) -> Outcome:
    load = Load(server)
    capacity = await load.capacity(min(seconds, 10))
    load.counts.clear()
    offering = asyncio.create_task(load.offer(2 * capacity, seconds))
    memory: list[int] = []
    while not offering.done():
        memory.append(psutil.Process(server.process.pid).memory_info().rss)
        version = ("twin", SHIPPED_VERSION)[len(memory) // _SWAP_SECONDS % 2]
        await asyncio.to_thread(store.activate, version)
        await asyncio.wait([offering], timeout=1)
    offering.result()
    sent = load.counts.total() - load.counts["not sent"]
    return Outcome(capacity, sent / seconds, load.counts, memory)


def soak(seconds: float, *, core: int | None = None) -> Outcome:
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        shutil.copytree(store.path(SHIPPED_VERSION), store.folder / "twin")
        with serve("--store", folder, core=core) as server:
            return asyncio.run(_soak(server, store, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    outcome = soak(parser.parse_args().seconds, core=psutil.Process().cpu_affinity()[0])
    print(f"Capacity {outcome.capacity:,.0f} requests a second; offered {outcome.offered:,.0f}.")
    print(", ".join(f"{count:,} {name}" for name, count in outcome.counts.most_common()))
    tenths = np.array_split(np.array(outcome.memory) / 1e6, min(10, len(outcome.memory)))
    print("Median memory in each tenth of the run, MB:", *(f"{np.median(t):.0f}" for t in tenths))
    sys.exit(bool(outcome.counts["wrong"] or outcome.counts["unanswered"]))


if __name__ == "__main__":
    main()
