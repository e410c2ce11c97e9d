"""How well a model, on an engine, reads a labelled set."""

import time
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from app.arrays import Floats, Labels
from app.datasets.labelled import LabelledImages
from app.errors import DatasetError
from app.imaging.encoding import png_data_url
from app.inference.classifier import Classifier

MAX_LISTED = 100  # mistakes, and refusals


class ClassScore(BaseModel, frozen=True):
    label: str
    total: int = Field(description="Images of this class, refused ones included.")
    correct: int
    precision: float | None = Field(description="Null if the class was never predicted.")
    recall: float | None = Field(description="Null if the set has no image of the class.")
    f1: float | None = Field(description="Null if neither of those is known.")


class Mistake(BaseModel, frozen=True):
    index: int = Field(description="The image's position in the set, from 0.")
    name: str | None = Field(description="Its file, if it had one of its own.")
    label: str
    predicted: str
    confidence: float
    image: str = Field(description="What the network saw, as a PNG data URL.")


class RefusedImage(BaseModel, frozen=True):
    index: int
    name: str | None
    label: str
    code: str = Field(description="The error that `/predict` would have given.")
    detail: str


class Report(BaseModel, frozen=True):
    accuracy: float = Field(description="`correct` / `total`.")
    correct: int
    total: int = Field(description="Every image of the set, refused ones included.")
    refused: int = Field(0, description="Images without one digit to frame. They count as wrong.")
    loss: float = Field(description="Mean cross-entropy of the images that were not refused.")
    classes: list[str]
    confusion_matrix: list[list[int]] = Field(
        description="Counts by true class (row) and predicted class (column), in `classes` order."
    )
    per_class: list[ClassScore]
    mistakes: list[Mistake] = Field(description=f"The {MAX_LISTED} most confident, in that order.")
    refusals: list[RefusedImage] = Field([], description=f"The first {MAX_LISTED} refused images.")
    model: str
    engine: str
    seconds: float = Field(description="Time to score the set, once it had been read.")


def evaluate(classifier: Classifier, dataset: LabelledImages) -> Report:
    started = time.perf_counter()
    classes = classifier.model.manifest.classes
    labels = _labels_for(classifier, dataset)
    probabilities = classifier.engine.probabilities(dataset.pixels)  # [N, C]
    predicted = probabilities.argmax(axis=1)
    count = len(classes)
    confusion = np.bincount(labels * count + predicted, minlength=count**2).reshape(count, count)
    refused_labels = [classes.index(dataset.classes[item.label]) for item in dataset.refusals]
    totals = confusion.sum(axis=1) + np.bincount(np.array(refused_labels, int), minlength=count)
    correct, total = int(confusion.trace()), int(totals.sum())
    # float32 rounds a hopeless answer down to 0, whose logarithm JSON could not carry.
    likelihoods = probabilities[np.arange(len(labels)), labels].clip(np.finfo(np.float32).tiny)
    return Report(
        accuracy=correct / total,
        correct=correct,
        total=total,
        refused=len(dataset.refusals),
        loss=abs(np.log(likelihoods, dtype=np.float64).sum()) / max(len(labels), 1),
        classes=list(classes),
        confusion_matrix=confusion.tolist(),
        per_class=_class_scores(classes, confusion, totals),
        mistakes=_mistakes(dataset, classes, labels, probabilities),
        refusals=[
            RefusedImage(
                index=index, name=name, label=dataset.classes[label], code=code, detail=detail
            )
            for index, name, label, code, detail in dataset.refusals[:MAX_LISTED]
        ],
        model=classifier.model.version,
        engine=classifier.engine.name,
        seconds=round(time.perf_counter() - started, 4),
    )


def _labels_for(classifier: Classifier, dataset: LabelledImages) -> Labels:
    """The set's labels as positions among the model's classes, which are matched by name."""
    model, classes = classifier.model, classifier.model.manifest.classes
    if dataset.preprocessing.shape != model.preprocessing.shape:
        raise DatasetError(
            f"Model {model.version!r} takes images of shape {model.preprocessing.shape}, and this "
            f"set's are {dataset.preprocessing.shape}. Evaluate it on a set of its own kind."
        )
    if unknown := [name for name in dataset.classes if name not in classes]:
        raise DatasetError(
            f"Model {model.version!r} has no class {unknown[0]!r}, which this set has. "
            "Evaluate it on a set of its own kind."
        )
    return np.array([classes.index(name) for name in dataset.classes], np.int64)[dataset.labels]


def _class_scores(classes: Sequence[str], confusion: Labels, totals: Labels) -> list[ClassScore]:
    counts = np.stack([confusion.diagonal(), confusion.sum(axis=0), totals], axis=1).tolist()
    return [
        ClassScore(
            label=label,
            total=total,
            correct=correct,
            precision=correct / chosen if chosen else None,
            recall=correct / total if total else None,
            f1=2 * correct / (chosen + total) if chosen + total else None,
        )
        for label, (correct, chosen, total) in zip(classes, counts, strict=True)
    ]


def _mistakes(
    dataset: LabelledImages, classes: Sequence[str], labels: Labels, probabilities: Floats
) -> list[Mistake]:
    wrong = np.flatnonzero(probabilities.argmax(axis=1) != labels)
    worst = wrong[np.argsort(-probabilities[wrong].max(axis=1), kind="stable")[:MAX_LISTED]]
    refused = [refusal.position for refusal in dataset.refusals]
    positions = np.delete(np.arange(len(labels) + len(refused)), refused)  # of each row, in the set
    return [
        Mistake(
            index=int(positions[row]),
            name=dataset.names[row] if dataset.names else None,
            label=classes[labels[row]],
            predicted=classes[probabilities[row].argmax()],
            confidence=round(float(probabilities[row].max()), 6),
            image=png_data_url(dataset.pixels[row].reshape(dataset.preprocessing.shape)),
        )
        for row in worst
    ]
