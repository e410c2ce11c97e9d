"""Image files in a folder for each class."""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np

from app.datasets.files import DataFile
from app.datasets.parts import Part, choose_part, part_named_by
from app.datasets.raw import RawLabels, RawSet, label_text

_Folder = tuple[str, ...]


def read_class_folders(images: Sequence[DataFile], part: Part, expected: Collection[str]) -> RawSet:
    """Label each image by a folder above it. If there are several, `expected` tells which."""
    folders = list(dict.fromkeys(file.parts[:-1] for file in images))
    folders = choose_part(folders, _parts_of(folders), part)
    # A picture that lies beside the class folders is a cover or a preview, and has no label.
    top = _shared_depth(folders)
    folders = [folder for folder in folders if len(folder) > top] or folders
    classes = dict(zip(folders, _class_names(folders, expected), strict=True))
    images = [file for file in images if file.parts[:-1] in classes]
    if len(folders) == 1 and classes[folders[0]].casefold() not in expected:
        raise images[0].fault(
            "has no known label: its folder names no class, and there is no other. "
            "Put each class's images in a folder named after it, as in 7/scan.png."
        )

    origins: dict[str, str] = {}
    for file in images:
        origins.setdefault(classes[file.parts[:-1]], file.name)
    positions = {name: position for position, name in enumerate(origins)}
    codes = np.array([positions[classes[file.parts[:-1]]] for file in images], np.int64)
    return RawSet(images, RawLabels(codes, list(origins), list(origins.values())), images[0].name)


def _parts_of(folders: Sequence[_Folder]) -> list[str | None]:
    named_by = cache(part_named_by)
    marks = [named_by(folder[1:-1]) for folder in folders]
    if not any(marks):  # then a folder called "train" is a class, like "ship" and "truck"
        return marks
    return [mark or named_by(folder[-1:]) for mark, folder in zip(marks, folders, strict=True)]


def _shared_depth(folders: Sequence[_Folder]) -> int:
    depth = 0
    for names in zip(*folders, strict=False):
        if len(set(names)) > 1:
            break
        depth += 1
    return depth


def _class_names(folders: Sequence[_Folder], expected: Collection[str]) -> list[str]:
    """The innermost folders for alice/7/scan.png; the outermost for 7/alice/scan.png."""
    top = _shared_depth(folders)
    innermost = [_class_name(folder[-1]) for folder in folders]
    outermost = [_class_name(folder[min(top, len(folder) - 1)]) for folder in folders]
    # Where neither is known, the outermost is the class, as it is for Keras and torchvision.
    return max(
        outermost, innermost, key=lambda names: sum(name.casefold() in expected for name in names)
    )


def _class_name(folder: str) -> str:
    return label_text(folder.removesuffix(".zip"))
