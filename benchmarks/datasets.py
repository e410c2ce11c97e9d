"""Time and peak memory to read a set of MNIST's size, and one ten times larger, in each layout.

python -m benchmarks.datasets [--images 60000]
"""

import argparse
import gzip
import multiprocessing
import struct
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from app.datasets.mnist import load_test_set
from app.datasets.reader import read_dataset

_BLOCK = 1_000  # images; a set is this block of MNIST's, over and over


def write_idx(folder: Path, copies: int) -> None:
    block = load_test_set()
    images, labels = block.pixels[:_BLOCK].reshape(-1, 28, 28), block.labels[:_BLOCK]
    arrays = {"images": images, "labels": labels.astype(np.uint8)}
    for role, array in arrays.items():
        shape = (copies * _BLOCK, *array.shape[1:])
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *shape)
        body = gzip.compress(array.tobytes())
        path = folder / f"train-{role}-idx{array.ndim}-ubyte.gz"
        path.write_bytes(gzip.compress(header) + body * copies)


def write_npz(folder: Path, copies: int) -> None:
    block = load_test_set()
    images = np.tile(block.pixels[:_BLOCK].reshape(-1, 28, 28), (copies, 1, 1))
    np.savez(folder / "set.npz", x_train=images, y_train=np.tile(block.labels[:_BLOCK], copies))


def write_csv(folder: Path, copies: int) -> None:
    block = load_test_set()
    rows = np.column_stack([block.labels[:_BLOCK], block.pixels[:_BLOCK]]).tolist()
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    with (folder / "train.csv").open("w") as file:
        file.writelines([text] * copies)


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "IDX, gzipped": write_idx,
    ".npz": write_npz,
    "CSV": write_csv,
}


def peak_bytes() -> int:
    """Unlike `getrusage`, Linux's own figure does not start from the parent's peak."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) * 1024


def measure(folder: Path) -> tuple[int, float, float]:
    """Images read, CPU seconds, and added peak memory as a multiple of the pixels' size."""
    before, started = peak_bytes(), time.process_time()
    dataset = read_dataset(folder, part="train")
    seconds = time.process_time() - started
    return len(dataset), seconds, (peak_bytes() - before) / dataset.pixels.nbytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=60_000, help="in the smaller set")
    copies = max(1, parser.parse_args().images // _BLOCK)
    print("| Layout | Images | CPU seconds | Peak memory / pixels |\n|---|---|---|---|")
    for layout, write in WRITERS.items():
        for scale in (1, 10):
            spawn = multiprocessing.get_context("spawn")
            with TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as fresh:
                write(Path(folder), copies * scale)
                images, seconds, memory = fresh.submit(measure, Path(folder)).result()
            print(f"| {layout} | {images:,} | {seconds:.2f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
