"""The course's `weight.npy`: a pickled dictionary of w1, b1, w2, b2 ... behind an NPY header."""

import io
import pickle
import re
from pathlib import Path

import numpy as np

from app.arrays import Floats
from app.errors import BadModelError, BadValueError, TooLargeError
from app.network.equivalents import with_plain_relu
from app.network.layers import Layer
from app.network.mlp import Network
from app.pickles import load_pickle
from app.store.model import Model

_PIXELS = 28 * 28
_DIGITS = tuple("0123456789")
_COURSE_LAYERS = 3  # its programs have fc1, fc2 and fc3 written out
_MAX_LAYERS = 32
_MAX_FILE_BYTES = 256 * 2**20
_ARRAY_NAME = re.compile(r"[wb]([1-9][0-9]?)")
_NPY_MAGIC = b"\x93NUMPY"
_EXPECTED = "The course's file is np.save of a dictionary with w1, b1, w2, b2, w3 and b3."


def read_course_weights(path: Path) -> Network:
    """The file's layers as they stand: it records neither an input scale nor an activation."""
    with path.open("rb") as file:
        content = file.read(_MAX_FILE_BYTES + 1)
    if len(content) > _MAX_FILE_BYTES:
        raise TooLargeError(f"{path.name!r} is over the limit of {_MAX_FILE_BYTES // 2**20} MiB.")
    try:
        return Network(_layers(_named_arrays(load_pickle(_pickle_in(content)))))
    except BadValueError as error:
        raise BadModelError(f"{path.name!r} cannot be imported. {error}") from error


def as_course_network(model: Model) -> Network:
    """The same function as the course's programs compute one: three layers, and plain ReLU."""
    network, manifest = model.network, model.manifest
    if manifest.input_shape != (28, 28) or manifest.classes != _DIGITS:
        raise BadValueError(
            f"The course's programs read 28x28 grey images of the digits 0 to 9, and model "
            f"{model.version!r} does not. Use --format onnx."
        )
    if len(network.layers) > _COURSE_LAYERS:
        raise BadValueError(
            f"The course's programs have two hidden layers, and model {model.version!r} has "
            f"{len(network.layers) - 1}. Train one with two, or use --format onnx."
        )
    if len(network.layers) == 1:  # a slope of 1 lets the logits through unchanged
        network = Network((*network.layers, _identity(len(_DIGITS))), leaky_slope=1)
    *hidden, last = with_plain_relu(network).layers
    if len(hidden) == 1:  # what a ReLU has let through, another leaves alone
        hidden.append(_identity(len(last.weights)))
    return Network((*hidden, last))


def course_file(network: Network) -> bytes:
    """What `np.save` would have written under the grader's Python 3.7 and NumPy 1.19."""
    arrays = {}
    for number, (weights, bias) in enumerate(network.layers, start=1):
        arrays[f"w{number}"] = np.ascontiguousarray(weights, np.float64)
        arrays[f"b{number}"] = bias.astype(np.float64).reshape(1, -1)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|O", "fortran_order": False, "shape": ()}
    )
    # NumPy 2 moved this module. Protocol 3 names it once, first, and with no length to correct.
    pickled = pickle.dumps(np.array(arrays, object), protocol=3)
    return header.getvalue() + pickled.replace(b"cnumpy._core.", b"cnumpy.core.", 1)


def _identity(width: int) -> Layer:
    return Layer(np.eye(width, dtype=np.float32), np.zeros(width, np.float32))


def _pickle_in(content: bytes) -> bytes:
    if content.startswith(b"version https://git-lfs"):
        raise BadValueError("It is a Git LFS pointer. Fetch the file itself with `git lfs pull`.")
    if not content.startswith(_NPY_MAGIC):
        raise BadValueError(f"It is not an .npy file. {_EXPECTED}")
    start = 10 if content[6:7] == b"\x01" else 12  # later versions have a longer length field
    end = start + int.from_bytes(content[8:start], "little")
    if len(content) <= end:
        raise BadValueError("It is truncated.")
    if b"|O" not in content[start:end]:
        raise BadValueError(f"It holds a single array. {_EXPECTED}")
    return content[end:]


def _named_arrays(saved: object) -> dict[str, Floats]:
    if not isinstance(saved, dict):
        raise BadValueError(f"It holds no dictionary. {_EXPECTED}")
    arrays = {}
    for key, value in saved.items():
        name = (key.decode("latin-1") if isinstance(key, bytes) else str(key)).lower()
        if _ARRAY_NAME.fullmatch(name) and name not in arrays:
            arrays[name] = _as_float32(name, value)
        elif not isinstance(value, int | float | str | None):  # an epoch or a score does no harm
            raise BadValueError(
                f"It also holds {name[:40]!r}, and ignoring that could change its answers. "
                f"{_EXPECTED}"
            )
    return arrays


def _as_float32(name: str, value: object) -> Floats:
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f":
        raise BadValueError(f"Its {name} is not a NumPy array of floats.")
    with np.errstate(all="ignore"):
        array = value.astype(np.float32, order="C")
    if not np.isfinite(array).all():
        raise BadValueError(
            f"Its {name} has NaN or overflowing values, as training leaves when it diverges. "
            "Train again with a lower learning rate."
        )
    return array


def _layers(arrays: dict[str, Floats]) -> tuple[Layer, ...]:
    depth = max((int(name[1:]) for name in arrays), default=1)
    if depth > _MAX_LAYERS:
        raise BadValueError(f"It numbers {depth} layers, and the limit is {_MAX_LAYERS}.")
    layers, width = [], _PIXELS
    for number in range(1, depth + 1):
        try:
            weights, bias = arrays[f"w{number}"], arrays[f"b{number}"]
        except KeyError as error:
            raise BadValueError(f"It has no {error.args[0]}. {_EXPECTED}") from error
        if weights.ndim != 2 or len(weights) != width or not weights.size:
            raise BadValueError(
                f"Its w{number} has shape {weights.shape}, where x @ w needs ({width}, outputs)."
            )
        width = weights.shape[1]
        if bias.shape not in {(1, width), (width,)}:
            raise BadValueError(f"Its b{number} has shape {bias.shape}, not (1, {width}).")
        layers.append(Layer(weights, bias.reshape(width)))
    if width < len(_DIGITS):
        raise BadValueError(f"Its last layer has {width} outputs, too few for the ten digits.")
    return tuple(layers)
