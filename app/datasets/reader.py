"""One reader for every layout of labelled images."""

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from app.datasets.idx import parse_idx
from app.datasets.labelled import DIGIT_CLASSES, LabelledImages
from app.errors import DatasetError
from app.imaging.preprocessing import DIGIT, Preprocessing


class UploadedFile(NamedTuple):
    name: str
    content: bytes


def read_dataset(
    source: Path | Sequence[UploadedFile],
    *,
    part: Literal["train", "test"],
    preprocessing: Preprocessing | None = None,
    classes: Sequence[str] | None = None,
    max_bytes: int | None = None,
    max_pixels: int = 120_000_000,
) -> LabelledImages:
    if isinstance(source, Path):
        source = [UploadedFile(path.name, path.read_bytes()) for path in source.glob("*ubyte*")]
    prefix = "train" if part == "train" else "t10k"
    arrays = [
        parse_idx(name, gzip.decompress(content) if name.endswith(".gz") else content)
        for name, content in sorted(source)
        if name.startswith(prefix)
    ]
    if len(arrays) != 2:
        raise DatasetError(f"There is no pair of IDX files named {prefix}-*.")
    images, labels = arrays
    pixels = images.reshape(len(images), -1)
    return LabelledImages(pixels, labels.astype(np.int64), DIGIT_CLASSES, DIGIT)
