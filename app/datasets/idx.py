"""MNIST's file format: a type, a shape and then the values, all big-endian."""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import DatasetError

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx(head: bytes) -> bool:
    return len(head) >= 4 and head[:2] == b"\0\0" and head[2] in _TYPES and 1 <= head[3] <= 4


def parse_idx(name: str, content: bytes) -> NDArray[Any]:
    if not is_idx(content[:4]):
        raise DatasetError(f"{name} is not an IDX file: it does not start as one.")
    dtype, dimensions = np.dtype(_TYPES[content[2]]), content[3]
    start = 4 + 4 * dimensions
    shape = struct.unpack_from(f">{dimensions}I", content, 4)
    return np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape)
