"""Zip and tar archives, listed in memory. Nothing is ever extracted."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO

from app.datasets.files import DataFile, is_clutter, natural_order, split_name

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz")

# What listing a file costs, however small it is; and each part of its path.
_ENTRY_BYTES, _PART_BYTES = 1024, 128
_ENTRY_MAGIC = b"PK\x01\x02"
_LONGEST_TAR_HEADER = 2**16
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # a zip entry's flags

_Member = tuple[str, Callable[[], IO[bytes]]]


def is_archive(head: bytes) -> bool:
    return head.startswith(b"PK") or head[257:262] == b"ustar"


def members(archive: DataFile, held_open: ExitStack) -> list[DataFile]:
    """The archive's files, as if it were a folder. They can be read until `held_open` closes."""
    zipped = archive.head().startswith(b"PK") or archive.base.endswith((".zip", ".npz"))
    files = []
    try:
        for name, opener in _zip_members(archive, held_open) if zipped else _tar_members(archive):
            parts = split_name(name)
            archive.allowance.spend(_PART_BYTES * len(parts), archive.name)
            if parts and not any(map(is_clutter, parts)):
                files.append(DataFile((*archive.parts, *parts), opener, archive.allowance))
    except (
        *(zipfile.BadZipFile, tarfile.TarError, NotImplementedError, RecursionError),
        *(OSError, EOFError, ValueError, OverflowError, IndexError),
    ) as error:
        raise archive.fault(
            f"is truncated or damaged: it is not a whole {'zip' if zipped else 'tar'} archive. "
            "Download or copy it again."
        ) from error
    return sorted(files, key=lambda file: [natural_order(part) for part in file.parts])


def _zip_members(archive: DataFile, held_open: ExitStack) -> Iterator[_Member]:
    if archive.on_disk:
        zipped = zipfile.ZipFile(held_open.enter_context(archive.open()))
    else:
        content = archive.read()
        # Counted beforehand, since zipfile lists every entry before it gives the first.
        archive.allowance.spend(_ENTRY_BYTES * content.count(_ENTRY_MAGIC), archive.name)
        zipped = zipfile.ZipFile(io.BytesIO(content))
    for entry in zipped.infolist():
        name = entry.filename
        if name.endswith(("/", "\\")):
            continue
        if entry.flag_bits & _ENCRYPTED:
            raise archive.fault("has a password. Zip it again without one.")
        # zipfile inflates the other methods without a bound, whatever size is asked of it.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise archive.fault("is not compressed with Deflate. Zip it again in the usual way.")
        if not entry.flag_bits & _UTF8_NAME:
            with suppress(UnicodeError):  # Finder writes UTF-8 and does not say so
                name = name.encode("cp437").decode()
        yield name, partial(_open_entry, zipped, entry)


def _open_entry(zipped: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return zipped.open(entry)
    except (NotImplementedError, OverflowError) as error:
        raise zipfile.BadZipFile from error


class _TarHeaders(io.BytesIO):
    """Only headers are read through this, and tarfile would parse one of any length."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _LONGEST_TAR_HEADER:
            raise tarfile.ReadError
        return super().read(size)


def _tar_members(archive: DataFile) -> Iterator[_Member]:
    content = archive.read()
    spans: dict[str, slice] = {}
    with tarfile.open(fileobj=_TarHeaders(content), mode="r:") as tar:
        for entry in tar:
            archive.allowance.spend(
                _ENTRY_BYTES + _PART_BYTES * len(entry.pax_headers), archive.name
            )
            if entry.size < 0:  # would send tarfile round in a circle
                raise tarfile.ReadError
            if entry.islnk() and entry.linkname in spans:
                spans[entry.name] = spans[entry.linkname]
            elif entry.isreg() and not entry.issparse():
                spans[entry.name] = slice(entry.offset_data, entry.offset_data + entry.size)
            else:
                continue
            yield entry.name, partial(_open_span, content, spans[entry.name])
        # tarfile takes a missing or damaged header for the end, which would drop files unseen.
        if content[tar.offset : tar.offset + tarfile.BLOCKSIZE] != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError


def _open_span(content: bytes, span: slice) -> IO[bytes]:
    return io.BytesIO(content[span])
