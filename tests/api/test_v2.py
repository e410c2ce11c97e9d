import json

import numpy as np
import pytest

from tests.api.samples import IMAGES, mutations, photo, png, reference

triton = pytest.importorskip("tritonclient.http")

INFER = "/v2/models/digits/infer"
ROWS = IMAGES.reshape(-1, 784)


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def pixels(rows, binary=True):
    return [triton.InferInput("pixels", rows.shape, "UINT8").set_data_from_numpy(rows, binary)]


def files(*contents):
    tensor = triton.InferInput("image", [len(contents)], "BYTES")
    return [tensor.set_data_from_numpy(np.array(contents, object))]


def test_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("digits")
    assert client.is_model_ready("digits", "mnist-v1")
    assert not client.is_model_ready("digits", "2")
    assert not client.is_model_ready("letters")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata("digits")
    assert metadata["inputs"][0] == {"name": "pixels", "datatype": "UINT8", "shape": [-1, 784]}
    assert client.get_model_config("digits")["output"][0]["dims"] == [10]


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("binary_in", [True, False])
@pytest.mark.parametrize("binary_out", [True, False, None])
def test_pixels_in_either_encoding(client, count, binary_in, binary_out):
    named = [triton.InferRequestedOutput("probabilities", binary_data=bool(binary_out))]
    outputs = None if binary_out is None else named
    result = client.infer("digits", pixels(ROWS[:count], binary_in), "", outputs, "request-1")
    np.testing.assert_allclose(result.as_numpy("probabilities"), reference(ROWS[:count]), atol=1e-5)
    assert ("data" in result.get_output("probabilities")) == (binary_out is False)
    assert result.get_response()["id"] == "request-1"
    assert result.get_response()["model_version"] == "mnist-v1"


@pytest.mark.parametrize("binary", [True, False])
def test_image_files_with_doubt(client, binary):
    outputs = [triton.InferRequestedOutput(name, binary) for name in ("uncertain", "probabilities")]
    result = client.infer("digits", files(png(0), photo(1, (800, 600))), "mnist-v1", outputs)
    assert result.as_numpy("probabilities").argmax(axis=1).tolist() == [7, 2]
    assert result.as_numpy("uncertain").tolist() == [False, False]


def test_classification(client):
    outputs = [triton.InferRequestedOutput("probabilities", class_count=3)]
    ranked = client.infer("digits", pixels(ROWS[:2]), outputs=outputs).as_numpy("probabilities")
    assert ranked.shape == (2, 3)
    score, index, label = ranked[1, 0].decode().split(":")
    assert (float(score), index, label) == (
        pytest.approx(reference(ROWS[1:2]).max(), 1e-4),
        "2",
        "2",
    )


def test_nested_json(server):
    tensor = {"name": "pixels", "shape": [2, 28, 28], "datatype": "UINT8"}
    answer = server.client.post(INFER, json={"inputs": [tensor | {"data": IMAGES[:2].tolist()}]})
    assert answer.json()["outputs"][0]["data"] == pytest.approx(
        reference(ROWS[:2]).ravel(), abs=1e-5
    )


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (lambda: ("letters", pixels(ROWS[:1])), "404", "no model 'letters'"),
        (lambda: ("digits", pixels(ROWS[:1]), "9"), "404", "not served"),
        (lambda: ("digits", pixels(ROWS[:1, :700])), "422", "[N, 784]"),
        (lambda: ("digits", files(png(), b"text")), "415", "Image 1"),
    ],
)
def test_errors_reach_the_clients_user(client, arguments, status, words):
    with pytest.raises(triton.InferenceServerException) as raised:
        client.infer(*arguments())
    assert raised.value.status() == status
    assert words in raised.value.message()


def test_ragged_rows_are_refused(server):
    tensor = {"name": "pixels", "shape": [2, 784], "datatype": "UINT8"}
    response = server.client.post(
        INFER, json={"inputs": [tensor | {"data": [[0] * 700, [0] * 868]}]}
    )
    assert response.status_code == 400


def test_a_flood_of_parameters_is_refused_unparsed(server):
    response = server.client.post(INFER, json={"parameters": dict.fromkeys(range(5000))})
    assert response.status_code == 413


@pytest.mark.parametrize("value", [256, -1, 0.5, "1", None, [1]])
def test_a_pixel_that_is_not_a_byte_is_refused(server, value):
    tensor = {"name": "pixels", "shape": [1, 784], "datatype": "UINT8", "data": [0] * 783 + [value]}
    response = server.client.post(INFER, json={"inputs": [tensor]})
    assert (response.status_code, list(response.json())) == (422, ["error"])


@pytest.mark.parametrize("inputs", [pixels(ROWS[:2]), pixels(ROWS[:1], False), files(png(), png())])
def test_mutated_bodies_never_fail_the_server(server, inputs):
    body, length = triton.InferenceServerClient.generate_request_body(inputs)
    headers = {"inference-header-content-length": str(length)} if length else {}
    refused = 0
    for mutant in mutations(body, 150):
        response = server.client.post(INFER, content=mutant, headers=headers)
        assert response.status_code in (200, 400, 413, 415, 422), mutant
        refused += response.is_error and isinstance(json.loads(response.content)["error"], str)
    assert refused > 50
