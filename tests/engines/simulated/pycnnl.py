"""A simulator of the course's pycnnl 0.1, with its hazards. It is written from the library's
documented behaviour, and has never been compared with a card.

Conditions of the card:
  absent           CnnlNet() finds no card
  memory           its size in bytes
  start_seconds    how long CnnlNet() takes
  held             forward() does not return meanwhile
  matrix_rows      "abort" or "wrong": the shape that no student has used does not work
  skip             the next forward() silently loses that step: input, matmul, bias, relu,
                   softmax or output
  crash            the next forward() ends the process: "sync" or "cnnl"
"""

# ruff: noqa: N802 (the names are the library's)

import ctypes
import math
import os
import resource

import numpy as np
from simulated_card import Card

_ELEMENT_LIMIT = 2**31

_card = Card()
_used_bytes = 0  # nothing but the end of the process lowers it


class IntVector(list):
    def __init__(self, size=0):
        super().__init__([0] * size if isinstance(size, int) else _ints(size))

    def __setitem__(self, index, value):
        super().__setitem__(index, _ints([value])[0])


class CnnlNet:
    def __init__(self):
        _hold_the_gil(_card.get("start_seconds"))
        if _card.get("absent"):
            _exit(255, "CNRT error, code=632007(cnrtErrorNoDevice)")
        _card.record("net")
        _print("CnnlNet: queue and handle created")
        self._layers = []
        self._input = None
        self._output = ()

    def size(self):
        return len(self._layers)

    def getLayerName(self, layer_id):
        return self._layers[layer_id].name

    def setInputShape(self, *sizes):
        """Recorded by the library, and never checked against anything."""
        if len(_ints(sizes)) not in (2, 4):
            raise NotImplementedError("Wrong number or type of arguments")

    def setOutputShape(self, *sizes):
        if len(sizes) == 4:
            _abort("free(): invalid next size")

    def createMlpLayer(self, layer_name, input_shape, weight_shape, output_shape):
        self._add(_Mlp(layer_name, _ints(input_shape), _ints(weight_shape), _ints(output_shape)))

    def createReLuLayer(self, layer_name):
        self._add(_ReLu(layer_name, self._layers[-1].output.shape))

    def createSoftmaxLayer(self, layer_name, input_shape, axis):
        _ints([axis])  # required, and ignored
        if len(_ints(input_shape)) != 3:
            _abort("CNNL_STATUS_BAD_PARAM: softmax takes three dimensions")
        self._add(_Softmax(layer_name, tuple(input_shape)))

    def loadParams(self, layer_id, filter_data, bias_data):
        weights, bias = _floats(filter_data), _floats(bias_data)
        if not 0 <= layer_id < len(self._layers):
            _abort("Segmentation fault")
        if not isinstance(self._layers[layer_id], _Mlp):
            _exit(1, "This layer has no parameters.", stream=2)
        self._layers[layer_id].load(weights, bias)
        _print(f"loaded parameters of layer {layer_id}")

    def setInputData(self, data):
        values = _floats(data)
        self._input = values if _allocate(values.size) else None  # the result is not checked

    def forward(self):
        if any(isinstance(layer, _Mlp) and layer.weights is None for layer in self._layers):
            _exit(1, "Parameters are not loaded.", stream=2)
        while _card.get("held"):
            _card.record("holding")
            _hold_the_gil(0.05)
        match _card.take("crash"):
            case "sync":
                _exit(255, "CNRT error, code=632046(cnrtErrorQueue) cnrtQueueSync")
            case "cnnl":
                _abort("terminate called after throwing an instance of 'std::runtime_error'")
        skipped = _card.take("skip")
        values = self._input
        if skipped == "input" and values is not None:
            values = _junk(values.size)
        for layer in self._layers:
            if values is not None and skipped != layer.step:  # if not, its output stays as it was
                layer.run(values, skipped)
            values = layer.output.ravel()
        if skipped != "output":
            self._output = tuple(values.tolist())
        _card.record("forward", _used_bytes)

    def getOutputData(self):
        return self._output

    def _add(self, layer):
        _print(f"created layer {layer.name}")
        self._layers.append(layer)


class _Layer:
    def __init__(self, name, shape, weight_elements=0):
        if not _allocate(math.prod(shape) + weight_elements):
            _exit(255, "CNRT error, code=632006(cnrtErrorNoMem) cnrtMalloc")
        self.name = name
        self.output = np.zeros(shape, np.float32)


class _Mlp(_Layer):
    step = "matmul"

    def __init__(self, name, input_shape, weight_shape, output_shape):
        if {len(input_shape), len(weight_shape), len(output_shape)} != {4}:
            _abort("Segmentation fault")  # the bias's length is read from output_shape[3]
        super().__init__(name, output_shape, math.prod(weight_shape))
        _card.record("weight_copies", weight_shape[0])
        self._input_shape, self._weight_shape = input_shape, weight_shape
        self.weights = self._bias = None
        if input_shape[2] > 1 and _card.get("matrix_rows") == "abort":
            _abort("CNNL_STATUS_NOT_SUPPORTED")

    def load(self, weights, bias):
        if self._input_shape[0] > self._weight_shape[0]:  # it writes one copy for each image
            _abort("malloc(): corrupted top size")
        self.weights = _read(weights, self._weight_shape[2:])  # every copy is alike
        self._bias = _read(bias, self.output.shape[3:])

    def run(self, values, skipped):
        shapes = (self._input_shape, self._weight_shape, self.output.shape)
        if max(map(math.prod, shapes)) >= _ELEMENT_LIMIT:
            _print("[cnnlBatchMatMul] overflow max supported tensor num 2147483647", stream=2)
        elif self._input_shape[2] == 1 or not _card.get("matrix_rows"):
            inputs = _read(values, self._input_shape).reshape(-1, self._input_shape[3])
            self.output[:] = (inputs @ self.weights).reshape(self.output.shape)
        if skipped != "bias":
            self.output += self._bias


class _ReLu(_Layer):
    step = "relu"

    def run(self, values, skipped):
        np.fmax(_read(values, self.output.shape), 0, out=self.output)  # NaN becomes 0


class _Softmax(_Layer):
    step = "softmax"

    def run(self, values, skipped):
        _print("当前层为softmax层")
        logits = _read(values, self.output.shape)
        powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
        self.output[:] = powers / powers.sum(axis=-1, keepdims=True)


def _allocate(elements):
    global _used_bytes
    fits = _used_bytes + 4 * elements <= int(_card.get("memory") or 24 * 2**30)
    _used_bytes += 4 * elements * fits
    return fits


def _read(buffer, shape):
    """No length is ever checked, so a short buffer is read past its end."""
    missing = max(math.prod(shape) - buffer.size, 0)
    whole = np.concatenate([buffer, _junk(missing)]) if missing else buffer
    return whole[: math.prod(shape)].reshape(shape)


def _junk(count):
    return np.random.default_rng(count).uniform(0, 255, count).astype(np.float32)


def _floats(sequence):
    """SWIG takes items that subclass float or int. Of NumPy's, only float64 does."""
    if not all(issubclass(kind, float | int) for kind in set(map(type, sequence))):
        raise TypeError("argument of type 'std::vector< float >'")
    return np.array(sequence, np.float32)


def _ints(sequence):
    if not all(isinstance(item, int) for item in sequence):
        raise TypeError("argument of type 'std::vector< int >'")
    return tuple(sequence)


def _hold_the_gil(seconds):
    if seconds:
        ctypes.PyDLL(None).usleep(int(float(seconds) * 1e6))


def _print(line, stream=1):
    os.write(stream, f"{line}\n".encode())  # as C++ does, past sys.stdout


def _exit(status, line, stream=1):
    _print(line, stream)
    os._exit(status)


def _abort(line):
    _print(line, stream=2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.abort()
