"""Reading and writing the course's weight files, and writing ONNX."""

import io
import json
import os
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

from app.errors import BadModelError, BadValueError, DigitsError
from app.imaging.preprocessing import DIGIT, Preprocessing
from app.store.course import as_course_network, course_file, read_course_weights
from app.store.model import describe_model
from app.store.onnx_format import onnx_file
from tests.engines.networks import random_images, random_network, reference

NETWORK = random_network(784, 3, 4, 10)


def arrays(**changes):
    saved = {}
    for number, (weights, bias) in enumerate(NETWORK.layers, start=1):
        saved |= {f"w{number}": weights.astype(float), f"b{number}": bias.astype(float)[None]}
    return {name: value for name, value in (saved | changes).items() if value is not ...}


def saved(value):
    file = io.BytesIO()
    np.save(file, value)
    return file.getvalue()


def behind_header(value, protocol):
    return saved({})[:128] + pickle.dumps(value, protocol)


def digit_model(network):
    return describe_model("m", network, preprocessing=DIGIT, classes="0123456789")


@pytest.fixture
def read(tmp_path):
    def read_bytes(content):
        (tmp_path / "weight.npy").write_bytes(content)
        return read_course_weights(tmp_path / "weight.npy")

    return read_bytes


FORMS = {
    "np.save": saved(arrays()),
    "NumPy 1": course_file(NETWORK),
    "NumPy 1.16": course_file(NETWORK).replace(b"core.multiarray", b"core._multiarray_umath"),
    "a bare dictionary": behind_header(arrays(), 2),
    "protocol 5": behind_header(np.array(arrays(), object), 5),
    "float32 and flat biases": saved(
        {name: a.astype("f4").squeeze() for name, a in arrays().items()}
    ),
    "big-endian Fortran": saved({name: a.astype(">f8", order="F") for name, a in arrays().items()}),
    "capitals and a note": saved({name.upper(): a for name, a in arrays(epoch=10).items()}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_reads_alike(read, form):
    np.testing.assert_equal(read(FORMS[form]).layers, NETWORK.layers)


def test_a_file_from_python_2():
    """Saved by Python 2.7.18 with NumPy 1.16.6: each array counts 0, 1/8, 2/8 ... in C order."""
    network = read_course_weights(Path(__file__).with_name("python2-weight.npy"))
    assert network.sizes == (784, 1, 2, 10)
    for array in (array for layer in network.layers for array in layer):
        np.testing.assert_array_equal(array.ravel(), np.arange(array.size) / 8)


REFUSED = {
    "not an .npy file": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\n",
    "single array": saved(np.zeros((784, 10))),
    "no dictionary": behind_header([1, 2], 3),
    "truncated": saved(arrays())[:-500],
    "has no b2": saved(arrays(b2=...)),
    "has no w4": saved(arrays(w5=np.ones((10, 10)))),
    r"w1 has shape \(3, 784\)": saved(arrays(w1=np.ones((3, 784)))),
    r"b3 has shape \(10, 1\)": saved(arrays(b3=np.ones((10, 1)))),
    "too few": saved(arrays(w3=np.ones((4, 9)), b3=np.ones(9))),
    "NaN": saved(arrays(b1=np.full(3, np.nan))),
    "overflowing": saved(arrays(b1=np.full(3, 1e300))),
    "array of floats": saved(arrays(b1=np.ones(3, np.int8))),
    "also holds 'gamma1'": saved(arrays(gamma1=np.ones(3))),
    "also holds 'w1'": saved(arrays(W1=np.ones((784, 3)))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(read, cause):
    with pytest.raises(BadModelError, match=cause):
        read(REFUSED[cause])


def test_a_file_cannot_run_code(read, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(BadModelError, match="mkdir"):
        read(saved(arrays(w1=MakesAFolder())))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("form", ["np.save", "NumPy 1", "a bare dictionary", "protocol 5"])
def test_mutations_are_read_or_refused(read, form):
    random, original, outcomes = np.random.default_rng(0), FORMS[form], set()
    # Aim at the header and the instructions: most of a file is numbers, which any bytes can be.
    instructions = [128 + position for *_, position in pickletools.genops(original[128:])]
    for _ in range(400):
        content = bytearray(original)
        for start in random.choice([*range(0, 128, 4), *instructions], random.integers(1, 3)):
            start += random.integers(3)
            content[start : start + random.integers(3)] = random.bytes(random.integers(3))
        try:
            outcomes.add(read(content).sizes[0])
        except DigitsError as error:
            outcomes.add(type(error))
    assert outcomes == {784, BadModelError}


@pytest.mark.parametrize("slope", [0, 0.25])
@pytest.mark.parametrize("hidden", [(), (6,), (6, 5)])
def test_an_export_is_right_in_the_courses_program(hidden, slope):
    network = random_network(784, *hidden, 10, leaky_slope=slope)
    content = course_file(as_course_network(digit_model(network)))

    params = np.load(io.BytesIO(content), allow_pickle=True).item()
    assert list(params) == ["w1", "b1", "w2", "b2", "w3", "b3"]
    assert {(array.ndim, array.dtype.str) for array in params.values()} == {(2, "<f8")}
    pixels = random_images(50, network)
    first = np.maximum(pixels @ params["w1"] + params["b1"], 0)
    powers = np.exp(
        np.maximum(first @ params["w2"] + params["b2"], 0) @ params["w3"] + params["b3"]
    )
    answers = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(answers, reference(network, pixels), atol=1e-6)


def test_an_export_uses_only_what_python_3_7_and_numpy_1_19_have():
    instructions = list(pickletools.genops(course_file(NETWORK)[128:]))
    assert max(opcode.proto for opcode, _, _ in instructions) == 3
    assert {argument for opcode, argument, _ in instructions if opcode.name == "GLOBAL"} == {
        "numpy.core.multiarray _reconstruct",
        "numpy ndarray",
        "numpy dtype",
    }


def test_what_the_courses_program_cannot_run_is_refused():
    with pytest.raises(BadValueError, match="two hidden layers, and model 'm' has 3"):
        as_course_network(digit_model(random_network(784, 4, 4, 4, 10)))
    with pytest.raises(BadValueError, match="digits 0 to 9"):
        as_course_network(describe_model("m", NETWORK, preprocessing=DIGIT, classes="9876543210"))


@pytest.mark.parametrize(("hidden", "slope"), [((), 0), ((9, 8), 0), ((9, 8, 7), 0.2)])
def test_onnx_runtime_agrees(hidden, slope):
    pytest.importorskip("onnx")
    runtime = pytest.importorskip("onnxruntime")
    network = random_network(48, *hidden, 3, leaky_slope=slope)
    colour = Preprocessing("resize", (4, 4, 3))
    model = describe_model("m", network, preprocessing=colour, classes=["cat", "dog", "猫"])
    session = runtime.InferenceSession(onnx_file(model))

    for count in (1, 33):
        pixels = random_images(count, network)
        [answers] = session.run(["probabilities"], {"pixels": pixels.astype(np.float32)})
        np.testing.assert_allclose(answers, reference(network, pixels), atol=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"])[2] == "猫"
