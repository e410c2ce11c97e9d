"""Working out a weight file's conventions, and the commands around it."""

import json

import numpy as np
import pytest

from app.datasets.mnist import load_test_set
from app.errors import BadModelError, BadValueError
from app.inference.importing import import_course_weights
from app.store.versions import Store

STANDARDISED = (1 / 255 / 0.3081, -0.1307 / 0.3081)


def train_like_a_student(scale=1.0, offset=0.0, slope=0.0, outputs=10):
    """The lab's 784-32-16 by plain SGD, and its count of correct test images.

    It learns from the odd test images, the only labelled digits at hand that import does not
    choose on. Its score is a fingerprint of its function, and no measure of accuracy.
    """
    test, random = load_test_set(), np.random.default_rng(0)
    images = test.pixels.astype(np.float32) * np.float32(scale) + np.float32(offset)
    first_spread, rates = (0.001, [3e-5, 0.03, 0.03]) if scale == 1 else (0.05, [0.05] * 3)
    shapes = [(784, 32, first_spread), (32, 16, 0.2), (16, outputs, 0.2)]
    w = [random.normal(0, spread, shape).astype(np.float32) for *shape, spread in shapes]
    b = [np.zeros((1, each.shape[1]), np.float32) for each in w]

    def forward(x):
        values = [x]
        for depth in range(3):
            z = values[-1] @ w[depth] + b[depth]
            values.append(np.maximum(z, slope * z) if depth < 2 else z)
        return values

    for batch in random.choice(np.arange(1, len(test), 2), (800, 50)):
        *inputs, logits = forward(images[batch])
        gradient = np.exp(logits - logits.max(axis=1, keepdims=True))
        gradient /= gradient.sum(axis=1, keepdims=True)
        gradient[np.arange(50), test.labels[batch]] -= 1
        gradient /= 50
        for depth in (2, 1, 0):
            earlier = gradient @ w[depth].T if depth else None
            w[depth] -= rates[depth] * inputs[depth].T @ gradient
            b[depth] -= rates[depth] * gradient.sum(axis=0)
            if depth:
                gradient = np.where(inputs[depth] > 0, earlier, slope * earlier)
    params = {
        f"{kind}{n + 1}": v[n].astype(float) for n in range(3) for kind, v in [("w", w), ("b", b)]
    }
    return params, int((forward(images)[-1][:, :10].argmax(axis=1) == test.labels).sum())


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    params, correct = train_like_a_student(outputs=20)
    path = tmp_path_factory.mktemp("course") / "weight.npy"
    np.save(path, params)
    return path, correct


@pytest.mark.parametrize(
    ("scale", "offset", "slope"),
    [(1 / 255, 0, 0), (2 / 255, -1, 0), (*STANDARDISED, 0), (1, 0, 0.25), (1 / 255, 0, 0.3)],
)
def test_conventions_are_worked_out(tmp_path, scale, offset, slope):
    params, correct = train_like_a_student(scale, offset, slope)
    np.save(tmp_path / "weight.npy", params)

    manifest = import_course_weights(tmp_path / "weight.npy", "v").model.manifest

    assert (manifest.origin["input_scale"], manifest.origin["input_offset"]) == (scale, offset)
    assert manifest.leaky_slope == pytest.approx(slope, abs=0.11 if slope else 0)
    assert manifest.scores["test_accuracy"] * 10_000 == pytest.approx(
        correct, abs=60 if slope else 1
    )


def test_flags_are_followed_with_a_warning_if_they_are_clearly_wrong(plain):
    model, account, [warning, *_] = import_course_weights(
        plain[0], "v", input_scale=1 / 255, leaky_slope=0.125
    )
    assert account[0] == "Read as pixels / 255 and leaky ReLU of slope 0.125: as given."
    assert "with raw pixels and plain ReLU" in warning
    assert model.network.leaky_slope == 0.125
    assert list(model.manifest.scores) == ["test_accuracy"]


def test_the_callers_digits_can_decide_instead(plain, tmp_path):
    test = load_test_set()
    np.savez(
        tmp_path / "mine.npz",
        images=test.pixels[:300].reshape(-1, 28, 28),
        labels=test.labels[:300],
    )
    model, account, warnings = import_course_weights(plain[0], "v", data=tmp_path / "mine.npz")
    assert account[0].endswith("on 300 images of 'mine.npz'.")
    assert "300 images may be too few" in warnings[0]
    assert model.manifest.scores == {"test_accuracy": plain[1] / 10_000}


@pytest.mark.parametrize("spread", [0, 0.01, 1e30])
def test_chance_is_refused(tmp_path, spread):
    random = np.random.default_rng(0)
    shapes = {"w1": (784, 8), "b1": (1, 8), "w2": (8, 10), "b2": (1, 10)}
    np.save(tmp_path / "w.npy", {name: random.normal(0, spread, shapes[name]) for name in shapes})
    with pytest.raises(BadModelError, match="about chance"):
        import_course_weights(tmp_path / "w.npy", "v")


@pytest.mark.parametrize(
    "flags",
    [
        {"input_scale": 255},
        {"input_scale": 0},
        {"input_scale": float("nan")},
        {"input_offset": -1},
        {"input_scale": 1, "input_offset": float("inf")},
        {"leaky_slope": 1},
        {"leaky_slope": -0.1},
        {"leaky_slope": float("nan")},
    ],
)
def test_impossible_flags_are_refused(plain, flags):
    with pytest.raises(BadValueError, match="--" + list(flags)[-1].replace("_", "-")):
        import_course_weights(plain[0], "v", **flags)


def test_import_evaluate_and_export(digits, plain, tmp_path):
    path, correct = plain
    said = digits("models", "import", path, "--name", "lab", "--input-scale", "255/255").stdout
    assert "raw pixels and plain ReLU" in said
    assert f"{correct:,} of 10,000 correct" in said
    assert "no part in the choice" in said
    assert "first 10 of its 20 outputs" in said
    store = Store(tmp_path / "model_store")
    assert store.active() == "mnist-v1"

    assert "MLU" not in digits("models", "export", "lab", "out.npy").stdout
    digits("models", "import", "out.npy", "--name", "again", "--activate")
    report = json.loads(digits("evaluate", "--json").stdout)
    assert (report["model"], report["correct"]) == ("again", correct)


def test_export_says_when_a_model_is_too_wide_for_the_labs_mlu_code(digits):
    assert "hidden1 over 273" in digits("models", "export", "mnist-v1", "out.npy").stdout


def test_export_keeps_a_file_that_is_in_its_way(digits, tmp_path):
    pytest.importorskip("onnx")
    (tmp_path / "weight.npy").write_text("the only copy")
    export = ("models", "export", "mnist-v1", "weight.npy", "--format", "onnx")
    assert "--force" in digits(*export, succeeds=False).stderr
    assert (tmp_path / "weight.npy").read_text() == "the only copy"
    digits(*export, "--force")
    assert b"probabilities" in (tmp_path / "weight.npy").read_bytes()
