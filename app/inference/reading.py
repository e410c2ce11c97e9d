"""Whole numbers: framing proposes digits, the engine scores them, and the best run of them wins."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from app.arrays import Floats, Pixels
from app.errors import BadValueError, NoDigitError
from app.imaging.decoding import EncodedImage, decode
from app.imaging.encoding import png_data_url
from app.imaging.framing import SIDE
from app.imaging.ink import find_ink
from app.imaging.line.lattice import Lattice, build_lattice
from app.imaging.line.layout import find_line
from app.imaging.line.paths import Step, best_path
from app.inference.classifier import Classifier, Prediction

P = dict(a=1.0, b=2.0, bonus=0.0)


class PlacedPrediction(Prediction):
    box: Annotated[
        list[int], Field(description="`[x, y, width, height]` in the upright original image.")
    ]


class Reading(TypedDict):
    text: Annotated[str, Field(description="The digits, with any point, comma or dash.")]
    confidence: Annotated[float, Field(description="How likely it is that all of it is right.")]
    uncertain: Annotated[bool, Field(description="Whether a person should check it.")]
    digits: Annotated[list[PlacedPrediction], Field(description="The digits alone, in order.")]
    model: Annotated[str, Field(description="The version that computed this answer.")]


class Proposal(NamedTuple):
    lattice: Lattice
    boxes: list[list[int]]

    @property
    def pixels(self) -> Pixels:
        return self.lattice.frames


def propose(image: EncodedImage) -> Proposal:
    picture = decode(image)
    return from_ink(find_ink(picture.pixels), picture)


def from_ink(ink, picture):
    lattice = build_lattice(find_line(ink))
    size = np.array([picture.width, picture.height] * 2)
    bounds = np.array([candidate.bounds for candidate in lattice.candidates])
    boxes = (bounds * size / (ink.shape[::-1] * 2)).round().clip(0, size).astype(int)
    boxes[:, 2:] -= boxes[:, :2]
    return Proposal(lattice, boxes.tolist())


def resolve(
    proposal: Proposal, probabilities: Floats, classifier: Classifier, *, frames: bool = False
) -> Reading:
    if not classifier.reads_digits:
        raise BadValueError("This model does not read digits.")
    lattice = proposal.lattice
    ranked = np.sort(probabilities, axis=1)
    evidence = P['a'] * np.log(ranked[:, -1]) + P['b'] * np.log(ranked[:, -2:].sum(axis=1)) + P['bonus']
    classes = classifier.model.manifest.classes
    steps = [
        Step(candidate.start, candidate.end, classes[best], candidate.prior + score, row)
        for row, (candidate, best, score) in enumerate(
            zip(lattice.candidates, probabilities.argmax(axis=1).tolist(), evidence.tolist())
        )
    ]
    steps += [
        Step(at, at + 1, mark.sign, mark.prior, None)
        for at, mark in enumerate(lattice.marks)
        if mark
    ]
    path, share = best_path(steps, len(lattice.marks))
    rows = [step.row for step in path if step.row is not None]
    if not rows:
        raise NoDigitError("no")
    answers = classifier.answers(probabilities[rows], [False] * len(rows))
    digits: list[PlacedPrediction] = [
        {**answer, "box": proposal.boxes[row]} for answer, row in zip(answers, rows, strict=True)
    ]
    if frames:
        for digit, row in zip(digits, rows, strict=True):
            digit["frame"] = png_data_url(proposal.pixels[row].reshape(SIDE, SIDE))
    confidence = share * math.prod(digit["confidence"] for digit in digits)
    confidence *= math.prod(lattice.marks[s.start].certainty for s in path if s.row is None)
    return {
        "text": "".join(step.sign for step in path),
        "confidence": confidence,
        "uncertain": classifier.uncertain(confidence, lattice.doubtful),
        "digits": digits,
        "model": classifier.model.version,
    }
