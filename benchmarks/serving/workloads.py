"""What is sent, how each server wants it addressed, and the digits that must come back."""

from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import orjson

from app.datasets.mnist import load_test_set
from benchmarks import samples
from benchmarks.peers.runtime import OnnxNetwork
from benchmarks.serving.contenders import PRODUCT, TRITON, Contender

Work = Literal["png", "multipart", "canvas", "photo", "npy", "v2"]

_BOUNDARY = "------------------------d74496d66958873e"
_V2_HEADER = orjson.dumps(
    {
        "inputs": [
            {
                "name": "pixels",
                "datatype": "UINT8",
                "shape": [10_000, 784],
                "parameters": {"binary_data_size": 10_000 * 784},
            }
        ],
        "parameters": {"binary_data_output": True},
    }
)
_V2_LENGTH = "Inference-Header-Content-Length"


class Case(NamedTuple):
    body: bytes
    digits: str


class Address(NamedTuple):
    path: str
    headers: dict[str, str]


def address(contender: Contender, work: Work) -> Address:
    binary = {"Content-Type": "application/octet-stream"}
    if work == "multipart":
        form = {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}
        return Address("/predict" if contender is PRODUCT else "/upload", form)
    if work == "v2" and contender in (PRODUCT, TRITON):
        return Address("/v2/models/digits/infer", binary | {_V2_LENGTH: str(len(_V2_HEADER))})
    if contender is TRITON:  # a length of 0 makes the whole body the one input
        return Address("/v2/models/files/infer", binary | {_V2_LENGTH: "0"})
    if work == "npy" and contender is PRODUCT:
        return Address("/predict/batch", binary)
    return Address("/predict", binary)


@cache
def cases(work: Work, model_file: Path) -> list[Case]:
    """The same in every run. The expected digits are ONNX Runtime's reading of the originals."""
    pixels = load_test_set().pixels
    probabilities = OnnxNetwork(str(model_file)).probabilities(pixels)
    digits = probabilities.argmax(axis=1).astype(str)
    random = np.random.default_rng(0)
    # A close call could go either way once it is framed again, so single images are clear ones.
    clear = random.permutation(np.flatnonzero(probabilities.max(axis=1) > 0.9))
    match work:
        case "png":
            return [Case(samples.framed_png(pixels[i]), digits[i]) for i in clear[:1000]]
        case "multipart":
            return [Case(_form(png), digit) for png, digit in cases("png", model_file)]
        case "canvas":
            return [Case(samples.canvas_png(pixels[i], random), digits[i]) for i in clear[:300]]
        case "photo":
            return [Case(samples.photo_jpeg([pixels[i]], random), digits[i]) for i in clear[:20]]
    orders = [random.permutation(len(pixels)) for _ in range(3)]
    return [
        Case(
            samples.npy(pixels[order]) if work == "npy" else _V2_HEADER + pixels[order].tobytes(),
            "".join(digits[order]),
        )
        for order in orders
    ]


def _form(png: bytes) -> bytes:
    head = (
        f"--{_BOUNDARY}\r\n"
        'Content-Disposition: form-data; name="file"; filename="digit.png"\r\n'
        "Content-Type: image/png\r\n\r\n"
    )
    return head.encode() + png + f"\r\n--{_BOUNDARY}--\r\n".encode()
