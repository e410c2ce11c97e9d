"""The two ways in which training goes wrong, told apart and put into words."""

from collections.abc import Sequence

import numpy as np

from app.arrays import Floats, Labels
from app.errors import TrainingError
from app.training.recipe import Recipe


def divergence(recipe: Recipe, epoch: int, step: int) -> TrainingError:
    return TrainingError(
        f"Training diverged in epoch {epoch}, at step {step}: the loss overflowed to NaN or "
        f"infinity. Try {_calming_remedies(recipe)}."
    )


def is_guessing(loss: float, accuracy: float, labels: Labels) -> bool:
    """Whether a score is one that could be had without looking at the images."""
    shares = np.bincount(labels) / len(labels)
    shares = shares[shares > 0]
    blind_loss = -float(shares @ np.log(shares))
    return loss > 0.98 * blind_loss and accuracy < shares.max() + 0.05


def dead_layer(activations: Sequence[Floats]) -> int | None:
    """The first hidden layer, counted from 1, that is silent for nearly every image."""
    for depth, outputs in enumerate(activations[1:-1], start=1):
        if outputs.any(axis=1).mean() < 0.05:
            return depth
    return None


def stall(
    recipe: Recipe, epoch: int, loss: float, accuracy: float, activations: Sequence[Floats]
) -> TrainingError:
    if depth := dead_layer(activations):
        cause = (
            f"The units of hidden layer {depth} have died, as they do after too large a step. "
            f"Try {_calming_remedies(recipe)}"
        )
    elif activations[-1].std() < 0.1:
        cause = (
            "Almost no signal reaches the last layer. Try initialisation = 'he' with "
            "weight_scale = 1 and inputs = 'standardised', or another learning_rate"
        )
    else:
        cause = f"Check that the labels belong to the images, or try {_calming_remedies(recipe)}"
    return TrainingError(
        f"Training stalled: after epoch {epoch} the loss is stuck at {loss:.3g} and accuracy at "
        f"{accuracy:.1%}, no better than guessing. {cause}."
    )


def _calming_remedies(recipe: Recipe) -> str:
    changes = []  # these go together: He's weights on unscaled pixels are a failure of their own
    if recipe.inputs in {"raw", "centred"}:
        changes.append("inputs = 'standardised'")
    if recipe.weight_scale != 1 or recipe.initialisation == "fixed":
        changes.append("initialisation = 'he' with weight_scale = 1")
    slower = f"learning_rate = {recipe.learning_rate / 10:g}"
    return f"{slower}, or {' and '.join(changes)}" if changes else slower
