"""A whole run: from a set and a recipe to a calibrated model, and from there into a store."""

import csv
import hashlib
import io
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.datasets.labelled import LabelledImages
from app.datasets.mnist import load_training_set
from app.datasets.reader import read_dataset
from app.errors import BadValueError, TrainingError
from app.store.manifest import Calibration
from app.store.model import Model, describe_model
from app.store.versions import Store
from app.training import calibration
from app.training.checkpoint import Checkpoint
from app.training.examples import Examples, Split, split
from app.training.recipe import Recipe, load_recipe
from app.training.trainer import Epoch, Trainer

CURVES_FILE = "curves.png"
HISTORY_FILE = "history.csv"


class Observer:
    """Told how a run is going. Override what you want to hear of."""

    def started(self, trainer: Trainer) -> None:
        """A resumed run already has a history."""

    def batch_done(self) -> None:
        """Called often, so keep it quick."""

    def epoch_done(self, epoch: Epoch) -> None:
        """By now the epoch is in the checkpoint, if there is one."""


@dataclass(frozen=True)
class Run:
    model: Model
    history: tuple[Epoch, ...]
    kept: Epoch


def train(
    version: str,
    recipe: Recipe | None = None,
    *,
    data: LabelledImages | Path | str | None = None,
    store: Store | None = None,
    start: Model | None = None,
    observer: Observer | None = None,
) -> Run:
    """Train, and store the result as a new version. Called again, an interrupted run resumes.

    `data` defaults to MNIST's training set. Given a model to `start` from, the run keeps its
    layers and classes, and the recipe defaults to `adapt` rather than `quick`.
    """
    store, recipe = store or Store(), recipe or default_recipe(start)
    store.check_new_name(version)
    dataset = load_data(data, start)
    identity = [recipe.model_dump(), _digest(dataset), start and start.manifest.checksums]
    checkpoint = Checkpoint(store.folder, version, json.dumps(identity))
    try:
        run = fit(
            dataset, recipe, version=version, start=start, observer=observer, checkpoint=checkpoint
        )
    except BadValueError:  # resuming would only fail again
        checkpoint.discard()
        raise
    store.add(run.model, attachments=_attachments(run))
    checkpoint.discard(others_too=True)
    return run


def fit(
    dataset: LabelledImages,
    recipe: Recipe,
    *,
    version: str = "unsaved",
    start: Model | None = None,
    observer: Observer | None = None,
    rows: Split | None = None,
    checkpoint: Checkpoint | None = None,
) -> Run:
    """Train in memory. Raises `TrainingError` if the run diverges or stalls."""
    observer, recipe = observer or Observer(), conform(recipe, dataset, start)
    try:
        examples = Examples(dataset, recipe, rows or split(dataset, recipe))
        trainer = Trainer(examples, start.network if start else None)
        if checkpoint:
            checkpoint.restore(trainer)
        observer.started(trainer)
        while not trainer.finished:
            epoch = trainer.run_epoch(observer.batch_done)
            if checkpoint:
                checkpoint.save(trainer)
            observer.epoch_done(epoch)
    except MemoryError as error:
        raise TrainingError(
            "Training ran out of memory. Try smaller hidden layers or a smaller batch_size."
        ) from error
    return Run(_finish(version, trainer, start), tuple(trainer.history), trainer.kept_epoch)


def default_recipe(start: Model | None) -> Recipe:
    return load_recipe("adapt" if start else "quick")


def load_data(data: LabelledImages | Path | str | None, start: Model | None) -> LabelledImages:
    if isinstance(data, LabelledImages):
        return data
    if data is None:
        return load_training_set()
    return read_dataset(
        Path(data),
        part="train",
        preprocessing=start.preprocessing if start else None,
        classes=start.manifest.classes if start else None,
    )


def refuse_reshaping(keys: Iterable[str], start: Model) -> None:
    if fixed := sorted({"hidden", "leaky_slope", "initialisation", "weight_scale"} & set(keys)):
        raise BadValueError(
            f"{fixed[0]} cannot be chosen: the layers are those of {start.version}."
        )


def conform(recipe: Recipe, dataset: LabelledImages, start: Model | None) -> Recipe:
    """The recipe, with the layers of the model that it starts from."""
    if start is None:
        return recipe
    if (dataset.preprocessing, dataset.classes) != (start.preprocessing, start.manifest.classes):
        raise BadValueError(
            f"Model {start.version!r} was made for other images or classes than this set's. "
            "Give it a set of its own kind, or train a new model."
        )
    network = start.network
    return recipe.changed({"hidden": network.sizes[1:-1], "leaky_slope": network.leaky_slope})


def _finish(version: str, trainer: Trainer, start: Model | None) -> Model:
    examples, kept, network = trainer.examples, trainer.kept_epoch, trainer.kept_network()
    if len(examples.validation_rows) >= calibration.MIN_IMAGES:
        network, calibrated = calibration.calibrate(network, examples)
    else:
        calibrated = start.manifest.calibration if start else Calibration()
    return describe_model(
        version,
        network,
        preprocessing=examples.dataset.preprocessing,
        classes=examples.dataset.classes,
        calibration=calibrated,
        origin={
            "recipe": trainer.recipe.model_dump(mode="json"),
            "started_from": start.version if start else None,
            "training_images": len(examples.training_rows),
            "validation_images": len(examples.validation_rows),
            "data_sha256": _digest(examples.dataset),
            "kept_epoch": kept.number,
            "numpy": np.__version__,
        },
        scores={"validation_accuracy": round(kept.validation_accuracy, 6)},
    )


def _digest(dataset: LabelledImages) -> str:
    digest = hashlib.sha256(repr((dataset.classes, dataset.preprocessing.shape)).encode())
    for array in (dataset.pixels, dataset.labels):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _attachments(run: Run) -> dict[str, bytes]:
    from app.training.plots import save_curves  # matplotlib takes half a second to import

    curves, table = io.BytesIO(), io.StringIO()
    save_curves(run.history, run.model.version, curves)
    rows = ([f"{value:.6g}" for value in epoch] for epoch in run.history)
    csv.writer(table, lineterminator="\n").writerows([("epoch", *Epoch._fields[1:]), *rows])
    return {CURVES_FILE: curves.getvalue(), HISTORY_FILE: table.getvalue().encode()}
