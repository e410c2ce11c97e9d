"""Taking images out of the envelopes that they arrive in."""

import base64
import io
import math

import numpy as np
import orjson

from app.api.multipart import Part, form_parts
from app.arrays import Pixels
from app.errors import (
    BadValueError,
    DamagedImageError,
    MalformedRequestError,
    TooLargeError,
    UnsupportedImageError,
)
from app.imaging.decoding import EncodedImage, open_image
from app.settings import Settings

NPY_MAGIC = b"\x93NUMPY"

_JSON_SHAPE = 'Send {"image": "<base64 or a data URL>"}.'
_MAX_JSON_COMMAS = 1000  # a parsed value takes some thirty times the memory of its text


def open_upload(content_type: bytes, settings: Settings, body: bytes) -> EncodedImage:
    """The one image of a form, a JSON object or a raw body. Content outranks the declared type."""
    parts = form_parts(content_type, body, limit=settings.max_batch_files)
    if parts is not None:
        files = parts_named("file", parts)
        if len(files) > 1:
            raise MalformedRequestError("Send one file, or post several to /predict/batch.")
        return open_image(files[0].content, max_pixels=settings.max_pixels)
    try:
        return open_image(body, max_pixels=settings.max_pixels)
    except DamagedImageError:
        raise
    except UnsupportedImageError:
        if b"json" in content_type or body[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
            text = _image_field(body)
        elif body.startswith(b"data:"):
            text = body.decode("latin-1")
        elif content_type.startswith(b"multipart/"):
            raise MalformedRequestError(
                "The form does not match the boundary in Content-Type. "
                "Let your HTTP library set that header."
            ) from None
        elif content_type.endswith(b"urlencoded") and body.startswith(b"\x89PNG"):
            raise UnsupportedImageError(
                "The PNG has lost its line ends. With curl, use --data-binary, not -d."
            ) from None
        else:
            raise
    return open_image(_from_base64(text), max_pixels=settings.max_pixels)


def form_files(content_type: bytes, settings: Settings, body: bytes) -> list[Part]:
    parts = form_parts(content_type, body, limit=settings.max_batch_files)
    if parts is None:
        raise MalformedRequestError("Send a multipart form, with each file in the field `files`.")
    return parts_named("files", parts)


def parts_named(field: str, parts: list[Part]) -> list[Part]:
    if named := [part for part in parts if part.field == field]:
        return named
    found = ", ".join(sorted({repr(part.field[:40]) for part in parts})[:5]) or "nothing"
    raise MalformedRequestError(f"Put the upload in the form field `{field}`. Found {found}.")


def framed_images(body: bytes, image_shape: tuple[int, ...], settings: Settings) -> Pixels:
    """A .npy file's images as rows [N, D]. Its header is checked before anything is allocated."""
    file = io.BytesIO(body)
    try:
        old = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, column_major, dtype = read(file)
        if not all(type(side) is int and 0 <= side < 2**31 for side in shape):
            raise ValueError("not a shape")
    except Exception as error:  # the header is Python source, and fails in as many ways
        raise MalformedRequestError("The .npy header is damaged. Use numpy.save.") from error
    if dtype != np.uint8:
        raise BadValueError(f"The array holds {dtype}. Send uint8 pixels, from 0 to 255.")
    count = count_images(shape, image_shape, settings)
    pixels = np.frombuffer(body, np.uint8, offset=file.tell())
    if len(pixels) != math.prod(shape):
        raise MalformedRequestError(
            f"The .npy file has {len(pixels):,} bytes of pixels, which is not shape {shape}."
        )
    images = pixels.reshape(shape, order="F" if column_major else "C")
    return images.reshape(count, math.prod(image_shape))


def count_images(shape: tuple[int, ...], image_shape: tuple[int, ...], settings: Settings) -> int:
    """How many framed images a tensor of this shape holds."""
    flat = math.prod(image_shape)
    if shape[1:] not in (image_shape, (flat,), (*image_shape, 1)):
        raise BadValueError(
            f"The shape is {list(shape[:8])}, and this model takes "
            f"[N, {', '.join(map(str, image_shape))}] or [N, {flat}]."
        )
    if shape[0] > settings.max_batch_images:
        raise TooLargeError(
            f"{shape[0]:,} images are over the limit of {settings.max_batch_images:,}. "
            "Send fewer at a time, or raise DIGITS_MAX_BATCH_IMAGES."
        )
    return shape[0]


def _image_field(body: bytes) -> str:
    if body.count(b",") > _MAX_JSON_COMMAS:
        raise MalformedRequestError(f"The JSON holds lists of values. {_JSON_SHAPE}")
    try:
        fields = orjson.loads(body.removeprefix(b"\xef\xbb\xbf"))
    except orjson.JSONDecodeError as error:
        raise MalformedRequestError(f"The body is not JSON ({error}). {_JSON_SHAPE}") from None
    if not isinstance(fields, dict) or not isinstance(image := fields.get("image"), str):
        raise MalformedRequestError(f"The JSON has no string called image. {_JSON_SHAPE}")
    return image


def _from_base64(text: str) -> bytes:
    """Either alphabet, with or without line breaks and padding."""
    if text.startswith(("http://", "https://")):
        raise MalformedRequestError(f"The server fetches no URL. {_JSON_SHAPE}")
    if text.startswith("data:"):
        text = text.partition(",")[2]
    try:
        letters = text.encode("ascii").translate(None, b" \t\r\n").rstrip(b"=")
        return base64.b64decode(letters + b"=" * (-len(letters) % 4), b"-_", validate=True)
    except ValueError:
        raise MalformedRequestError(f"The image is not valid base64. {_JSON_SHAPE}") from None
