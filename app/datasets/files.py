"""The files of a set, read alike from a disk, an upload or an archive."""

import bz2
import gzip
import io
import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from app.errors import DatasetError, TooLargeError

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".heic", ".heif", ".avif"),
    *(".gif", ".bmp", ".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm"),
)

_CHUNK_BYTES = 2**20
_INFLATERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7z": lzma.open,
}
_STAND_INS = {
    "empty": re.compile(rb"\Z"),
    "an HTML or XML page, not data": re.compile(
        rb"(?i)(\xef\xbb\xbf)?\s*<(!|\?xml|html|head|body)"
    ),
    "a Git LFS pointer, not data": re.compile(rb"version https://git-lfs"),
}
_CLUTTER_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}
_CONTROL_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}


class Allowance:
    """How many more bytes one set may take, counted as they are inflated."""

    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self._spent = 0

    def spend(self, size: int, name: str) -> None:
        self._spent += size
        if self.limit is not None and self._spent > self.limit:
            raise TooLargeError(
                f"{name} takes the set past its limit of {self.limit:,} bytes when unpacked. "
                "Send a smaller set, or use `digits evaluate --data`."
            )


@dataclass(frozen=True)
class DataFile:
    parts: tuple[str, ...]  # its path, starting with the folder that was given ("" if none was)
    open: Callable[[], IO[bytes]]
    allowance: Allowance
    on_disk: bool = False

    @property
    def name(self) -> str:
        return "/".join(filter(None, self.parts))

    @cached_property
    def base(self) -> str:
        """What its format is told by: its own name, in lower case and as it is once inflated."""
        return re.sub(r"\.(gz|bz2|xz)$", "", self.parts[-1].lower())

    def fault(self, cause: str) -> DatasetError:
        return DatasetError(f"{self.name} {cause}")

    def head(self) -> bytes:
        return next(self.chunks(2**16))

    def read(self) -> bytes:
        content = io.BytesIO()  # grows in place, where joining would hold everything twice
        content.writelines(self.chunks())
        return content.getvalue()

    def chunks(self, size: int = _CHUNK_BYTES) -> Iterator[bytes]:
        """The content, inflated if it is compressed: browsers inflate a file and keep its name."""
        try:
            with ExitStack() as streams:
                stream = streams.enter_context(self.open())
                magic = stream.read(3)
                stream.seek(0)
                if magic in _INFLATERS:
                    stream = streams.enter_context(_INFLATERS[magic](stream))
                chunk = stream.read(size)
                for stand_in, pattern in _STAND_INS.items():
                    if pattern.match(chunk):
                        raise self.fault(f"is {stand_in}. Download or copy it again.")
                while chunk:
                    self.allowance.spend(len(chunk), self.name)
                    yield chunk
                    chunk = stream.read(size)
        except EOFError as error:
            raise self.fault("is truncated. Download or copy it again.") from error
        except (OSError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if reason := getattr(error, "strerror", None):
                raise self.fault(f"cannot be read ({reason}).") from error
            raise self.fault("is damaged: it does not unpack. Copy it again.") from error


def files_on_disk(
    folder: Path, paths: Iterable[tuple[str, ...]], allowance: Allowance, *, root: str
) -> list[DataFile]:
    """`root` is what to call the folder."""
    return [
        DataFile(
            tuple(map(printable, (root, *parts))), partial(_open, folder, parts), allowance, True
        )
        for parts in paths
    ]


def _open(folder: Path, parts: tuple[str, ...]) -> IO[bytes]:
    return folder.joinpath(*parts).open("rb")


def walk(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[tuple[str, ...]]:
    """The path from `folder` to each file, in natural order, through links and without clutter."""
    real = folder.resolve()
    if real in _above:  # a link to one of its own parents
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name)):
        if is_clutter(entry.name):
            continue
        if entry.is_dir():
            yield from ((entry.name, *rest) for rest in walk(folder / entry.name, _above | {real}))
        elif entry.is_file() or entry.is_symlink():  # a broken link is worth reporting
            yield (entry.name,)


def split_name(name: str) -> tuple[str, ...]:
    """The parts of a path that a client or an archive wrote, on any system."""
    return tuple(printable(part) for part in re.split(r"[/\\]", name) if part.strip("."))


def is_clutter(part: str) -> bool:
    return part.startswith(".") or part in _CLUTTER_FOLDERS


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sorting key that puts scan2 before scan10."""
    pieces = re.split(r"([0-9]+)", name)
    return [(len(piece) * (index % 2), piece) for index, piece in enumerate(pieces)]


def printable(text: str) -> str:
    """Spell out what a terminal would obey or JSON refuse, and undo macOS's split accents."""
    if not text.isprintable():
        text = "".join(
            ascii(letter)[1:-1] if unicodedata.category(letter) in _CONTROL_CATEGORIES else letter
            for letter in text
        )
    return unicodedata.normalize("NFC", text)
