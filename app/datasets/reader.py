"""One reader for every layout of labelled images, on a disk or uploaded."""

import io
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from app.datasets import archives, cifar, pairs, table
from app.datasets.files import (
    IMAGE_SUFFIXES,
    Allowance,
    DataFile,
    files_on_disk,
    is_clutter,
    printable,
    split_name,
    walk,
)
from app.datasets.fitting import fit
from app.datasets.folders import read_class_folders
from app.datasets.labelled import DIGIT_CLASSES, LabelledImages
from app.datasets.parts import Part
from app.datasets.raw import RawSet
from app.errors import DatasetError
from app.imaging.preprocessing import Preprocessing

_ARCHIVE_DEPTH = 2  # a download's zip often holds train.zip and test.zip
_SNIFFED_FILES = 8  # more files than this, and none with a telling name, are not a set
_LAYOUTS = (
    "Give IDX files, a folder of images for each class, an .npz, a CSV or CIFAR-10's batches, "
    "loose or in a zip."
)


class UploadedFile(NamedTuple):
    name: str  # may be a path, such as 7/scan.png
    content: bytes


def read_dataset(
    source: Path | str | Sequence[UploadedFile],
    *,
    part: Part,
    preprocessing: Preprocessing | None = None,
    classes: Sequence[str] | None = None,
    max_bytes: int | None = None,
    max_pixels: int = 120_000_000,
    before_image: Callable[[], None] = lambda: None,
) -> LabelledImages:
    """Read `part` of a set, or the whole set if it has only one.

    The images are conformed to `preprocessing` and the labels to `classes`; either is worked out
    from the data if it is None. `max_bytes` bounds the set once inflated, and `max_pixels` each
    image file. `before_image` can stop a long read by raising.
    Raises `DatasetError`, or `TooLargeError` past a limit.
    """
    if isinstance(source, str):
        source = Path(source)
    allowance = Allowance(max_bytes)
    files = (
        _on_disk(source, allowance) if isinstance(source, Path) else _uploaded(source, allowance)
    )
    expected = {name.casefold() for name in classes or DIGIT_CLASSES}
    with ExitStack() as held_open:
        raw = _find_set(files, part, expected, held_open)
        if raw is None:
            given = [source] if isinstance(source, Path) else [file.name for file in source[:3]]
            where = printable(", ".join(map(str, given))[:200]) or "an empty upload"
            raise DatasetError(f"There is no labelled set in {where}. {_LAYOUTS}")
        dataset = fit(raw, preprocessing, classes, allowance, max_pixels, before_image)
    if part == "train" and not len(dataset):
        first = dataset.refusals[0]
        name = first.name or raw.name
        raise DatasetError(f"No image of the set could be framed. {name}: {first.detail}")
    return dataset


def _on_disk(path: Path, allowance: Allowance) -> list[DataFile]:
    try:
        if path.is_dir():
            return files_on_disk(path, walk(path), allowance, root=path.name or Path.cwd().name)
        path.stat()
        # Naming one file of a pair means the pair.
        stem = _pair_name(path)
        paths = [path]
        if pairs.is_array_name(stem):
            paths = sorted(other for other in path.parent.iterdir() if _pair_name(other) == stem)
        return files_on_disk(path.parent, [(file.name,) for file in paths], allowance, root="")
    except OSError as error:
        name = printable(str(error.filename or path))
        raise DatasetError(f"{name} cannot be read ({error.strerror}).") from error


def _pair_name(path: Path) -> str:
    name = path.name.lower().removesuffix(".gz")
    return re.sub(r"(images|labels)([-._]idx\d)?|(?<![a-z])[xy](?![a-z])", "*", name)


def _uploaded(uploads: Sequence[UploadedFile], allowance: Allowance) -> list[DataFile]:
    named = [(split_name(name) or ("the upload",), content) for name, content in uploads]
    return [
        DataFile(("", *parts), partial(io.BytesIO, content), allowance)
        for parts, content in named
        if not any(map(is_clutter, parts))
    ]


def _find_set(
    files: list[DataFile],
    part: Part,
    expected: Collection[str],
    held_open: ExitStack,
    depth: int = 0,
) -> RawSet | None:
    """Take the likeliest layout, since sets come with previews, notes and their own archives."""

    def named(*suffixes: str) -> list[DataFile]:
        return [file for file in files if file.base.endswith(suffixes)]

    def unpacked(packed: Sequence[DataFile]) -> list[DataFile]:
        return [member for file in packed for member in archives.members(file, held_open)]

    images, tables = named(*IMAGE_SUFFIXES), named(*table.TABLE_SUFFIXES)
    arrays = [file for file in files if pairs.is_array_name(file.base)]
    if len(arrays) > 1:
        return pairs.read_pair(arrays, part)
    if any(cifar.is_batch_name(file.base) for file in files):
        return cifar.read_batches(files, part)
    if pixel_tables := [file for file in tables if table.is_pixel_table(file)]:
        return table.read_table(pixel_tables, part)
    packed = named(*archives.ARCHIVE_SUFFIXES) if depth < _ARCHIVE_DEPTH else []
    bundles = named(".npz")
    if len({file.parts[:-1] for file in images}) > 1 or (
        images and not (packed or bundles or arrays)
    ):
        return read_class_folders(images, part, expected)
    if arrays := unpacked(bundles) or ([] if packed else arrays):
        return pairs.read_pair(arrays, part)

    if not packed and len(files) <= _SNIFFED_FILES:  # no name told, so go by content
        heads = [(file, file.head()) for file in files]
        if arrays := [file for file, head in heads if pairs.is_array(head)]:
            return pairs.read_pair(arrays, part)
        if depth < _ARCHIVE_DEPTH:
            packed = [file for file, head in heads if archives.is_archive(head)]
        tables = tables or [file for file in files if table.is_pixel_table(file)]
    if packed:
        return _find_set(unpacked(packed), part, expected, held_open, depth + 1)
    return table.read_table(tables, part) if tables else None
