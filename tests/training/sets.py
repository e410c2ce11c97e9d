"""Small sets to train throwaway models on."""

from dataclasses import replace

import numpy as np

from app.datasets.mnist import load_test_set
from app.training import Recipe

SMALL = Recipe(hidden=(32,), learning_rate=0.003, epochs=3, batch_size=50, validation=0.1)


def some_digits(count=600, start=0):
    whole, rows = load_test_set(), slice(start, start + count)
    return replace(whole, pixels=whole.pixels[rows], labels=whole.labels[rows])


def save_npz(dataset, path):
    np.savez(path, x_train=dataset.pixels.reshape(-1, 28, 28), y_train=dataset.labels)
    return path


def accuracy(model, dataset):
    answers = model.network.logits(dataset.pixels.astype(np.float32)).argmax(axis=1)
    return np.mean(answers == dataset.labels)


def weights(model):
    return b"".join(array.tobytes() for layer in model.network.layers for array in layer)
