from dataclasses import replace

import numpy as np
import pytest

from app.datasets.labelled import LabelledImages
from app.errors import BadValueError, DatasetError, StoreError, TrainingError
from app.imaging.preprocessing import Preprocessing
from app.network.layers import softmax
from app.store.versions import SHIPPED_VERSION, Store
from app.training import Observer, Sweep, fit, load_recipe, overfit, ranked, train
from app.training.calibration import fit_temperature
from app.training.examples import split, spread
from benchmarks.model_card import calibration_error
from tests.training.sets import SMALL, accuracy, some_digits, weights

EVERYTHING = load_recipe(SHIPPED_VERSION).changed(
    {"hidden": [32], "components": 24, "epochs": 4, "batch_size": 20, "learning_rate": 0.02}
)


class Interrupter(Observer):
    def __init__(self, after_batches):
        self.left = after_batches

    def batch_done(self):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt


def interrupt(recipe, store, after_batches):
    with pytest.raises(KeyboardInterrupt):
        train("v", recipe, data=some_digits(300), store=store, observer=Interrupter(after_batches))


@pytest.mark.parametrize(
    ("inputs", "optimizer", "rate"),
    [
        ("raw", "adam", 0.001),
        ("unit", "momentum", 0.05),
        ("centred", "adamw", 0.003),
        ("standardised", "sgd", 0.1),
        ("whitened", "rmsprop", 0.001),
    ],
)
def test_a_model_takes_raw_pixels_whatever_it_was_trained_on(inputs, optimizer, rate):
    recipe = SMALL.changed({"inputs": inputs, "optimizer": optimizer, "learning_rate": rate})
    dataset = some_digits(1_000)
    run = fit(dataset, recipe.changed({"components": 30, "weight_scale": 0.3}))
    rows = split(dataset, recipe).validation
    held_out = replace(dataset, pixels=dataset.pixels[rows], labels=dataset.labels[rows])
    assert accuracy(run.model, held_out) == run.kept.validation_accuracy > 0.7


def test_the_seed_alone_decides_the_weights():
    first, again, other = (
        weights(fit(some_digits(200), EVERYTHING.changed({"seed": seed})).model)
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_the_best_epoch_is_kept():
    wrecked_late = SMALL.changed({"epochs": 4, "rate_from_epoch": {4: 0.2}})
    run = fit(some_digits(), wrecked_late)
    assert run.kept.number < 4
    stopped_there = SMALL.changed({"epochs": run.kept.number, "keep": "last"})
    assert weights(run.model) == weights(fit(some_digits(), stopped_there).model)


def test_resuming_gives_the_uninterrupted_result(tmp_path):
    store, recipe = Store(tmp_path), EVERYTHING.changed({"keep": "best"})
    interrupt(recipe, store, after_batches=45)
    assert store.versions() == [SHIPPED_VERSION]
    counter = Interrupter(1_000)
    train("v", recipe, data=some_digits(300), store=store, observer=counter)
    assert 1_000 - counter.left == 2 * 19  # two of the four epochs were left
    assert weights(store.load("v")) == weights(fit(some_digits(300), recipe).model)
    assert not (tmp_path / ".checkpoints").exists()


def test_another_runs_checkpoint_is_not_taken_up(tmp_path):
    interrupt(SMALL, Store(tmp_path), after_batches=8)
    other_data = some_digits(300, start=300)
    run = train("v", SMALL, data=other_data, store=Store(tmp_path))
    assert weights(run.model) == weights(fit(other_data, SMALL).model)


def test_a_damaged_checkpoint_is_named(tmp_path):
    interrupt(SMALL, Store(tmp_path), after_batches=8)
    (file,) = tmp_path.glob(".checkpoints/v/*.npz")
    file.write_bytes(file.read_bytes()[:5_000])
    with pytest.raises(StoreError, match=f"{file.name} is damaged"):
        train("v", SMALL, data=some_digits(300), store=Store(tmp_path))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": [100] * 4, "learning_rate": 0.05}, "diverged in epoch 1.*NaN.*0.005"),
        ({"hidden": [32, 16], "learning_rate": 0.01}, "stalled.*stuck.*died.*standardised"),
        ({"hidden": [8] * 4, "weight_scale": 0.001}, "stalled.*no signal"),
    ],
)
def test_failure_is_named_early_and_nothing_is_stored(tmp_path, settings, message):
    recipe = SMALL.changed({"inputs": "raw", "optimizer": "sgd", "epochs": 10_000, **settings})
    with pytest.raises(TrainingError, match=message):
        train("v", recipe, data=some_digits(), store=Store(tmp_path), observer=Interrupter(2_000))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("hidden", [[100] * 2, [100] * 4])
def test_a_sound_network_memorises_fifty_images(hidden):
    assert 1 < overfit(some_digits(), load_recipe("quick").changed({"hidden": hidden})) < 100


def test_the_images_to_memorise_are_of_every_kind():
    dataset = some_digits(10_000)
    labels = dataset.labels[spread(split(dataset, SMALL).training, 50)]
    assert len(labels) == 50
    assert np.bincount(labels).max() <= 10


def test_a_crippled_network_does_not():
    with pytest.raises(TrainingError, match="did not memorise 50 images"):
        overfit(some_digits(), SMALL.changed({"hidden": [1]}))


def test_adapting_learns_a_new_hand_and_keeps_the_old():
    def mirror_threes(dataset):
        pixels = dataset.pixels.reshape(-1, 28, 28).copy()
        pixels[dataset.labels == 3] = pixels[dataset.labels == 3, :, ::-1]
        return replace(dataset, pixels=pixels.reshape(-1, 784))

    shipped, unseen = Store().load(SHIPPED_VERSION), some_digits(1_000, start=1_000)
    recipe = load_recipe("adapt")
    adapted = fit(mirror_threes(some_digits(300)), recipe, start=shipped).model
    assert accuracy(shipped, mirror_threes(unseen)) < 0.92
    assert accuracy(adapted, mirror_threes(unseen)) > 0.96
    assert accuracy(adapted, unseen) > 0.97
    assert adapted.manifest.origin["started_from"] == SHIPPED_VERSION


def test_starting_from_a_model_begins_with_its_answers():
    start = fit(some_digits(), SMALL).model
    still = fit(some_digits(), SMALL.changed({"learning_rate": 1e-12}), start=start).model
    pixels = some_digits(50).pixels.astype(np.float32)
    np.testing.assert_allclose(
        still.network.logits(pixels), start.network.logits(pixels), atol=1e-3
    )


def test_colour_images_with_named_classes():
    labels = np.arange(90) % 3
    pixels = np.random.default_rng(0).integers(0, 128, (90, 6, 8, 3), np.uint8)
    pixels[np.arange(90), :, :, labels] += 100
    shape = Preprocessing("resize", (6, 8, 3))
    dataset = LabelledImages(pixels.reshape(90, -1), labels, ("red", "green", "blue"), shape)
    model = fit(dataset, load_recipe("cifar10").changed({"components": 4, "epochs": 3})).model
    assert (model.preprocessing, model.manifest.classes) == (shape, dataset.classes)
    assert accuracy(model, dataset) == 1
    with pytest.raises(BadValueError, match="need a set of handwritten digits"):
        fit(dataset, EVERYTHING)
    with pytest.raises(BadValueError, match="made for other images"):
        fit(dataset, SMALL, start=Store().load(SHIPPED_VERSION))


def test_validation_takes_from_every_class_and_shares_nothing_with_training():
    dataset = some_digits(100)
    training, validation = split(dataset, SMALL)
    assert sorted([*training, *validation]) == list(range(100))
    assert set(dataset.labels[validation]) == set(dataset.labels[training]) == set(range(10))
    with pytest.raises(DatasetError, match="at least two classes"):
        split(replace(dataset, labels=np.zeros(100, np.int64)), SMALL)


def test_calibration_recovers_a_known_temperature():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5_000, 5)).astype(np.float32)
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)  # a draw from the softmax
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.05)
    assert calibration_error(softmax(logits), labels) < 0.03
    assert calibration_error(softmax(3 * logits), labels) > 0.15


def test_a_smoothed_model_is_stored_calibrated():
    recipe = load_recipe("quick").changed({"hidden": [64], "label_smoothing": 0.4, "epochs": 4})
    model = fit(some_digits(3_000), recipe.changed({"validation": 0.2})).model
    unseen = some_digits(2_000, start=3_000)
    probabilities = model.network.probabilities(unseen.pixels.astype(np.float32))
    assert model.manifest.calibration.temperature < 0.6
    assert calibration_error(probabilities, unseen.labels) < 0.04


def test_a_sweep_outlives_its_failures():
    grid = {"learning_rate": [1e30, 0.003, 0.1]}
    trials = ranked(Sweep(SMALL.changed({"optimizer": "sgd"}), grid).run(some_digits()))
    assert [trial.settings["learning_rate"] for trial in trials] == [0.1, 0.003, 1e30]
    assert "diverged" in trials[-1].failure
    with pytest.raises(BadValueError, match="cannot have -1"):
        Sweep(SMALL, {"learning_rate": [0.1, -1]})
