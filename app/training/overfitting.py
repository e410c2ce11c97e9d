"""The usual sanity check: a network that cannot memorise a few images will not learn many."""

from app.datasets.labelled import LabelledImages
from app.errors import TrainingError
from app.store.model import Model
from app.training.examples import Examples, Split, split, spread
from app.training.recipe import Recipe
from app.training.runs import conform
from app.training.trainer import Trainer

OVERFIT_IMAGES = 50
_MAX_STEPS = 1_000

# Whatever exists to stop a network from memorising, or to slow it down, is switched off.
_UNHINDERED: dict[str, object] = {
    "distortion": {},
    "drawn_digits": 0,
    "non_digits": 0,
    "l2": 0,
    "weight_decay": 0,
    "label_smoothing": 0,
    "schedule": "constant",
    "warmup": 0,
    "rate_from_epoch": {},
    "batch_size": OVERFIT_IMAGES,
    "min_batches": 1,
    "epochs": _MAX_STEPS,
}


def overfit(dataset: LabelledImages, recipe: Recipe, start: Model | None = None) -> int:
    """The steps that it took to get every one of a few images right. Raises `TrainingError`."""
    recipe = conform(recipe, dataset, start).changed(_UNHINDERED)
    rows = spread(split(dataset, recipe).training, OVERFIT_IMAGES)
    trainer = Trainer(
        Examples(dataset, recipe, Split(rows, rows)), start.network if start else None
    )
    while not trainer.finished:
        epoch = trainer.run_epoch()
        if epoch.validation_accuracy == 1:
            return epoch.number
    raise TrainingError(
        f"The network did not memorise {len(rows)} images: after {_MAX_STEPS:,} steps it gets "
        f"{epoch.validation_accuracy:.0%} of them right. Try another learning_rate or "
        "weight_scale, or wider layers."
    )
