"""An array of images beside an array of labels: IDX files, or .npy files, loose or in an .npz."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.datasets.files import DataFile
from app.datasets.idx import array_at, idx_dimensions, parse_idx
from app.datasets.parts import Part, choose_part, part_named_by
from app.datasets.raw import RawSet, images_from_array, labels_from_array
from app.errors import DatasetError

_ARRAY_NAME = re.compile(r"(idx\d|ubyte)[^.]*$|\.idx$|\.npy$")
_ROLE = re.compile(
    r"(?<![a-z])(?:train|test)?"
    r"(?:(?P<images>x|images?|imgs?|pixels)|(?P<labels>y|labels?|targets?))"
    r"(?:train|test)?(?![a-z])"
)
_NPY_MAGIC = b"\x93NUMPY"


def is_array_name(base: str) -> bool:
    return _ARRAY_NAME.search(base) is not None


def is_array(head: bytes) -> bool:
    return bool(idx_dimensions(head)) or head.startswith(_NPY_MAGIC)


def read_pair(files: Sequence[DataFile], part: Part) -> RawSet:
    files = choose_part(files, [part_named_by(file.parts) for file in files], part)
    images_file, labels_file = _only(files, "images"), _only(files, "labels")
    images = images_from_array(images_file, _read_array(images_file))
    label_array = _read_array(labels_file)
    if label_array.ndim and len(label_array) != len(images):
        raise DatasetError(
            f"{images_file.name} has {len(images):,} images, but {labels_file.name} has "
            f"{len(label_array):,} labels. Are they from the same set?"
        )
    return RawSet(images, labels_from_array(labels_file, label_array), images_file.name)


def _role_by_name(file: DataFile) -> str | None:
    names = file.parts[-2:] if file.base.startswith("arr_") else file.parts[-1:]  # NumPy's default
    for name in reversed(names):
        if "name" in name.lower():
            return "class names"
        roles = {match.lastgroup for match in _ROLE.finditer(name.lower())}
        if len(roles) == 1:
            return roles.pop()
    return None


def _role_by_shape(file: DataFile) -> str:
    head = file.head()
    if _is_npy(file, head):
        shape = _npy_header(file, head)[0]
        return "labels" if shape[1:] in {(), (1,)} else "images"
    return "labels" if idx_dimensions(head) == 1 else "images"


def _only(files: Sequence[DataFile], role: str) -> DataFile:
    found = [file for file in files if _role_by_name(file) == role] or [
        file for file in files if not _role_by_name(file) and _role_by_shape(file) == role
    ]
    if not found:
        _read_array(files[0])  # if this is no array at all, that is the better thing to say
        raise files[0].fault(
            f"comes without its {role}. Give both, as in t10k-images-idx3-ubyte with "
            "t10k-labels-idx1-ubyte, or x_test with y_test in an .npz."
        )
    first, *others = found
    for other in others:
        # Downloads often hold one file twice: gzipped and not, or under both spellings.
        if other.read() != first.read():
            raise DatasetError(
                f"{first.name} and {other.name} could both be the set's {role}. Give only one set."
            )
    return first


def _read_array(file: DataFile) -> NDArray[Any]:
    content = file.read()
    if not _is_npy(file, content):
        return parse_idx(file.name, content)
    shape, fortran_order, dtype, start = _npy_header(file, content)
    if dtype.kind not in "buifUS":
        raise file.fault("holds Python objects or records, which are not read. Save plain arrays.")
    array = array_at(file.name, content, start, dtype, shape)
    return array.reshape(shape[::-1]).T if fortran_order else array


def _is_npy(file: DataFile, head: bytes) -> bool:
    return head.startswith(_NPY_MAGIC) or file.base.endswith(".npy")


def _npy_header(file: DataFile, head: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
    """`np.load` would allocate whatever a header promises before looking for it."""
    stream, npy = io.BytesIO(head), np.lib.format
    try:
        first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
    except Exception as error:  # it is parsed as Python source, which can fail in many ways
        raise file.fault("is truncated, or is not a NumPy array.") from error
    if len(shape) > 4 or any(type(size) is not int or abs(size) >= 2**63 for size in shape):
        raise file.fault("has a shape that is neither images' nor labels'.")
    return shape, fortran_order, dtype, stream.tell()
