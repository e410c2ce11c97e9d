"""The operations page's promises that are figures: memory, promptness and the time to switch."""

import io
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw

from app.datasets.mnist import load_test_set
from app.store.versions import SHIPPED_VERSION, Store
from benchmarks import samples
from benchmarks.tables import table
from tests.servers import Server, serve, wait_for

Row = tuple[str, str]


def memory_at_the_pixel_limit() -> Iterator[Row]:
    page = Image.new("RGB", (12_000, 10_000), "white")
    ImageDraw.Draw(page).line([(4000, 2000), (8000, 2000), (5500, 8000)], "navy", 500)
    for name, options in [("PNG", {"compress_level": 1}), ("JPEG", {"progressive": True})]:
        page.save(file := io.BytesIO(), name, **options)
        with serve() as server, ThreadPoolExecutor(20) as pool:
            post, body = server.client.post, file.getvalue()
            answers = [pool.submit(post, "/predict", content=body) for _ in range(20)]
            statuses = Counter(answer.result().status_code for answer in answers)
            status = Path(f"/proc/{server.process.pid}/status").read_text()
        peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
        yield f"Twenty {name} images of 120 MP at once", f"{peak / 1e6:,.0f} MB; {dict(statuses)}"


def promptness() -> Iterator[Row]:
    digit = load_test_set().pixels[0]
    photo = samples.photo_jpeg([digit], np.random.default_rng(0))
    with serve() as server:
        loads: dict[str, Callable[[], object]] = {
            "nothing else": lambda: time.sleep(0.1),
            "eight clients of /evaluate": lambda: server.client.get("/evaluate"),
            "eight clients with 12 MP photos": lambda: server.client.post(
                "/predict", content=photo
            ),
        }
        for name, load in loads.items():
            median, p99 = _latency_beside(load, server, samples.framed_png(digit))
            yield f"A small /predict beside {name}", f"median {median:.1f} ms, p99 {p99:.1f} ms"


def _latency_beside(load: Callable[[], object], server: Server, png: bytes) -> list[float]:
    stop, milliseconds = threading.Event(), []

    def keep_loading() -> None:
        while not stop.is_set():
            load()

    with ThreadPoolExecutor(8) as pool:
        loaders = [pool.submit(keep_loading) for _ in range(8)]
        for _ in range(300):
            time.sleep(0.01)
            started = time.perf_counter()
            server.client.post("/predict", content=png).raise_for_status()
            milliseconds.append(1000 * (time.perf_counter() - started))
        stop.set()
    for loader in loaders:
        loader.result()
    return list(np.percentile(milliseconds, [50, 99]))


def switching() -> Iterator[Row]:
    with TemporaryDirectory() as folder, serve("--store", folder, "--workers", 2) as server:
        store, seconds = Store(Path(folder)), []
        shutil.copytree(store.path(SHIPPED_VERSION), store.folder / "twin")
        for version in [SHIPPED_VERSION, "twin"] * 5 + [SHIPPED_VERSION]:
            store.activate(version)
            started, both = time.monotonic(), f'version="{version}"}} 2.0'
            wait_for(lambda both=both: both in server.client.get("/metrics").text)
            seconds.append(time.monotonic() - started)
    yield "Two workers switch models", f"{max(seconds[1:]):.2f} s, the slowest of ten"


if __name__ == "__main__":
    print(table(("Case", "Measured"), [*promptness(), *switching(), *memory_at_the_pixel_limit()]))
