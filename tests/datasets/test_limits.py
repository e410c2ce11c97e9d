import gzip
import random
import struct
import tracemalloc
import zipfile
from collections import Counter

import numpy as np
import pytest

from app.errors import DatasetError, DigitsError, TooLargeError
from app.imaging.preprocessing import DIGIT
from tests.datasets.layouts import (
    DIGITS,
    cifar_binary,
    cifar_python,
    class_folders,
    csv_rows,
    csv_text,
    idx,
    idx_pair,
    mnist,
    mutated,
    noise,
    npy,
    npz,
    picture,
    tarred,
    upload,
    zipped,
)

MIB = 2**20
ROUNDS = 200
IMAGES, LABELS = noise(4, 5, 5), np.array([0, 1, 2, 1])
PAIR = idx_pair(IMAGES, LABELS)
IMAGES_FILE, LABELS_FILE = PAIR


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def zeros(size=64 * MIB):
    return gzip.compress(bytes(MIB)) * (size // MIB)


BOMBS = {
    "gzip": lambda: PAIR | {IMAGES_FILE: zeros()},
    "tar": lambda: {"s.tgz": zeros()},
    "zip": lambda: {"s.zip": zipped(PAIR | {IMAGES_FILE: bytes(24 * MIB)})},
    "gzip in a zip": lambda: {"s.zip": zipped(PAIR | {IMAGES_FILE: zeros()})},
    "blank lines": lambda: {"s.csv.gz": gzip.compress(b"\n" * 200_000)},
    "many entries": lambda: {"s.zip": zipped({f"1/{n}.png": b"" for n in range(3_000)})},
    "endless labels": lambda: idx_pair(
        np.full((10**6, 1, 1), 9, np.uint8), np.zeros(10**6, np.uint8)
    ),
    "tiny images": lambda: idx_pair(np.zeros((50_000, 1, 1)), np.zeros(50_000)),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_set_is_stopped_as_it_passes_its_limit(bomb):
    files = BOMBS[bomb]()

    def refused():
        with pytest.raises(TooLargeError, match="limit of 2,097,152 bytes"):
            upload(files, preprocessing=DIGIT, classes=DIGITS, max_bytes=2 * MIB)

    assert peak_bytes(refused) < 10 * MIB


def test_decoding_is_bounded_for_each_image_and_for_all():
    sheet = picture(np.zeros((1000, 1000), np.uint8))
    files = {f"{n % 2}/{n}.png": sheet for n in range(4)}
    with pytest.raises(TooLargeError, match=r"0/0\.png is too large"):
        upload(files, max_pixels=999_999)
    with pytest.raises(TooLargeError, match="the set has over 1,600,000 pixels"):
        upload(files, preprocessing=DIGIT, max_bytes=100_000)


def test_a_header_cannot_reserve_memory():
    promises = [
        PAIR | {IMAGES_FILE: struct.pack(">4I", 0x803, 2**31, 2**31, 2**31)},
        {
            "x.npy": npy(IMAGES).replace(b"(4, 5, 5), }      ", b"(4000000, 5, 5), }"),
            "y.npy": npy(LABELS),
        },
    ]

    def refused():
        for files in promises:
            with pytest.raises(DatasetError, match="is truncated: its header promises"):
                upload(files)

    assert peak_bytes(refused) < 4 * MIB


def test_zips_that_cannot_be_inflated_safely_are_refused():
    with pytest.raises(DatasetError, match="not compressed with Deflate"):
        upload({"s.zip": zipped(PAIR, zipfile.ZIP_BZIP2)})
    locked = bytearray(zipped(PAIR))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    with pytest.raises(DatasetError, match="has a password"):
        upload({"s.zip": bytes(locked)})


def test_a_tar_header_of_any_length_is_not_parsed():
    with pytest.raises(DatasetError, match="not a whole tar archive"):
        upload({"s.tar": tarred(PAIR | {"x" * 100_000: b""})})


def test_archives_are_not_opened_without_end():
    archive = zipped(PAIR)
    for _ in range(2):
        archive = zipped({"inner.zip": archive})
    with pytest.raises(DatasetError, match="no labelled set"):
        upload({"s.zip": archive})


def test_a_set_of_bytes_is_held_once():
    images, labels = mnist(0, 10_000)
    files = {IMAGES_FILE: gzip.compress(idx(images), 1), LABELS_FILE: idx(labels)}
    assert peak_bytes(lambda: upload(files)) < 1.7 * images.nbytes


STORED = zipfile.ZIP_STORED
SEEDS = {
    "idx": PAIR,
    "gzip": {f"{name}.gz": gzip.compress(content, mtime=0) for name, content in PAIR.items()},
    "csv": {"s.csv": csv_text(csv_rows(IMAGES, LABELS))},
    "bare csv": {"s.csv": csv_text(csv_rows(IMAGES / 256, LABELS, header=False), ";")},
    "npy": {"x.npy": npy(IMAGES / 255), "y.npy": npy(LABELS.astype(str))},
    "npz": {"s.npz": npz(x_test=IMAGES, y_test=LABELS)},
    "zip": {"s.zip": zipped(class_folders(IMAGES, LABELS))},
    "stored zip": {"s.zip": zipped(PAIR, STORED)},
    "tar": {"s.tar": tarred(class_folders(IMAGES, LABELS, "é/"))[:9216]},
    "binary batch": {"test_batch.bin": cifar_binary(noise(1, 32, 32, 3), [3])},
    "python batch": {"test_batch": cifar_python(noise(1, 32, 32, 3), [3], protocol=4)},
}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mutated_set_is_read_or_clearly_refused(seed):
    generator, outcomes = random.Random(seed), Counter()
    assert len(upload(SEEDS[seed]))
    for _ in range(ROUNDS):
        name, content = generator.choice(list(SEEDS[seed].items()))
        try:
            dataset = upload(SEEDS[seed] | {name: mutated(content, generator)}, max_bytes=8 * MIB)
        except DigitsError as error:
            assert error.status in {413, 422}  # noqa: PT017
            outcomes["refused"] += 1
        else:
            assert dataset.pixels.shape == (len(dataset), np.prod(dataset.preprocessing.shape))
            assert set(dataset.labels) <= set(range(len(dataset.classes)))
    assert outcomes["refused"]
