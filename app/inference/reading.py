"""Whole numbers: framing proposes digits, the engine scores them, and the best run of them wins."""

import math
import re
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from typing_extensions import TypedDict

from app.arrays import Floats
from app.errors import BadValueError
from app.imaging.encoding import png_data_url
from app.imaging.framing import SIDE
from app.imaging.line.lattice import Lattice
from app.imaging.line.layout import no_number
from app.imaging.line.paths import Step, best_path
from app.imaging.line.proposal import Proposal, propose
from app.imaging.preprocessing import DIGIT
from app.inference.classifier import Classifier, Prediction

__all__ = ["PlacedPrediction", "Proposal", "Reading", "propose", "require_digit_model", "resolve"]


_SURE = 0.97  # a model settles for less on one digit, but cuts add mistakes of their own
_ODD = re.compile(r"--|[.,]{2}")


class PlacedPrediction(Prediction):
    box: Annotated[
        list[int], Field(description="`[x, y, width, height]` in the upright original image.")
    ]


class Reading(TypedDict):
    text: Annotated[str, Field(description="The digits, with any point, comma or dash.")]
    confidence: Annotated[float, Field(description="How likely it is that all of it is right.")]
    uncertain: Annotated[
        bool, Field(description="A digit, a cut between digits or a separator is in doubt.")
    ]
    digits: Annotated[list[PlacedPrediction], Field(description="The digits alone, in order.")]
    model: Annotated[str, Field(description="The version that computed this answer.")]


class _Choice(NamedTuple):
    text: str
    rows: list[int]  # of the proposal, one for each digit
    confidence: float
    doubtful: bool


def require_digit_model(classifier: Classifier) -> None:
    """Candidates are framed digits, which must not reach any other kind of model."""
    if not classifier.reads_digits or classifier.preprocessing != DIGIT:
        raise BadValueError(
            f"Model {classifier.model.version!r} was not trained on framed digits, so it cannot "
            "read a number. Use a model that was, or send the image to /predict."
        )


def resolve(
    proposal: Proposal, probabilities: Floats, classifier: Classifier, *, frames: bool = False
) -> Reading:
    """Choose among a proposal's candidates, given the engine's output [K, C] for its pixels."""
    choice = _choose(proposal, probabilities, classifier)
    if not choice.rows:
        raise no_number()
    lone_row = len(proposal.pixels) - 1 if proposal.lone and proposal.lone.doubtful else None
    doubts = [row == lone_row for row in choice.rows]
    answers = classifier.answers(probabilities[choice.rows], doubts)
    digits: list[PlacedPrediction] = []
    for answer, row in zip(answers, choice.rows, strict=True):
        if frames:
            answer["frame"] = png_data_url(proposal.pixels[row].reshape(SIDE, SIDE))
        digits.append({**answer, "box": proposal.boxes[row]})
    confidence = round(choice.confidence, 6)
    return {
        "text": choice.text,
        "confidence": confidence,
        "uncertain": classifier.uncertain(confidence, choice.doubtful or any(doubts)),
        "digits": digits,
        "model": classifier.model.version,
    }


def _choose(proposal: Proposal, probabilities: Floats, classifier: Classifier) -> _Choice:
    """The line's best reading, or the picture's as one digit, so that /predict and /read agree."""
    classes = classifier.model.manifest.classes
    labels = [classes[best] for best in probabilities.argmax(axis=1).tolist()]
    lone = _Choice(labels[-1], [len(labels) - 1], float(probabilities[-1].max()), False)
    if proposal.lattice is None:
        if proposal.refusal and classifier.uncertain(lone.confidence, False):
            raise proposal.refusal
        return lone
    line = _best_line(proposal.lattice, probabilities, labels)
    if proposal.lone is None:
        return line
    if len(line.text) == len(line.rows) == 1:
        # What else the line's ink might have been still counts against it.
        share = line.confidence / float(probabilities[line.rows[0]].max())
        return lone._replace(confidence=lone.confidence * share, doubtful=line.doubtful)
    if classifier.uncertain(lone.confidence, proposal.lone.doubtful):
        return line
    # /predict would be sure of one digit, so there is doubt unless separators explain it.
    if len(line.rows) == 1:
        signs_confidence = line.confidence / float(probabilities[line.rows[0]].max())
        if signs_confidence > 0.7:
            return line
    elif line.confidence > 0.8:
        return line._replace(doubtful=True)
    return lone._replace(confidence=lone.confidence * (1 - line.confidence), doubtful=True)


def _best_line(lattice: Lattice, probabilities: Floats, labels: list[str]) -> _Choice:
    ranked = np.sort(probabilities, axis=1).astype(np.float64)
    confidences = ranked[:, -1].tolist()
    evidence = _evidence(ranked).tolist()
    steps = [
        Step(start, end, labels[row], prior + evidence[row], confidences[row], row)
        for row, (start, end, prior) in enumerate(lattice.candidates)
    ]
    steps += [
        Step(at, at + 1, separator.sign, separator.prior, separator.certainty, None)
        for at, separator in enumerate(lattice.separators)
        if separator
    ]
    path, share = best_path(steps, len(lattice.separators))
    text = "".join(step.sign for step in path)
    rows = [step.row for step in path if step.row is not None]
    confidence = share * math.prod(step.certainty for step in path)
    swallowed = any(
        separator and separator.is_plain
        for step in path
        if step.row is not None
        for separator in lattice.separators[step.start : step.end]
    )
    doubtful = (
        lattice.doubtful
        or swallowed
        or (len(text) > 1 and confidence < _SURE)
        or bool(_ODD.search(text))
    )
    return _Choice(text, rows, confidence, doubtful)


def _evidence(ranked: NDArray[np.float64]) -> NDArray[np.float64]:
    """Log odds that each frame is one whole digit, from its sorted probabilities [K, C].

    The model may waver between two classes over a digit, but spreads its bets on anything else.
    """
    best, pair, rest = ranked[:, -1], ranked[:, -2:].sum(axis=1), ranked[:, :-2].sum(axis=1)
    return np.asarray(0.5 * np.log(best) + 2.1 * np.log(pair) - 0.8 * np.log(rest + 0.001) - 1.5)
