"""The training loop."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Labels
from app.errors import BadValueError
from app.network.descent import descend, descend_sparsely
from app.network.layers import Layer, cross_entropy
from app.network.mlp import Network
from app.network.optimizers import OPTIMIZERS
from app.network.parameters import Parameters
from app.training import failures
from app.training.examples import NO_CLASS, Examples, spread
from app.training.scaling import fit_scaling
from app.training.streams import Stream

_SCORING_IMAGES = 512  # at a time
_PATIENCE_EPOCHS = 3
_PATIENCE_STEPS = 1_500


class Epoch(NamedTuple):
    """Training figures are means over the epoch's batches, as distorted and smoothed."""

    number: int
    learning_rate: float
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float
    seconds: float

    @property
    def merit(self) -> tuple[float, float]:
        """Greater is better: validation accuracy, with ties settled by the loss."""
        return self.validation_accuracy, -self.validation_loss


class Score(NamedTuple):
    loss: float
    accuracy: float


class Trainer:
    """One run. All that changes as it goes is in `history`, `optimizer` and `kept`."""

    def __init__(self, examples: Examples, start: Network | None = None) -> None:
        dataset, recipe = examples.dataset, examples.recipe
        if start and recipe.inputs == "whitened":
            raise BadValueError(
                "A stored model cannot go on training on whitened inputs, which would discard "
                "part of its first layer. Use the recipe `adapt`, or other `inputs`."
            )
        self.recipe, self.examples = recipe, examples
        self._scaling = fit_scaling(recipe, self.examples.sample)

        projection, classes = self._scaling.projection, len(dataset.classes)
        inputs = (dataset.pixels if projection is None else projection).shape[1]
        parameters = Parameters((inputs, *recipe.hidden, classes))
        if start:
            parameters.assign([self._scaling.unfold(start.layers[0]), *start.layers[1:]])
        else:
            random = Stream.WEIGHTS.open(recipe.seed)
            parameters.initialise(recipe.initialisation, recipe.weight_scale, random)
        self._network = Network(parameters.layers, recipe.leaky_slope)
        self.optimizer = OPTIMIZERS[recipe.optimizer](
            parameters,
            momentum=recipe.momentum,
            square_decay=recipe.square_decay,
            l2=recipe.l2,
            weight_decay=recipe.weight_decay,
        )
        plain = recipe.optimizer == "sgd" and not (recipe.l2 or recipe.weight_decay)
        blank_edges = self._scaling.mean is None and dataset.preprocessing.kind == "digit"
        self._descend = descend_sparsely if plain and blank_edges else descend
        self.kept = Parameters(parameters.sizes)
        self.history: list[Epoch] = []

        # A row for each class, and a last one, which NO_CLASS picks, of equal probabilities.
        self._targets = np.full((classes + 1, classes), 1 / classes, np.float32)
        self._targets[:-1] *= recipe.label_smoothing
        self._targets[range(classes), range(classes)] += 1 - recipe.label_smoothing

    @property
    def finished(self) -> bool:
        return len(self.history) >= self.recipe.epochs

    @property
    def kept_epoch(self) -> Epoch:
        if self.recipe.keep == "last":
            return self.history[-1]
        return max(self.history, key=lambda epoch: epoch.merit)

    def kept_network(self) -> Network:
        """A copy of the kept epoch's network, taking raw pixels."""
        first, *rest = self.kept.layers
        copies = (Layer(layer.weights.copy(), layer.bias.copy()) for layer in rest)
        return Network((self._scaling.fold(first), *copies), self.recipe.leaky_slope)

    @np.errstate(all="ignore")  # overflow is looked for, and reported in words
    def run_epoch(self, on_batch: Callable[[], object] = lambda: None) -> Epoch:
        number, started = len(self.history) + 1, time.perf_counter()
        examples, optimizer, network = self.examples, self.optimizer, self._network
        steps = self.recipe.epochs * examples.batches_per_epoch
        total_loss, correct, labelled = 0.0, 0, 0

        for pixels, labels in examples.blocks(number):
            inputs = self._scaling.apply_in_place(pixels)
            labelled += int(np.count_nonzero(labels != NO_CLASS))
            for at in range(0, len(labels), examples.batch_size):
                batch = slice(at, at + examples.batch_size)
                rate = self.recipe.rate(number, (optimizer.steps + 0.5) / steps)
                targets = self._targets[labels[batch]]
                loss, logits = self._descend(network, optimizer, inputs[batch], targets, rate)
                if not math.isfinite(loss):
                    raise failures.divergence(self.recipe, number, optimizer.steps)
                total_loss += loss * len(logits)
                correct += int(np.count_nonzero(logits.argmax(axis=1) == labels[batch]))
                on_batch()

        training = Score(total_loss / examples.per_epoch, correct / labelled)
        validation = self.score(examples.validation_rows)
        if not math.isfinite(validation.loss):
            raise failures.divergence(self.recipe, number, optimizer.steps)
        self._check_progress(number)
        epoch = Epoch(number, rate, *training, *validation, time.perf_counter() - started)
        self.history.append(epoch)
        if self.kept_epoch is epoch:
            self.kept.values[:] = optimizer.parameters.values
        return epoch

    def score(self, rows: Labels) -> Score:
        """How the present weights do on these images of the set, undistorted."""
        chunks = np.array_split(rows, math.ceil(len(rows) / _SCORING_IMAGES))
        logits = np.concatenate([self._forward(chunk)[-1] for chunk in chunks])
        return score_logits(logits, self.examples.dataset.labels[rows])

    def _check_progress(self, number: int) -> None:
        rows = spread(self.examples.training_rows, _SCORING_IMAGES)
        activations, labels = self._forward(rows), self.examples.dataset.labels[rows]
        score = score_logits(activations[-1], labels)
        # Small weights start on a plateau and may yet leave it. Dead units never come back.
        patient = number < self.recipe.epochs and (
            self.optimizer.steps < _PATIENCE_STEPS or number < _PATIENCE_EPOCHS
        )
        if failures.is_guessing(*score, labels) and (
            not patient or failures.dead_layer(activations)
        ):
            raise failures.stall(self.recipe, number, *score, activations)

    def _forward(self, rows: Labels) -> list[Floats]:
        pixels = self.examples.dataset.pixels[rows].astype(np.float32)
        return self._network.forward(self._scaling.apply_in_place(pixels))


def score_logits(logits: Floats, labels: Labels) -> Score:
    targets = (labels[:, None] == np.arange(logits.shape[1])).astype(np.float32)
    return Score(cross_entropy(logits, targets)[0], float(np.mean(logits.argmax(axis=1) == labels)))
