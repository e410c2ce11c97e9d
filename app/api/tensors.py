"""The Open Inference Protocol's messages: JSON, followed by any binary tensors."""

import math
import struct
from typing import Annotated, Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, Field, StrictInt, ValidationError

from app.api.payloads import count_images
from app.arrays import Pixels
from app.errors import BadValueError, MalformedRequestError, TooLargeError
from app.settings import Settings

HEADER_LENGTH = "inference-header-content-length"

_Parameters = dict[str, bool | int | float | str]
_LENGTH = struct.Struct("<I")  # precedes each element of a BYTES tensor
_MAX_JSON_NAMES = 1000  # quotes and braces; a real request has a few dozen
_JSON_LISTS_AN_IMAGE = 32  # nested [N, 28, 28] data needs 29


class InputTensor(BaseModel):
    name: str
    shape: list[Annotated[StrictInt, Field(ge=0, lt=2**31)]] = Field(min_length=1, max_length=4)
    datatype: str
    parameters: _Parameters = {}
    data: Any = None


class RequestedOutput(BaseModel):
    name: str
    parameters: _Parameters = {}


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: _Parameters = {}
    inputs: list[InputTensor] = Field(min_length=1, max_length=1)
    outputs: list[RequestedOutput] = Field([], max_length=2)


class Message(NamedTuple):
    request: InferenceRequest
    binary: memoryview  # all that follows the JSON


class Output(NamedTuple):
    name: str
    values: NDArray[Any]  # float32, bool, or objects that are strings
    binary: bool


def parse_message(header_length: bytes | None, settings: Settings, body: bytes) -> Message:
    text = body
    if header_length is not None:
        if not (header_length.isdigit() and len(header_length) < 16):
            raise MalformedRequestError(f"The header {HEADER_LENGTH} must be a number of bytes.")
        if int(header_length) > len(body):
            raise MalformedRequestError(f"The header {HEADER_LENGTH} is longer than the body.")
        text = body[: int(header_length)]
    if text.count(b'"') + text.count(b"{") > _MAX_JSON_NAMES:
        raise TooLargeError("The JSON has too many strings and objects. Its data must be numbers.")
    if text.count(b"[") > _JSON_LISTS_AN_IMAGE * settings.max_batch_images + 100:
        raise TooLargeError("The JSON has too many lists. Send the data flat, or as binary.")
    try:
        request = InferenceRequest.model_validate(orjson.loads(text))
    except orjson.JSONDecodeError as error:
        raise MalformedRequestError(f"The request is not JSON ({error}).") from None
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"]))[:100] or "its top level"
        raise MalformedRequestError(f"The request is wrong at {place}: {fault['msg']}.") from None

    tensor, binary = request.inputs[0], memoryview(body)[len(text) :]
    for parameters in (tensor.parameters, *(output.parameters for output in request.outputs)):
        if "shared_memory_region" in parameters:
            raise MalformedRequestError("Shared memory is not supported. Send tensors in the body.")
    if tensor.parameters.get("binary_data_size", 0) != len(binary):
        raise MalformedRequestError(
            f"{len(binary):,} bytes follow the JSON, which is not the input's binary_data_size."
        )
    return Message(request, binary)


def read_pixels(message: Message, image_shape: tuple[int, ...], settings: Settings) -> Pixels:
    tensor = _input(message, "UINT8")
    count = count_images(tuple(tensor.shape), image_shape, settings)
    if "binary_data_size" in tensor.parameters:
        pixels = np.frombuffer(message.binary, np.uint8)
    else:
        pixels = np.frombuffer(_json_bytes(tensor.data, tensor.shape), np.uint8)
    if len(pixels) != math.prod(tensor.shape):
        raise MalformedRequestError(f"{len(pixels):,} values do not fill shape {tensor.shape}.")
    return pixels.reshape(count, math.prod(image_shape))


def read_files(message: Message, settings: Settings) -> list[bytes]:
    tensor = _input(message, "BYTES")
    if "binary_data_size" not in tensor.parameters:
        raise MalformedRequestError("JSON cannot carry image files. Send a binary tensor.")
    if (count := math.prod(tensor.shape)) > settings.max_batch_files:
        raise TooLargeError(
            f"{count:,} files are over the limit of {settings.max_batch_files:,}. "
            "Send fewer at a time, or raise DIGITS_MAX_BATCH_FILES."
        )
    files: list[bytes] = []
    binary, end = message.binary, 0
    while len(files) < count and end + _LENGTH.size <= len(binary):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(binary, end)[0]
        files.append(bytes(binary[start:end]))
    if len(files) != count or end != len(binary):
        raise MalformedRequestError(f"The input's bytes do not hold {count:,} whole elements.")
    return files


def encode_message(fields: dict[str, str], outputs: list[Output]) -> tuple[bytes, list[bytes]]:
    """A response's JSON, and the binary tensors that follow it."""
    described, tensors = [], []
    for name, values, binary in outputs:
        datatype = {"f": "FP32", "b": "BOOL", "O": "BYTES"}[values.dtype.kind]
        entry: dict[str, Any] = {"name": name, "datatype": datatype, "shape": values.shape}
        if not binary:
            entry["data"] = values.ravel().tolist() if datatype == "BYTES" else values.ravel()
        else:
            tensors.append(_strings(values) if datatype == "BYTES" else values.tobytes())
            entry["parameters"] = {"binary_data_size": len(tensors[-1])}
        described.append(entry)
    text = orjson.dumps({**fields, "outputs": described}, option=orjson.OPT_SERIALIZE_NUMPY)
    return text, tensors


def _input(message: Message, datatype: str) -> InputTensor:
    tensor = message.request.inputs[0]
    if tensor.datatype != datatype:
        raise BadValueError(f"Input {tensor.name} is {datatype}, not {tensor.datatype[:20]!r}.")
    return tensor


def _json_bytes(data: object, shape: list[int]) -> bytes:
    """Flat or nested whole numbers, in row-major order."""
    try:
        if not isinstance(data, list):
            raise TypeError
        if shape[1:] and data and isinstance(data[0], list):
            rows = [_json_bytes(row, shape[1:]) for row in data]
            if set(map(len, rows)) != {math.prod(shape[1:])}:
                raise MalformedRequestError("The input's nested lists do not have its shape.")
            return b"".join(rows)
        return bytes(data)
    except (TypeError, ValueError):
        raise BadValueError("The input's data must be a list of integers from 0 to 255.") from None


def _strings(values: NDArray[Any]) -> bytes:
    encoded = [value.encode() for value in values.flat]
    return b"".join([_LENGTH.pack(len(element)) + element for element in encoded])
