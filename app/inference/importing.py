"""From a course weight file to a model, with an account of what had to be worked out."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.datasets.labelled import DIGIT_CLASSES
from app.datasets.mnist import load_test_set
from app.datasets.reader import read_dataset
from app.errors import BadModelError, BadValueError, DatasetError
from app.imaging.preprocessing import DIGIT
from app.inference.conventions import choose_convention, try_convention
from app.network.layers import Layer
from app.network.mlp import Network
from app.store.course import read_course_weights
from app.store.model import Model, describe_model

_MAX_CHOOSING_IMAGES = 5_000
_ENOUGH_CHOOSING_IMAGES = 1_000  # the loss is decided by the few that a network gets wrong
_CHANCE_ACCURACY = 0.3  # untrained networks land between 5% and 20%, and the best guess is kept
_POOR_ACCURACY = 0.9  # below the course's pass mark


class Imported(NamedTuple):
    model: Model
    account: list[str]  # what was chosen, on what, and how it scores
    warnings: list[str]


def import_course_weights(
    path: Path,
    version: str,
    *,
    input_scale: float | None = None,
    input_offset: float | None = None,
    leaky_slope: float | None = None,
    data: Path | None = None,
) -> Imported:
    """Whatever is None is chosen on `data`, or else on half of the MNIST test set."""
    scaling = _checked_scaling(input_scale, input_offset)
    if leaky_slope is not None and not 0 <= leaky_slope < 1:
        raise BadValueError(f"--leaky-slope must be at least 0 and below 1, not {leaky_slope}.")
    saved = read_course_weights(path)
    network = _with_ten_outputs(saved)

    test = load_test_set()
    labelled = test
    if data:
        labelled = read_dataset(data, part="train", preprocessing=DIGIT, classes=DIGIT_CLASSES)
    if not len(labelled):
        raise DatasetError(f"There are no labelled digits in {data}.")
    # Spread over the set, which may be sorted by class or, as MNIST's is, by kind of writer.
    spread = slice(None, None, math.ceil(len(labelled) / _MAX_CHOOSING_IMAGES))
    pixels, labels = labelled.pixels[spread], labelled.labels[spread]
    source = f"{len(labels):,} images of {data.name!r}" if data else "MNIST's even test images"

    chosen = choose_convention(network, pixels, labels, scaling=scaling, slope=leaky_slope)
    convention, accuracy = chosen.convention, chosen.correct / len(labels)
    all_given = scaling is not None and leaky_slope is not None
    if accuracy < _CHANCE_ACCURACY:
        raise BadModelError(
            f"{path.name!r} scores {accuracy:.1%} with {convention}, which is about chance. Either "
            "it is untrained, or it needs another --input-scale, --input-offset or --leaky-slope."
        )

    warnings = []
    if scaling is not None or leaky_slope is not None:
        free = choose_convention(network, pixels, labels)
        if free.clearly_beats(chosen):
            warnings.append(
                f"The flags were followed, but the loss is {chosen.loss:.3g} with them and "
                f"{free.loss:.3g} with {free.convention}."
            )
    if len(labels) < _ENOUGH_CHOOSING_IMAGES and not all_given:
        warnings.append(f"{len(labels):,} images may be too few to overturn the lab's defaults.")
    if accuracy < _POOR_ACCURACY:
        warnings.append(
            f"{accuracy:.1%} is low for this lab. If it was trained with another scaling or "
            "slope, give --input-scale, --input-offset or --leaky-slope."
        )

    correct = try_convention(network, convention, test.pixels, test.labels).correct
    scores = {"test_accuracy": correct / len(test)}
    account = [
        f"Read as {convention}: "
        + ("as given." if all_given else f"the rest chosen by the loss on {source}."),
        f"MNIST test set: {correct:,} of {len(test):,} correct.",
    ]
    if scaling is None and leaky_slope is None:
        account[0] = f"Read as {convention}, chosen by the loss on {source}."
    if not (data or all_given):
        unseen, unseen_correct = len(test) - len(labels), correct - chosen.correct
        scores["held_out_accuracy"] = unseen_correct / unseen
        account.append(
            f"On its odd images, which had no part in the choice: {unseen_correct:,} of {unseen:,}."
        )
    if saved.sizes != network.sizes:
        account.append(f"Kept the first 10 of its {saved.sizes[-1]} outputs, one for each digit.")

    model = describe_model(
        version,
        convention.apply(network),
        preprocessing=DIGIT,
        classes=DIGIT_CLASSES,
        origin={
            "imported_from": path.name.encode(errors="replace").decode(),
            "saved_layer_sizes": list(saved.sizes),
            **convention._asdict(),
            "chosen_on": None if all_given else source,
        },
        scores=scores,
    )
    return Imported(model, account, warnings)


def _checked_scaling(scale: float | None, offset: float | None) -> tuple[float, float] | None:
    if scale is None:
        if offset is not None:
            raise BadValueError("--input-offset needs --input-scale as well.")
        return None
    if not 0 < abs(scale) <= 1:
        raise BadValueError(
            f"--input-scale multiplies pixels of 0..255, so it cannot be {scale:g}. "
            "Give 1 for raw pixels, or 1/255 if training divided them by 255."
        )
    if offset is not None and not abs(offset) <= 255:
        raise BadValueError(f"--input-offset must be between -255 and 255, not {offset:g}.")
    return scale, offset or 0.0


def _with_ten_outputs(network: Network) -> Network:
    """Some students train spare outputs, which no label ever asks for."""
    *hidden, (weights, bias) = network.layers
    digits = len(DIGIT_CLASSES)
    return Network((*hidden, Layer(np.ascontiguousarray(weights[:, :digits]), bias[:digits])))
