"""Prometheus metrics that are right across workers and nearly free to keep.

Each worker counts in a sheet of its own: a record of numbers, mapped to a file when there are
several workers. A scrape adds up all the sheets. prometheus_client's own multi-process mode takes
a lock for every increment, and must be configured before it is imported.
"""

import os
import secrets
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from app import errors

_ROUTES = (
    *("/predict", "/predict/batch", "/read", "/evaluate", "/models", "/models/active"),
    *("/healthz", "/readyz", "/metrics", "/v2", "other"),
)
_ROUTE_INDEX = {route: index for index, route in enumerate(_ROUTES)}
_CODES = sorted(error.code for error in vars(errors).values() if hasattr(error, "code"))
_QUEUES = ("engine", "image", "photo", "bulk")
_STATUSES = 600
_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_BATCH_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)
_ALIVE_SECONDS = 3  # a worker silent for longer keeps its counts, and loses its gauges

# A histogram's row is a count for each bucket, the count above them all, and the sum.
_SHEET = np.dtype(
    [
        ("requests", "f8", (len(_ROUTES), _STATUSES)),
        ("seconds", "f8", (len(_ROUTES), len(_SECONDS) + 2)),
        ("batches", "f8", len(_BATCH_SIZES) + 2),
        ("refusals", "f8", len(_CODES)),
        ("answers", "f8", 2),  # all, uncertain
        ("queues", "f8", len(_QUEUES)),
        ("in_flight", "f8"),
        ("heartbeat", "f8"),
        ("version", "S64"),
        ("engine", "S16"),
    ]
)


class Metrics:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._sheet: NDArray[Any] = np.zeros(1, _SHEET)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"{os.getpid()}-{secrets.token_hex(4)}.sheet"
            self._sheet.tofile(path)  # real blocks: a full disk must not fail a later increment
            self._sheet = np.memmap(path, _SHEET, "r+")
        # A memoryview is indexed several times faster than an array.
        self._requests = [self._cells(row) for row in self._sheet["requests"][0]]
        self._seconds = [self._cells(row) for row in self._sheet["seconds"][0]]
        self._batches = self._cells(self._sheet["batches"][0])
        self._answers = self._cells(self._sheet["answers"][0])

    @staticmethod
    def route_label(path: str) -> str:
        """One of a fixed few, so that callers cannot make up labels."""
        return path if path in _ROUTE_INDEX else "/v2" if path.startswith("/v2/") else "other"

    def count_request(self, path: str, status: int, seconds: float) -> None:
        route = _ROUTE_INDEX[self.route_label(path)]
        self._requests[route][status] += 1
        histogram = self._seconds[route]
        histogram[bisect_left(_SECONDS, seconds)] += 1
        histogram[-1] += seconds

    def count_batch(self, images: int) -> None:
        self._batches[bisect_left(_BATCH_SIZES, images)] += 1
        self._batches[-1] += images

    def count_answers(self, answers: int, uncertain: int) -> None:
        self._answers[0] += answers
        self._answers[1] += uncertain

    def count_refusal(self, code: str) -> None:
        self._sheet["refusals"][0, _CODES.index(code)] += 1

    def set_gauges(
        self, *, version: str, engine: str, in_flight: int, queues: Mapping[str, int]
    ) -> None:
        sheet = self._sheet
        sheet["version"], sheet["engine"], sheet["in_flight"] = version, engine, in_flight
        sheet["queues"] = [queues[name] for name in _QUEUES]
        sheet["heartbeat"] = time.time()

    def render(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        sheets = self._sheet
        if self._folder:
            files = [path.read_bytes() for path in self._folder.glob("*.sheet")]
            whole = [content for content in files if len(content) == _SHEET.itemsize]
            sheets = np.frombuffer(b"".join(whole), _SHEET)
        yield from _request_metrics(sheets)
        yield from _answer_metrics(sheets)
        yield from _gauges(sheets[sheets["heartbeat"] > time.time() - _ALIVE_SECONDS])

    @staticmethod
    def _cells(row: NDArray[np.float64]) -> "memoryview[float]":
        return row.data.cast("B").cast("d")


def _request_metrics(sheets: NDArray[Any]) -> Iterator[Metric]:
    requests = CounterMetricFamily("digits_requests", "Requests.", labels=["route", "status"])
    counts = sheets["requests"].sum(axis=0)
    for route, status in np.argwhere(counts):
        requests.add_metric([_ROUTES[route], str(status)], counts[route, status])
    yield requests

    seconds = HistogramMetricFamily("digits_request_seconds", "Time to answer.", labels=["route"])
    for name, row in zip(_ROUTES, sheets["seconds"].sum(axis=0), strict=True):
        if row.any():
            seconds.add_metric([name], _buckets(_SECONDS, row), row[-1])
    yield seconds

    refusals = CounterMetricFamily("digits_refusals", "Requests that failed.", labels=["code"])
    for code, count in zip(_CODES, sheets["refusals"].sum(axis=0), strict=True):
        refusals.add_metric([code], count)
    yield refusals


def _answer_metrics(sheets: NDArray[Any]) -> Iterator[Metric]:
    row = sheets["batches"].sum(axis=0)
    yield HistogramMetricFamily(
        "digits_batch_size", "Images in a call of the engine.", _buckets(_BATCH_SIZES, row), row[-1]
    )
    answers, uncertain = sheets["answers"].sum(axis=0)
    yield CounterMetricFamily("digits_predictions", "Images answered.", answers)
    yield CounterMetricFamily("digits_uncertain_predictions", "Uncertain answers.", uncertain)


def _gauges(living: NDArray[Any]) -> Iterator[Metric]:
    yield GaugeMetricFamily("digits_requests_in_flight", "Unanswered.", living["in_flight"].sum())

    queues = GaugeMetricFamily("digits_queue_depth", "Jobs waiting.", labels=["queue"])
    for name, depth in zip(_QUEUES, living["queues"].sum(axis=0), strict=True):
        queues.add_metric([name], depth)
    yield queues

    active = GaugeMetricFamily(
        "digits_active_model", "Workers serving a version.", labels=["version", "engine"]
    )
    for (version, engine), workers in Counter(living[["version", "engine"]].tolist()).items():
        if version:
            active.add_metric([version.decode(), engine.decode()], workers)
    yield active


def _buckets(bounds: Sequence[float], row: NDArray[np.float64]) -> list[tuple[str, float]]:
    names = [*(str(float(bound)) for bound in bounds), "+Inf"]
    return list(zip(names, row[:-1].cumsum().tolist(), strict=True))
