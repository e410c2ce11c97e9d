"""How often POST /read gets a whole number right, on a real server.

A labelled folder holds images named DIGITS__anything, at any depth. Its labels have no separators,
so those are ignored there. On the MNIST lines, the text must match exactly.
"""

import argparse
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import httpx
import numpy as np

from app.datasets.mnist import load_test_set
from benchmarks.tables import table
from tests.reading.lines import side_by_side
from tests.servers import serve

_DIGITS_IN_A_LINE = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="labelled images, such as cheques")
    parser.add_argument("--lines", type=int, default=2_000, help="MNIST lines; 2,000 use them all")
    arguments = parser.parse_args()
    with serve() as server:
        rows = [score("Five MNIST test digits", server.client, mnist_lines(arguments.lines))]
        if arguments.folder:
            images = labelled_images(arguments.folder)
            rows.append(score(arguments.folder.name, server.client, images, ignore=".,-"))
    print(table(["Images", "Right", "Not uncertain", "Right among those", "Refused"], rows))


def mnist_lines(count: int) -> Iterator[tuple[str, bytes]]:
    digits = load_test_set()
    order = np.random.default_rng(0).permutation(len(digits.labels))
    for rows in order.reshape(-1, _DIGITS_IN_A_LINE)[:count]:
        yield "".join(map(str, digits.labels[rows])), side_by_side(digits.pixels[rows])


def labelled_images(folder: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.rglob("*__*")):
        if path.is_file() and (label := re.match(r"(\d+)__", path.name)):
            yield label[1], path.read_bytes()


def score(
    name: str, client: httpx.Client, images: Iterable[tuple[str, bytes]], ignore: str = ""
) -> list[str]:
    total = right = sure = sure_and_right = refused = 0
    for label, image in images:
        total += 1
        response = client.post("/read", content=image)
        if response.is_client_error:
            refused += 1
            continue
        reading = response.raise_for_status().json()
        is_right = "".join(sign for sign in reading["text"] if sign not in ignore) == label
        right += is_right
        sure += not reading["uncertain"]
        sure_and_right += is_right and not reading["uncertain"]
    return [
        name,
        share(right, total),
        share(sure, total),
        share(sure_and_right, sure),
        str(refused),
    ]


def share(part: int, whole: int) -> str:
    return f"{part / whole:.1%} ({part:,} of {whole:,})" if whole else "none"


if __name__ == "__main__":
    main()
