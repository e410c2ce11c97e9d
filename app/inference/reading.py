"""Whole numbers: framing proposes digits, the engine scores them, and the best run of them wins."""

import math
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from app.arrays import Floats, Pixels
from app.errors import BadValueError
from app.imaging.decoding import EncodedImage, decode
from app.imaging.encoding import png_data_url
from app.imaging.framing import SIDE, frame_ink
from app.imaging.ink import INKED, find_ink
from app.inference.classifier import Classifier, Prediction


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
    pixels: Pixels  # [K, 784]
    boxes: list[list[int]]


def propose(image: EncodedImage) -> Proposal:
    picture = decode(image)
    ink = find_ink(picture.pixels)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((ink >= INKED).view(np.uint8))
    tall = [n for n in range(1, len(stats)) if stats[n, 3] >= stats[1:, 3].max() / 2][:100]
    tall.sort(key=lambda n: stats[n, 0])
    zoom = picture.width / ink.shape[1]
    frames = [frame_ink(ink * (labels == n)).ravel() for n in tall]
    return Proposal(np.array(frames), [[round(v * zoom) for v in stats[n, :4]] for n in tall])


def resolve(
    proposal: Proposal, probabilities: Floats, classifier: Classifier, *, frames: bool = False
) -> Reading:
    if not classifier.reads_digits:
        raise BadValueError("This model does not read digits.")
    answers = classifier.answers(probabilities, [False] * len(probabilities))
    digits: list[PlacedPrediction] = [
        {**answer, "box": box} for answer, box in zip(answers, proposal.boxes, strict=True)
    ]
    if frames:
        for digit, pixels in zip(digits, proposal.pixels, strict=True):
            digit["frame"] = png_data_url(pixels.reshape(SIDE, SIDE))
    confidence = math.prod(digit["confidence"] for digit in digits)
    return {
        "text": "".join(digit["label"] for digit in digits),
        "confidence": confidence,
        "uncertain": classifier.uncertain(confidence, False),
        "digits": digits,
        "model": classifier.model.version,
    }
