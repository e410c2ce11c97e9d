"""CIFAR-10's batches, in its binary and its Python version."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.arrays import Pixels
from app.datasets.files import DataFile
from app.datasets.parts import Part, choose_part, part_named_by
from app.datasets.raw import RawLabels, RawSet, label_text
from app.errors import BadValueError, DatasetError
from app.pickles import load_pickle

_BATCH_NAME = re.compile(r"(data_batch_\d+|test_batch)(\.bin)?")
_IMAGE_BYTES = 3 * 32 * 32  # all the red, then the green, then the blue
_CLASSES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)


def is_batch_name(base: str) -> bool:
    return _BATCH_NAME.fullmatch(base) is not None


def read_batches(files: Sequence[DataFile], part: Part) -> RawSet:
    """Read the batches among `files`, with the class names of any `batches.meta` beside them."""
    batches = [file for file in files if is_batch_name(file.base)]
    batches = choose_part(batches, [part_named_by(file.parts[-1:]) for file in batches], part)
    first = batches[0]
    for other in batches:
        if other.parts[:-1] != first.parts[:-1]:
            raise DatasetError(f"{first.name} and {other.name} are of two sets. Give only one.")
    titles = _class_names([file for file in files if file.parts[:-1] == first.parts[:-1]])
    # One of each, should a batch be there both gzipped and not.
    read = [_read_batch(file, len(titles)) for file in {f.base: f for f in batches}.values()]
    images = np.empty((sum(len(labels) for _, labels in read), 32, 32, 3), np.uint8)
    np.concatenate([planes.transpose(0, 2, 3, 1) for planes, _ in read], out=images)
    numbers, codes = np.unique(np.concatenate([labels for _, labels in read]), return_inverse=True)
    texts = [str(number) for number in numbers.tolist()]
    labels = RawLabels(codes.astype(np.int64), texts, [first.name] * len(texts), titles)
    return RawSet(images, labels, first.name)


def _read_batch(file: DataFile, class_count: int) -> tuple[Pixels, NDArray[Any]]:
    rows, labels = _binary_batch(file) if file.base.endswith(".bin") else _python_batch(file)
    if len(rows) != len(labels):
        raise file.fault(f"has {len(rows):,} images but {len(labels):,} labels.")
    if len(unknown := np.flatnonzero((labels < 0) | (labels >= class_count))):
        raise file.fault(
            f"gives image {unknown[0] + 1:,} the unknown label {labels[unknown[0]]}. "
            f"Its classes are 0 to {class_count - 1}."
        )
    return rows.reshape(-1, 3, 32, 32), labels.astype(np.int64)


def _binary_batch(file: DataFile) -> tuple[Pixels, NDArray[Any]]:
    content = file.read()
    if len(content) % (1 + _IMAGE_BYTES):
        raise file.fault(
            f"is truncated: its {len(content):,} bytes are not whole records of "
            f"{1 + _IMAGE_BYTES:,}. Download or copy it again."
        )
    records = np.frombuffer(content, np.uint8).reshape(-1, 1 + _IMAGE_BYTES)
    return records[:, 1:], records[:, 0]


def _python_batch(file: DataFile) -> tuple[Pixels, NDArray[Any]]:
    fields = _unpickled(file)
    rows, labels = fields.get("data"), fields.get("labels")
    if isinstance(labels, list) and all(type(n) is int and abs(n) < 2**63 for n in labels):
        labels = np.array(labels, np.int64)
    match rows, labels:
        case (
            np.ndarray(dtype=np.uint8, shape=(count, size)),
            np.ndarray(dtype=np.dtype(kind="i" | "u"), ndim=1),
        ) if count and size == _IMAGE_BYTES:
            return np.asarray(rows), np.asarray(labels)
    raise file.fault("is not a CIFAR-10 batch: it needs `data`, uint8 [N, 3072], and `labels`.")


def _class_names(neighbours: Sequence[DataFile]) -> Sequence[str]:
    for file in neighbours:
        if file.base == "batches.meta.txt":
            names: object = [line for line in file.head().splitlines() if line.strip()]
        elif file.base == "batches.meta":
            names = _unpickled(file).get("label_names")
        else:
            continue
        if isinstance(names, list) and all(isinstance(name, str | bytes) for name in names):
            titles = [label_text(name) for name in names]
            if len(set(titles)) == len(titles) > 0:
                return titles
        raise file.fault("does not name each class once.")
    return _CLASSES


def _unpickled(file: DataFile) -> dict[str, object]:
    content = file.read()
    try:
        fields = load_pickle(content)
    except BadValueError as error:
        raise file.fault(f"cannot be read. {error}") from error
    if not isinstance(fields, dict):
        raise file.fault("is not CIFAR-10's: it holds no dictionary.")
    return {label_text(key): value for key, value in fields.items()}
