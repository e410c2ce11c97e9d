"""Preparing many image files on every core, without making a few files wait for processes."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2

from app.cores import usable_cores
from app.errors import BadValueError, DigitsError, TooLargeError
from app.imaging.decoding import EncodedImage, open_image

_Prepared = TypeVar("_Prepared")

_CHUNK_SECONDS = 0.2  # of work: enough to fill a batch, little enough for progress to move
_START_SECONDS = 1.0  # about what starting the workers costs
_BYTES_PER_PIXEL = 8  # 16-bit RGBA, uncompressed: no image within the pixel limit is larger


def prepare_files(
    paths: Sequence[Path], prepare: Callable[[EncodedImage], _Prepared], max_pixels: int
) -> Generator[list[_Prepared | DigitsError], None, None]:
    """Each file's result or error, in order, a chunk at a time. `prepare` must be picklable."""
    work = partial(_prepare_chunk, prepare, max_pixels)
    cores, done = usable_cores(), 0
    while done < len(paths):
        started = time.perf_counter()
        chunk: list[_Prepared | DigitsError] = []
        while done < len(paths) and time.perf_counter() - started < _CHUNK_SECONDS:
            chunk += work(paths[done : done + 1])
            done += 1
        seconds_left = (time.perf_counter() - started) / len(chunk) * (len(paths) - done)
        yield chunk
        if seconds_left - seconds_left / cores > _START_SECONDS:
            size = len(chunk)
            chunks = [paths[start : start + size] for start in range(done, len(paths), size)]
            yield from _on_workers(work, chunks, min(cores, len(chunks)))
            return


def _on_workers(
    work: Callable[[Sequence[Path]], _Prepared], chunks: Sequence[Sequence[Path]], count: int
) -> Generator[_Prepared, None, None]:
    # Not forked: this process may already hold an accelerator, which a fork cannot share.
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    try:
        # Workers inherit this, and so print no traceback if Ctrl-C comes while they start.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            results = pool.map(work, chunks)
        finally:
            signal.signal(signal.SIGINT, handler)
        yield from results
    except BrokenExecutor as error:
        raise DigitsError(
            "A worker process was killed, perhaps for want of memory. "
            "Lower DIGITS_MAX_PIXELS, or give fewer files at a time."
        ) from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Windows does not inherit it
    cv2.setNumThreads(1)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _prepare_chunk(
    prepare: Callable[[EncodedImage], _Prepared], max_pixels: int, paths: Sequence[Path]
) -> list[_Prepared | DigitsError]:
    results: list[_Prepared | DigitsError] = []
    for path in paths:
        try:
            results.append(prepare(open_image(_read(path, max_pixels), max_pixels=max_pixels)))
        except DigitsError as error:
            results.append(type(error)(str(error)))  # the original's traceback holds the image
    return results


def _read(path: Path, max_pixels: int) -> bytes:
    try:
        if (size := path.stat().st_size) > _BYTES_PER_PIXEL * max_pixels + 2**20:
            raise TooLargeError(
                f"The file has {size:,} bytes, more than an image of {max_pixels:,} pixels can."
            )
        return path.read_bytes()
    except OSError as error:
        raise BadValueError(f"The file cannot be read ({error.strerror}).") from error
