"""How often /predict is right on what people send, and how often it knows when it is not.

python -m benchmarks.accuracy FOLDER

FOLDER holds real images as SOURCE/DIGIT/FILE. A refusal counts as a wrong answer, and as a flag.
"""

import argparse
import io
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np
from PIL import Image

from app.datasets.mnist import load_test_set
from benchmarks.model_card import share
from benchmarks.samples import photo_jpeg
from benchmarks.tables import figure, table
from tests.imaging.not_digits import scribble, side_by_side
from tests.imaging.pictures import encode
from tests.imaging.scenes import SCENES
from tests.servers import serve


class Outcome(NamedTuple):
    right: bool
    flagged: bool  # uncertain, or refused


def ask(client: httpx.Client, cases: Iterable[tuple[bytes, int | None]]) -> list[Outcome]:
    outcomes = []
    for content, digit in cases:
        response = client.post("/predict", content=content)
        if response.status_code in (413, 415, 422):
            outcomes.append(Outcome(right=False, flagged=True))
        else:
            answer = response.raise_for_status().json()
            outcomes.append(Outcome(answer["digit"] == digit, answer["uncertain"]))
    return outcomes


def report(heading: str, groups: dict[str, list[Outcome]]) -> None:
    rows = []
    for name, outcomes in groups.items():
        right, flagged = np.array(outcomes).T
        shares = map(share, (right, ~right & ~flagged, flagged))
        rows.append([name, f"{len(outcomes):,}", *shares])
    print(table([heading, "Images", "Right", "Wrong and not flagged", "Flagged"], rows), end="\n\n")


def with_total(groups: dict[str, list[Outcome]]) -> dict[str, list[Outcome]]:
    return groups | {"all": [outcome for group in groups.values() for outcome in group]}


def real_images(client: httpx.Client, folder: Path) -> None:
    sources: dict[str, list[Outcome]] = defaultdict(list)
    for path in sorted(folder.glob("*/[0-9]/[!.]*")):
        sources[path.parts[-3]] += ask(client, [(path.read_bytes(), int(path.parent.name))])
    if not sources:
        raise SystemExit(f"{folder} has no images laid out as SOURCE/DIGIT/FILE.")
    report("Source", with_total(sources))


def mnist_images(client: httpx.Client, count: int, each: int) -> None:
    test_set, random = load_test_set(), np.random.default_rng(0)
    digits, labels = test_set.pixels.reshape(-1, 28, 28), test_set.labels.tolist()

    def drawn(draw: Callable[..., bytes], rows: Iterable[int]) -> list[Outcome]:
        return ask(client, ((draw(digits[row], random), labels[row]) for row in rows))

    files = {
        "as 28x28 PNG": drawn(lambda digit, _: encode(digit), range(count)),
        "inverted, enlarged, as JPEG": drawn(SCENES["inverted_jpeg"], range(count)),
    }
    report("MNIST's test set", files)
    scenes = {
        name.replace("_", " "): drawn(draw, random.choice(len(digits), each))
        for name, draw in SCENES.items()
    }
    report("MNIST in a scene", with_total(scenes))


def not_digits(client: httpx.Client, each: int, photos: Path | None) -> None:
    digits, random = load_test_set().pixels.reshape(-1, 28, 28), np.random.default_rng(0)
    pairs = random.choice(digits, (4 * each, 2))
    others = {
        "empty scenes": [draw(0 * digits[0], random) for draw in [*SCENES.values()] * 4],
        "scribbles": [scribble(random) for _ in range(4 * each)],
        "two digits": [side_by_side(pair, random, random.integers(-4, 30)) for pair in pairs],
    }
    if photos:
        others["photos of other things"] = [path.read_bytes() for path in photos.rglob("*.jpg")]
    rows = []
    for name, contents in others.items():
        outcomes = ask(client, ((content, None) for content in contents))
        rows.append([name, f"{len(contents):,}", share(np.array(outcomes)[:, 1])])
    print(table(["Not one digit", "Images", "Flagged"], rows), end="\n\n")


def photo_speed(client: httpx.Client, rounds: int) -> None:
    photo = photo_jpeg(list(load_test_set().pixels[:1]), np.random.default_rng(0))

    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    pairs = [
        (
            seconds(lambda: client.post("/predict", content=photo).raise_for_status()),
            seconds(lambda: Image.open(io.BytesIO(photo)).convert("L").resize((28, 28))),
        )
        for _ in range(rounds)
    ]
    ours, pillows = (figure(1000 * statistics.median(times)) for times in zip(*pairs, strict=True))
    ratio = figure(statistics.median(theirs / mine for mine, theirs in pairs))
    heads = ["Photo", "/predict, ms", "Pillow's open, convert and resize, ms", "Ratio"]
    print(table(heads, [[f"12 MP JPEG, {len(photo) / 1e6:.1f} MB", ours, pillows, ratio]]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="real images; optional")
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs with no digit in them")
    parser.add_argument("--mnist", type=int, default=10_000, help="test images to send")
    parser.add_argument("--each", type=int, default=50, help="images of each scene")
    parser.add_argument("--rounds", type=int, default=15, help="timings of the photo")
    arguments = parser.parse_args()
    with serve() as server:
        if arguments.folder:
            real_images(server.client, arguments.folder)
        mnist_images(server.client, arguments.mnist, arguments.each)
        not_digits(server.client, arguments.each, arguments.photos)
        photo_speed(server.client, arguments.rounds)


if __name__ == "__main__":
    main()
