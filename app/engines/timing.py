"""The stopwatch behind every speed that `digits doctor` reports."""

import statistics
import time
from collections.abc import Callable

_BUDGET_SECONDS = 0.2
_FEWEST_RUNS = 3


def median_seconds(action: Callable[[], object]) -> float:
    action()  # the first run pays for allocation and for choosing kernels
    durations: list[float] = []
    deadline = time.perf_counter() + _BUDGET_SECONDS
    while len(durations) < _FEWEST_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        action()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)
