"""One version of a model: in memory, and as the files of its folder."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from pydantic import JsonValue, ValidationError

from app.arrays import Floats
from app.errors import BadModelError
from app.imaging.preprocessing import Preprocessing
from app.network.layers import Layer
from app.network.mlp import Network
from app.store.manifest import FORMAT, Calibration, Manifest

MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True, eq=False)
class Model:
    version: str
    manifest: Manifest
    network: Network  # raw 0..255 pixels in, calibrated logits out

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(self.manifest.preprocessing, self.manifest.input_shape)


def describe_model(
    version: str,
    network: Network,
    *,
    preprocessing: Preprocessing,
    classes: Sequence[str],
    calibration: Calibration | None = None,
    origin: Mapping[str, JsonValue] | None = None,
    scores: Mapping[str, float] | None = None,
) -> Model:
    """Give a trained or imported network its manifest."""
    manifest = Manifest(
        layer_sizes=network.sizes,
        activation="leaky_relu" if network.leaky_slope else "relu",
        leaky_slope=network.leaky_slope,
        input_shape=preprocessing.shape,
        preprocessing=preprocessing.kind,
        classes=tuple(classes),
        calibration=calibration or Calibration(),
        origin=dict(origin or {}),
        scores=dict(scores or {}),
    )
    return Model(version, manifest, network)


def model_files(model: Model) -> dict[str, bytes]:
    files = {}
    for number, layer in enumerate(model.network.layers, start=1):
        for name, array in zip(_file_names(number), layer, strict=True):
            buffer = io.BytesIO()
            np.save(buffer, np.ascontiguousarray(array, dtype="<f4"), allow_pickle=False)
            files[name] = buffer.getvalue()
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = model.manifest.model_copy(update={"checksums": checksums})
    return files | {MANIFEST_FILE: f"{manifest.model_dump_json(indent=2)}\n".encode()}


def read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads(_read(folder / MANIFEST_FILE))
        if (found := fields["format"]) != FORMAT:
            raise BadModelError(
                f"Model {folder.name!r} has format {found!r}, and this release reads format "
                f"{FORMAT}. Upgrade digit-server."
            )
        return Manifest.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        detail = ": ".join([*map(str, fault["loc"]), fault["msg"].removeprefix("Value error, ")])
        raise _damaged(folder / MANIFEST_FILE, f"is invalid ({detail})") from error
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder / MANIFEST_FILE, "is not a JSON manifest") from error


def read_model(folder: Path) -> Model:
    """Read a version's folder, holding every array to its manifest."""
    manifest = read_manifest(folder)
    layers = []
    for number, (inputs, outputs) in enumerate(pairwise(manifest.layer_sizes), start=1):
        weights_file, bias_file = _file_names(number)
        weights = _read_array(folder / weights_file, (inputs, outputs), manifest)
        layers.append(Layer(weights, _read_array(folder / bias_file, (outputs,), manifest)))
    return Model(folder.name, manifest, Network(tuple(layers), manifest.leaky_slope))


def _file_names(layer_number: int) -> tuple[str, str]:
    return f"w{layer_number}.npy", f"b{layer_number}.npy"


def _read_array(path: Path, shape: tuple[int, ...], manifest: Manifest) -> Floats:
    content = _read(path)
    if hashlib.sha256(content).hexdigest() != manifest.checksums.get(path.name):
        raise _damaged(path, "does not match its checksum")
    try:
        array: Floats = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except ValueError as error:
        raise _damaged(path, "is not a plain .npy array") from error
    if array.shape != shape or array.dtype != np.float32:
        found = f"{array.dtype} {array.shape}"
        raise _damaged(path, f"holds {found} where the manifest calls for float32 {shape}")
    if not np.isfinite(array).all():
        raise _damaged(path, "holds NaN or infinite values")
    return array


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise _damaged(path, f"cannot be read ({error.strerror})") from error


def _damaged(path: Path, fault: str) -> BadModelError:
    return BadModelError(
        f"Model {path.parent.name!r} is damaged: {path.name} {fault}. "
        "Restore its folder from a copy, or use another version."
    )
