import base64
import io
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from app.datasets.labelled import LabelledImages, Refusal
from app.datasets.mnist import load_test_set
from app.errors import DatasetError
from app.imaging.preprocessing import Preprocessing
from app.inference.classifier import Classifier
from app.inference.evaluation import evaluate
from app.network.layers import Layer
from app.network.mlp import Network
from app.store.model import describe_model
from app.store.versions import SHIPPED_VERSION, Store

STRIP = Preprocessing("resize", (1, 3))
CLASSES = ("left", "middle", "right")


@pytest.fixture(scope="module")
def brightest():
    """A classifier whose logits are its three pixels."""
    network = Network((Layer(np.eye(3, dtype=np.float32), np.zeros(3, np.float32)),), 0.0)
    return Classifier(describe_model("eye", network, preprocessing=STRIP, classes=CLASSES), "numpy")


def strips(rows, labels, classes=CLASSES, **more):
    pixels = np.array(rows, np.uint8).reshape(-1, 3)
    return LabelledImages(pixels, np.array(labels, np.int64), classes, STRIP, **more)


def test_a_report_agrees_with_a_count_by_hand(brightest):
    report = evaluate(brightest, strips([[2, 0, 0], [0, 1, 0], [0, 3, 0], [0, 2, 0]], [0, 0, 0, 1]))
    assert (report.correct, report.total, report.accuracy) == (2, 4, 0.5)
    assert report.confusion_matrix == [[1, 2, 0], [0, 1, 0], [0, 0, 0]]
    assert [tuple(score.model_dump().values()) for score in report.per_class] == [
        ("left", 3, 1, 1.0, 1 / 3, 0.5),
        ("middle", 1, 1, 1 / 3, 1.0, 0.5),
        ("right", 0, 0, None, None, None),
    ]
    e = math.e
    likelihoods = [e**2 / (e**2 + 2), 1 / (e + 2), 1 / (e**3 + 2), e**2 / (e**2 + 2)]
    assert report.loss == pytest.approx(-np.log(likelihoods).mean(), rel=1e-5)
    assert [(m.index, m.label, m.predicted) for m in report.mistakes] == [
        (2, "left", "middle"),
        (1, "left", "middle"),
    ]
    assert report.mistakes[0].confidence == pytest.approx(e**3 / (e**3 + 2), abs=1e-6)
    picture = base64.b64decode(report.mistakes[0].image.removeprefix("data:image/png;base64,"))
    assert np.asarray(Image.open(io.BytesIO(picture))).tolist() == [[0, 3, 0]]


def test_a_refused_image_counts_as_wrong_and_keeps_its_place(brightest):
    refusal = Refusal(0, "blank.png", 0, "no_digit", "There is no ink.")
    dataset = strips([[9, 0, 0], [0, 9, 0]], [0, 0], names=("a.png", "b.png"), refusals=(refusal,))
    report = evaluate(brightest, dataset)
    assert (report.correct, report.total, report.refused) == (1, 3, 1)
    assert report.per_class[0].recall == 1 / 3
    assert [(mistake.index, mistake.name) for mistake in report.mistakes] == [(2, "b.png")]
    assert [(r.name, r.label, r.code) for r in report.refusals] == [
        ("blank.png", "left", "no_digit")
    ]
    assert evaluate(brightest, strips([], [], refusals=(refusal,))).accuracy == 0


def test_a_hopeless_answer_has_a_finite_loss(brightest):
    assert 80 < evaluate(brightest, strips([[0, 255, 0]], [0])).loss < 256


def test_classes_are_matched_by_name(brightest):
    dataset = strips([[0, 0, 9], [9, 0, 0]], [0, 1], classes=("right", "left"))
    assert evaluate(brightest, dataset).accuracy == 1
    with pytest.raises(DatasetError, match="has no class 'up'"):
        evaluate(brightest, replace(dataset, classes=("up", "left")))
    with pytest.raises(DatasetError, match=r"takes images of shape \(1, 3\)"):
        evaluate(brightest, load_test_set())


def test_the_shipped_model_is_scored_as_plain_float64_scores_it():
    model, dataset = Store().load(SHIPPED_VERSION), load_test_set()
    dataset = replace(dataset, pixels=dataset.pixels[:2000], labels=dataset.labels[:2000])
    hidden = dataset.pixels.astype(np.float64)
    for weights, bias in model.network.layers:
        logits = hidden @ weights + bias
        hidden = np.maximum(logits, model.network.leaky_slope * logits)
    wrong = np.flatnonzero(logits.argmax(axis=1) != dataset.labels)
    report = evaluate(Classifier(model, "numpy"), dataset)
    assert report.correct == 2000 - len(wrong)
    assert sorted(mistake.index for mistake in report.mistakes) == wrong.tolist()
