"""Making confidence mean what it says, and choosing how little of it is `uncertain`."""

import math

import numpy as np

from app.arrays import Floats, Labels
from app.imaging.preprocessing import DIGIT
from app.network.layers import Layer, softmax
from app.network.mlp import Network
from app.store.manifest import Calibration
from app.training.distortion import Distorter
from app.training.examples import Examples
from app.training.recipe import Distortion
from app.training.streams import Stream
from app.training.trainer import score_logits

MIN_IMAGES = 200  # fewer hold too few mistakes to fit anything to
_MAX_IMAGES = 10_000

# Uploads are harder than a tidy set's own images, so digits are also judged in this disguise.
ROUGH_HAND = Distortion(
    shift=0.5, rotation=7, shear=0.12, width=0.11, height=0.06, elastic=0.8, stroke=0.4
)
_UNFLAGGED_MISTAKES = 0.002  # the aim, as a share of all images
_THRESHOLDS = np.arange(50, 96) / 100


def calibrate(network: Network, examples: Examples) -> tuple[Network, Calibration]:
    """Fit to the validation images, and fold the temperature into the last layer."""
    dataset, rows = examples.dataset, examples.validation_rows[:_MAX_IMAGES]
    pixels, labels = dataset.pixels[rows], dataset.labels[rows]
    logits = network.logits(pixels.astype(np.float32))
    if dataset.preprocessing == DIGIT:
        rough = Distorter(ROUGH_HAND, DIGIT.shape).distort(pixels, Stream.CALIBRATION.open(0))
        logits, labels = np.concatenate([logits, network.logits(rough)]), np.tile(labels, 2)

    temperature = fit_temperature(logits, labels)
    *hidden, last = network.layers
    cooled = Layer(last.weights / temperature, last.bias / temperature)
    threshold = _threshold(softmax(logits / temperature), labels)
    return (
        Network((*hidden, cooled), network.leaky_slope),
        Calibration(temperature=temperature, uncertain_below=threshold),
    )


def fit_temperature(logits: Floats, labels: Labels) -> float:
    """What to divide the logits by for the least loss (Guo et al., 2017)."""
    if (logits.argmax(axis=1) == labels).all():
        return 1.0  # with no mistake to hold it back, the fit would run to certainty
    low, high = math.log(1 / 20), math.log(20)
    for _ in range(24):  # the loss has one minimum, so a third can be dropped at a time
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        losses = [score_logits(logits / math.exp(at), labels).loss for at in (left, right)]
        low, high = (low, right) if losses[0] < losses[1] else (left, high)
    return round(math.exp((low + high) / 2), 3)


def _threshold(probabilities: Floats, labels: Labels) -> float:
    """The lowest that flags enough of the mistakes."""
    mistakes = probabilities.max(axis=1)[probabilities.argmax(axis=1) != labels]
    unflagged = (mistakes >= _THRESHOLDS[:, None]).sum(axis=1) / len(labels)
    return float(min(_THRESHOLDS[unflagged <= _UNFLAGGED_MISTAKES], default=_THRESHOLDS[-1]))
