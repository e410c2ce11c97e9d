"""Time and peak memory of the larger jobs, at their usual size and at ten times that."""

import argparse
import io
import json
import os
import re
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import eq
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
import numpy as np

from app.datasets.mnist import load_test_set
from benchmarks import samples
from benchmarks.machine import DIGITS, Program, describe_machine, free_port, running
from benchmarks.peers.launch import HOST
from benchmarks.tables import figure, table

_DISTINCT_CANVASES = 500


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    right: str


class Job(NamedTuple):
    title: str
    unit: str
    sizes: tuple[int, ...]
    measure: Callable[[int, int], Cost]  # given a size and a number of runs


def evaluate_built_in(count: int, runs: int) -> Cost:
    return served(lambda client: client.get("/evaluate"), runs, _score)


def evaluate_npz(count: int, runs: int) -> Cost:
    test_set, file = load_test_set(), io.BytesIO()
    images, labels = np.resize(test_set.pixels, (count, 28, 28)), np.resize(test_set.labels, count)
    np.savez_compressed(file, x_test=images, y_test=labels)
    files = {"files": ("set.npz", file.getvalue())}
    return served(lambda client: client.post("/evaluate", files=files), runs, _score)


def evaluate_zip(count: int, runs: int) -> Cost:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in _canvases(count):
            archive.writestr(name, content)
    files = {"files": ("set.zip", file.getvalue())}
    return served(lambda client: client.post("/evaluate", files=files), runs, _score)


def read_line(count: int, runs: int, width: int, height: int) -> Cost:
    test_set = load_test_set()
    photo = samples.photo_jpeg(
        list(test_set.pixels[:count]), np.random.default_rng(0), width, height
    )
    written = "".join(map(str, test_set.labels[:count]))

    def score(reading: Any) -> str:
        return f"{sum(map(eq, reading['text'], written))} of {count}"

    return served(lambda client: client.post("/read", content=photo), runs, score)


def read_long_line(count: int, runs: int) -> Cost:
    return read_line(count, runs, width=100 * count, height=200)


def read_large_photo(megapixels: int, runs: int) -> Cost:
    side = round(megapixels**0.5 * 1000 / 12**0.5)
    return read_line(6, runs, width=4 * side, height=3 * side)


def predict_folder(count: int, runs: int) -> Cost:
    """The whole command, start-up included, on every core."""
    with TemporaryDirectory() as folder:
        for name, content in _canvases(count):
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(content)
        costs = [_predict_once(Path(folder)) for _ in range(runs)]
    return sorted(costs)[runs // 2]


JOBS = {
    "evaluate": Job("GET /evaluate", "images", (10_000,), evaluate_built_in),
    "npz": Job("POST /evaluate, an .npz", "images", (10_000, 100_000), evaluate_npz),
    "zip": Job("POST /evaluate, a zip of canvases", "files", (500, 5_000), evaluate_zip),
    "line": Job("/read, a scanned line", "digits", (6, 60), read_long_line),
    "photo": Job("/read, a photo of 6 digits", "MP", (12, 120), read_large_photo),
    "folder": Job("digits predict, a folder of canvases", "files", (1_000, 10_000), predict_folder),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=list(JOBS), default=list(JOBS))
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    lines = []
    for job in map(JOBS.__getitem__, options.jobs):
        for size in job.sizes:
            print(f"{job.title}: {size:,} {job.unit}", file=sys.stderr)
            *figures, right = job.measure(size, options.runs)
            lines.append([job.title, f"{size:,} {job.unit}", *map(figure, figures), right])
    print(table(["Job", "Size", "Seconds", "CPU seconds", "Peak MB", "Right"], lines))
    print(f"\nMedians of {options.runs} runs; a new server for each line. {describe_machine()}.")


def served(
    send: Callable[[httpx.Client], httpx.Response], runs: int, score: Callable[[Any], str]
) -> Cost:
    with _new_server() as (server, client):
        times = []
        for _ in range(runs):
            started, cpu_before = time.perf_counter(), server.cpu_seconds()
            response = send(client)
            times.append((time.perf_counter() - started, server.cpu_seconds() - cpu_before))
        seconds, cpu_seconds = map(median, zip(*times, strict=True))
        answer = response.json()
        right = score(answer) if response.is_success else f"refused: {answer['detail']}"
        return Cost(seconds, cpu_seconds, sum(_peak_megabytes(server).values()), right)


@contextmanager
def _new_server() -> Iterator[tuple[Program, httpx.Client]]:
    port = free_port()
    with (
        running([*DIGITS, "serve", "--port", port]) as server,
        httpx.Client(base_url=f"http://{HOST}:{port}", timeout=300, trust_env=False) as client,
    ):
        server.wait_for(lambda: client.get("/readyz"))
        yield server, client


def _predict_once(folder: Path) -> Cost:
    started, cpu_before = time.perf_counter(), sum(os.times()[2:4])
    with running([*DIGITS, "predict", folder, "--json"]) as command:
        peaks: dict[int, float] = {}
        while command.process.poll() is None:
            peaks |= _peak_megabytes(command)
            time.sleep(0.05)
        seconds, cpu_seconds = time.perf_counter() - started, sum(os.times()[2:4]) - cpu_before
        output = command.output()
    answers, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
    labels = [file.parent.name for file in sorted(folder.rglob("*.png"))]
    right = sum(map(eq, (answer.get("label") for answer in answers["predictions"]), labels))
    return Cost(seconds, cpu_seconds, sum(peaks.values()), f"{right:,} of {len(labels):,}")


def _peak_megabytes(program: Program) -> dict[int, float]:
    """Each process's own highest resident size. Their sum counts shared libraries in each."""
    peaks = {}
    for member in program.family():
        with suppress(OSError):  # it has just ended
            if found := re.search(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{member.pid}/status").read_text()
            ):
                peaks[member.pid] = int(found[1]) * 1024 / 1e6
    return peaks


def _canvases(count: int) -> Iterator[tuple[str, bytes]]:
    """Named by class folder. Drawing them takes longer than reading them, so they repeat."""
    test_set, random = load_test_set(), np.random.default_rng(0)
    digits = test_set.pixels[: min(count, _DISTINCT_CANVASES)]
    drawn = [samples.canvas_png(digit, random) for digit in digits]
    for number in range(count):
        index = number % len(drawn)
        yield f"{test_set.labels[index]}/{number:06}.png", drawn[index]


def _score(report: Any) -> str:
    return f"{report['correct']:,} of {report['total']:,}"


if __name__ == "__main__":
    main()
