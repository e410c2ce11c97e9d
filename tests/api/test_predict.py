import base64
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from tests.api.samples import (
    IMAGES,
    LABELS,
    encoded,
    mutations,
    npy,
    photo,
    png,
    reference,
    refusal,
)

BASE64 = base64.b64encode(png()).decode()
BLANK = encoded(Image.new("L", (200, 200), 255))


def noted_png(count):
    notes = PngImagePlugin.PngInfo()
    for number in range(count):
        notes.add_text(f"note {number}", " " * 100_000, zip=True)
    return encoded(Image.fromarray(IMAGES[0]).convert("P"), pnginfo=notes)


def typed(content, content_type):
    return {"content": content, "headers": {"content-type": content_type}}


ENVELOPES = {
    "form": {"files": {"file": ("seven.png", png(), "image/png")}},
    "form with other fields": {"files": {"file": ("字.bin", png())}, "data": {"note": "hello"}},
    "raw": {"content": png()},
    "raw as curl types it": typed(png(), "application/x-www-form-urlencoded"),
    "raw typed as JSON": typed(png(), "application/json"),
    "raw typed as a form": typed(png(), "multipart/form-data; boundary=absent"),
    "base64": {"json": {"image": BASE64}},
    "base64 in lines": {"json": {"image": base64.encodebytes(png()).decode()}},
    "base64 for URLs": {"json": {"image": base64.urlsafe_b64encode(png()).decode().rstrip("=")}},
    "data URL": {"json": {"image": f"data:image/png;base64,{BASE64}"}},
    "bare data URL": {"content": f"data:image/png;base64,{BASE64}"},
    "JSON from Notepad": {"content": f'\ufeff{{\r\n  "image": "{BASE64}"\r\n}}\r\n'},
}


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_every_envelope_gives_the_networks_answer(server, envelope):
    answer = server.client.post("/predict", **ENVELOPES[envelope]).json()
    expected = reference(IMAGES[:1])[0]
    assert answer == {
        "digit": 7,
        "label": "7",
        "confidence": pytest.approx(expected[7], abs=1e-5),
        "uncertain": False,
        "probabilities": pytest.approx(expected, abs=1e-5),
        "model": "mnist-v1",
    }


def test_a_chunked_body_is_put_together(server):
    assert (
        server.client.post("/predict", content=iter([png()[:50], png()[50:]])).json()["digit"] == 7
    )


@pytest.mark.parametrize("size", [(300, 300), (800, 600), (4000, 3000)])
def test_images_of_every_lane_are_read(server, size):
    assert server.client.post("/predict", files={"file": photo(0, size)}).json()["digit"] == 7


def test_the_frame_is_what_the_network_saw(server):
    answer = server.client.post("/predict?frame=true", content=photo(1, (300, 300))).json()
    frame = np.asarray(Image.open(io.BytesIO(base64.b64decode(answer["frame"].split(",")[1]))))
    assert answer["probabilities"] == pytest.approx(reference(frame[None])[0], abs=1e-5)


def test_concurrent_requests_get_their_own_answers(server):
    def ask(index):
        if index % 3:
            return server.client.post("/predict", content=png(index)).json()
        batch = server.client.post("/predict/batch", content=npy(IMAGES[index - 2 : index + 1]))
        return batch.json()["predictions"][-1]

    with ThreadPoolExecutor(16) as pool:
        answers = [answer["probabilities"] for answer in pool.map(ask, range(3, 300))]
    np.testing.assert_allclose(answers, reference(IMAGES[3:300]), atol=1e-5)


BAD_UPLOADS = {
    "empty": ({"content": b""}, 400, "empty_image"),
    "empty file": ({"files": {"file": b""}}, 400, "empty_image"),
    "truncated": ({"content": png()[:100]}, 415, "damaged_image"),
    "text": ({"content": b"<html>Not found</html>"}, 415, "unsupported_image"),
    "endless notes": ({"content": noted_png(100)}, 413, "too_large"),
    "curl -d": (
        typed(b"\x89PNG\x1a", "application/x-www-form-urlencoded"),
        415,
        "unsupported_image",
    ),
    "blank": ({"content": BLANK}, 422, "no_digit"),
    "wrong field": ({"files": {"image": png()}}, 400, "malformed_request"),
    "two files": ({"files": [("file", png()), ("file", png())]}, 400, "malformed_request"),
    "lost boundary": (typed(b"--a\r\n", "multipart/form-data"), 400, "malformed_request"),
    "broken JSON": (typed(b"image", "application/json"), 400, "malformed_request"),
    "wrong key": ({"json": {"file": BASE64}}, 400, "malformed_request"),
    "not base64": ({"json": {"image": "seven.png"}}, 400, "malformed_request"),
    "a URL": ({"json": {"image": "http://127.0.0.1/7.png"}}, 400, "malformed_request"),
    "bad flag": ({"content": png(), "params": {"frame": "maybe"}}, 400, "malformed_request"),
    "oversized": ({"content": bytes(32 * 2**20 + 1)}, 413, "too_large"),
}


@pytest.mark.parametrize("route", ["/predict", "/read"])
@pytest.mark.parametrize("case", BAD_UPLOADS)
def test_a_bad_upload_gets_its_error(server, route, case):
    request, status, code = BAD_UPLOADS[case]
    assert refusal(server.client.post(route, **request)) == (status, code)


def test_unknown_routes_and_methods_have_the_same_shape_of_error(server):
    assert refusal(server.client.get("/nowhere")) == (404, "not_found")
    assert refusal(response := server.client.get("/predict")) == (405, "method_not_allowed")
    assert response.headers["allow"] == "POST"


def test_a_bad_file_in_a_batch_has_an_error_in_its_place(server):
    files = [png(0), b"text", photo(1, (1600, 1200)), BLANK, png(2)]
    response = server.client.post("/predict/batch", files=[("files", file) for file in files])
    found = [item.get("label") or item["error"]["code"] for item in response.json()["predictions"]]
    assert found == ["7", "unsupported_image", "2", "no_digit", "1"]


@pytest.mark.parametrize(
    "array",
    [IMAGES[:0], IMAGES[:3], IMAGES[:1234].reshape(-1, 784), np.asfortranarray(IMAGES[:5])],
    ids=["none", "square", "flat", "column-major"],
)
def test_a_npy_batch_is_answered_in_order(server, array):
    answers = server.client.post("/predict/batch", content=npy(array)).json()["predictions"]
    found = np.reshape([answer["probabilities"] for answer in answers], (-1, 10))
    np.testing.assert_allclose(found, reference(IMAGES[:1234])[: len(array)], atol=1e-5)


BAD_BATCHES = {
    "floats": (npy(IMAGES[:2] / 255), 422),
    "objects": (npy(np.array([{}])), 422),
    "one image": (npy(IMAGES[0]), 422),
    "a scalar": (npy(np.uint8(1)), 422),
    "cut short": (npy(IMAGES[:2])[:-1], 400),
    "too many": (npy(np.zeros((40_001, 784), np.uint8))[:200], 413),
    "an image": (png(), 400),
    "a shape of truths": (npy(IMAGES[:1]).replace(b"(1, 28, 28)", b"(True, 784)"), 400),
    "an empty type": (npy(IMAGES[:1]).replace(b"'|u1'", b"()   "), 400),
}


@pytest.mark.parametrize("case", BAD_BATCHES)
def test_a_bad_batch_gets_its_error(server, case):
    content, status = BAD_BATCHES[case]
    assert refusal(server.client.post("/predict/batch", content=content))[0] == status


def test_too_many_files_are_refused(server):
    response = server.client.post("/predict/batch", files=[("files", b"x")] * 1001)
    assert refusal(response) == (413, "too_large")


def test_mutated_npy_files_never_fail_the_server(server):
    mutants = mutations(npy(IMAGES[:2]), 300)
    statuses = {server.client.post("/predict/batch", content=body).status_code for body in mutants}
    assert {200, 400} <= statuses <= {200, 400, 413, 422}


def test_evaluate_scores_the_test_set_as_the_reference_does(server):
    report = server.client.get("/evaluate").json()
    assert report["correct"] == (reference(IMAGES).argmax(axis=1) == LABELS).sum()
    assert report["total"] == np.sum(report["confusion_matrix"]) == 10_000
    assert report["accuracy"] > 0.99


def test_evaluate_scores_an_uploaded_zip(server):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as folders:
        for name, index in [("7/a.png", 0), ("2/b.png", 1), ("2/really-a-one.png", 2)]:
            folders.writestr(name, png(index))
    report = server.client.post(
        "/evaluate", files={"files": ("set.zip", archive.getvalue())}
    ).json()
    assert (report["correct"], report["total"]) == (2, 3)
    assert report["mistakes"][0]["name"].endswith("really-a-one.png")
