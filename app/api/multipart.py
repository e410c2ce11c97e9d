"""Splitting a multipart/form-data body that is already in memory.

A streaming parser spends longer on a small upload than the network does.
"""

import re
from typing import NamedTuple

from app.errors import MalformedRequestError, TooLargeError

_BOUNDARY = re.compile(rb'multipart/form-data.*?;\s*boundary\s*=\s*(?:"([^"]+)"|([^\s;]+))', re.I)
_DISPOSITION = re.compile(rb"\r\ncontent-disposition:([^\r\n]*)", re.I)
_PARAMETER = re.compile(rb';\s*([\w*]+)=(?:"([^"\\]*(?:\\.[^"\\]*)*)"|([^\s;]*))')
_MAX_HEADER_BYTES = 4096


class Part(NamedTuple):
    field: str
    filename: str
    content: bytes


def form_parts(content_type: bytes, body: bytes, *, limit: int) -> list[Part] | None:
    """The form's parts in order, or None if the body is no form, whatever its type claims."""
    if not (declared := _BOUNDARY.match(content_type[:_MAX_HEADER_BYTES])):
        return None
    delimiter = b"\r\n--" + (declared[1] or declared[2])
    if (start := body.find(delimiter[2:], 0, _MAX_HEADER_BYTES)) < 0:
        return None
    start += len(delimiter) - 2
    parts: list[Part] = []
    while not body.startswith(b"--", start):
        if len(parts) == limit:
            raise TooLargeError(
                f"The form has more than {limit:,} parts. "
                "Send fewer at a time, or raise DIGITS_MAX_BATCH_FILES."
            )
        headers_end = body.find(b"\r\n\r\n", start, start + _MAX_HEADER_BYTES)
        end = body.find(delimiter, start)
        disposition = _DISPOSITION.search(body, start, max(start, headers_end))
        if not disposition or end <= headers_end:
            raise MalformedRequestError(
                f"Part {len(parts) + 1} of the form is cut short or has no Content-Disposition."
            )
        parts.append(_part(disposition[1], body[headers_end + 4 : end]))
        start = end + len(delimiter)
    return parts


def _part(disposition: bytes, content: bytes) -> Part:
    found = {key.lower(): quoted or bare for key, quoted, bare in _PARAMETER.findall(disposition)}
    field, filename = found.get(b"name", b""), found.get(b"filename", b"")
    return Part(field.decode(errors="replace"), filename.decode(errors="replace"), content)
