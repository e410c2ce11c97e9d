"""How pixels are scaled for training, and how that is folded into a stored first layer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.arrays import Floats
from app.network.layers import Layer
from app.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Scaling:
    """A linear map from raw pixels [N, D] to a network's inputs [N, K]."""

    mean: Floats | None = None  # [D]
    factor: float = 1.0
    projection: Floats | None = None  # [D, K]

    def apply_in_place(self, pixels: Floats) -> Floats:
        """Return the inputs, using up `pixels`."""
        if self.mean is not None:
            pixels -= self.mean
        if self.factor != 1:
            pixels *= self.factor
        return pixels if self.projection is None else pixels @ self.projection

    def fold(self, layer: Layer) -> Layer:
        """The layer that does to raw pixels what this one does to scaled ones."""
        weights = layer.weights * self.factor
        if self.projection is not None:
            weights = self.projection @ weights
        return Layer(weights, layer.bias - (0 if self.mean is None else self.mean @ weights))

    def unfold(self, layer: Layer) -> Layer:
        """The reverse of `fold`, for a scaling without a projection."""
        bias = layer.bias + (0 if self.mean is None else self.mean @ layer.weights)
        return Layer(layer.weights / self.factor, bias)


def fit_scaling(recipe: Recipe, take_sample: Callable[[], Floats]) -> Scaling:
    """Fit the recipe's kind of scaling to a sample [N, D] of what the network will see."""
    if recipe.inputs == "raw":
        return Scaling()
    if recipe.inputs == "unit":
        return Scaling(factor=1 / 255)
    sample = take_sample()
    mean = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    if recipe.inputs == "centred":
        return Scaling(mean)
    centred = sample - mean
    if recipe.inputs == "standardised":
        return Scaling(mean, 1 / max(float(centred.std()), 1))
    return Scaling(mean, projection=_whitening(centred, recipe.components, recipe.whitening))


def _whitening(centred: Floats, count: int, whitening: float) -> Floats:
    """Project onto the main principal components. At `whitening` 1, all get the same variance."""
    images, pixels = centred.shape
    count = min(count, pixels, max(2, images // 4))  # further ones would be this sample's noise
    # Subspace iteration finds them in a fraction of the time that the whole covariance would take,
    # and in memory that grows with the image's size rather than with its square.
    axes = centred[: count + 32].T
    for _ in range(2):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    scores = centred @ axes
    variances, turn = np.linalg.eigh((scores.T @ scores).astype(np.float64) / images)
    variances, axes = variances[::-1][:count], axes @ turn[:, ::-1][:, :count]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(count)])  # LAPACK's signs are arbitrary
    variances = np.maximum(variances, 0) + 1  # a grey level of noise, so that nothing divides by 0
    gains = variances ** (-whitening / 2)
    gains /= np.sqrt(np.mean(variances * gains**2))
    projection: Floats = np.ascontiguousarray(axes * gains, np.float32)
    return projection
