"""The figures of docs/model-card.md: accuracy, calibration and doubt, on images never trained on.

python -m benchmarks.model_card [--model VERSION]
"""

import argparse
import math
from itertools import pairwise

import numpy as np

from app.arrays import Floats, Labels
from app.datasets.mnist import load_test_set
from app.store.versions import SHIPPED_VERSION, Store
from app.training.calibration import ROUGH_HAND
from app.training.distortion import Distorter
from app.training.drawing.digits import draw_digits
from app.training.drawing.non_digits import draw_non_digits
from benchmarks.tables import table

_DRAWN = 5_000
_CONFIDENCES = (0, 0.5, 0.7, 0.9, 0.99, 1)


def calibration_error(probabilities: Floats, labels: Labels, bins: int = 15) -> float:
    """The gap between confidence and accuracy, averaged over equal ranges of confidence."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    places = np.minimum(confidence * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(places, confidence - right)).sum() / len(labels))


def share(hits: np.ndarray) -> str:
    """With Wilson's 95% interval."""
    count, rate, z = len(hits), float(hits.mean()), 1.96
    middle = (rate + z**2 / (2 * count)) / (1 + z**2 / count)
    reach = z * math.sqrt(rate * (1 - rate) / count + (z / count) ** 2 / 4) / (1 + z**2 / count)
    return f"{rate:.2%} ({100 * max(0, middle - reach):.2f} to {100 * (middle + reach):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SHIPPED_VERSION)
    model = Store().load(parser.parse_args().model)
    threshold = model.manifest.calibration.uncertain_below
    random = np.random.default_rng(1)
    pixels, labels = load_test_set().pixels, load_test_set().labels

    sets: dict[str, tuple[np.ndarray, Labels]] = {
        "MNIST's test set": (pixels, labels),
        "The same, distorted": (Distorter(ROUGH_HAND, (28, 28)).distort(pixels, random), labels),
        "Newly drawn digits": draw_digits(_DRAWN, pixels, labels, random),
    }
    rows = []
    for name, (images, truth) in sets.items():
        probabilities = model.network.probabilities(images.astype(np.float32))
        right, flagged = probabilities.argmax(1) == truth, probabilities.max(1) < threshold
        rates = flagged.mean(), np.mean(~right & ~flagged), calibration_error(probabilities, truth)
        rows.append([name, f"{len(truth):,}", share(right), *(f"{rate:.2%}" for rate in rates)])
    heads = ["Images", "Count", "Right", "Uncertain", "Wrong, not uncertain", "Calibration error"]
    print(table(heads, rows), end="\n\n")

    marks = draw_non_digits(_DRAWN, pixels, labels, random).astype(np.float32)
    doubted = model.network.probabilities(marks).max(axis=1) < threshold
    print(f"Uncertain, of {_DRAWN:,} newly drawn non-digits: {share(doubted)}", end="\n\n")

    probabilities = model.network.probabilities(pixels.astype(np.float32))
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    rows = []
    for low, high in pairwise(_CONFIDENCES):
        if (within := (low < confidence) & (confidence <= high)).any():
            mean = f"{confidence[within].mean():.2%}"
            rows.append([f"{low} to {high}", f"{within.sum():,}", mean, share(right[within])])
    print(table(["Confidence", "Test images", "Mean confidence", "Right"], rows))


if __name__ == "__main__":
    main()
